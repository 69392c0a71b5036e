package bump

import (
	"fmt"
	"math"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Fill says whether pointer-free memory is cleared. Values with pointers are
// always zero.
type Fill = account.Need

// The values of Fill.
const (
	Uninit Fill = 0
	Zeroed Fill = account.Zeroed
)

// New returns a zero T from the current chunk. If that is full, or T has no size, it
// returns slow(). It is written to be inlined whole, which makes T's size
// and alignment constants.
func New[T any](a *Arena, slow func() *T) *T {
	return xunsafe.Inline(func() *T {
		switch size := sizeOf[T](); {
		case size == 0 || a.self != a:
		case xunsafe.HasPointers[T]():
			id := xunsafe.TypeID[T]()
			if s := a.typed[bucketOf(id)]; s != nil && s.id == id && s.off < s.end {
				return (*T)(s.take(s.off, size))
			}
			if s := a.findWithRoom(id); s != nil {
				return (*T)(s.take(s.off, size))
			}
		default:
			if start := xunsafe.AlignUp(a.raw.off, alignOf[T]()); size <= a.raw.end-start {
				p := a.raw.take(start, size)
				clear(unsafe.Slice((*byte)(p), size))
				return (*T)(p)
			}
		}
		return slow()
	})
}

// HasRoom reports whether n is positive and Take may be called for it.
func (a *Arena) HasRoom(n int) bool { return a.self == a && uint(n-1) < uint(a.raw.end-a.raw.off) }

// Take returns n packed bytes that are not cleared.
func (a *Arena) Take(n int) []byte { return unsafe.Slice((*byte)(a.raw.take(a.raw.off, n)), n) }

// SmallSlice returns the first length of count zero values of T from the current chunk. If
// they do not fit there, are none or many, or length is out of range, it returns slow().
// Like [New] it is written to be inlined whole, so a constant count makes the size a constant.
func SmallSlice[T any](a *Arena, length, count int, slow func() []T) []T {
	return xunsafe.Inline(func() []T {
		const small = 1 << 15 // whose square fits an int
		switch size := count * sizeOf[T](); {
		case uint(count-1) >= small || uint(sizeOf[T]()-1) >= small || uint(length) > uint(count) || a.self != a:
		case xunsafe.HasPointers[T]():
			if s := a.find(xunsafe.TypeID[T]()); s != nil && size <= s.end-s.off {
				return unsafe.Slice((*T)(s.take(s.off, size)), count)[:length]
			}
		default:
			if start := xunsafe.AlignUp(a.raw.off, alignOf[T]()); size <= a.raw.end-start {
				p := a.raw.take(start, size)
				clear(unsafe.Slice((*byte)(p), size))
				return unsafe.Slice((*T)(p), count)[:length]
			}
		}
		return slow()
	})
}

// Slice returns count values of T, with len == cap. It is never nil.
func Slice[T any](a *Arena, count int, fill Fill) ([]T, error) {
	size, ok := xunsafe.ArraySize[T](count)
	if !ok || size == 0 {
		return sliceOfNothing[T](a, count, ok)
	}
	s := &a.raw
	if xunsafe.HasPointers[T]() {
		if s, fill = a.find(xunsafe.TypeID[T]()), Uninit; s == nil {
			s = storeFor[T](a)
		}
	}
	start := xunsafe.AlignUp(s.off, alignOf[T]())
	if size > s.end-start {
		p, err := a.takeFromNext(s, size, fill)
		if err != nil {
			return nil, err
		}
		return unsafe.Slice((*T)(p), count), nil
	}
	p := s.take(start, size)
	if fill == Zeroed {
		clear(unsafe.Slice((*byte)(p), size))
	}
	return unsafe.Slice((*T)(p), count), nil
}

func sliceOfNothing[T any](a *Arena, count int, sizeFits bool) ([]T, error) {
	if err := a.Check(); err != nil {
		return nil, err
	}
	if !sizeFits {
		return nil, CountError(count, sizeOf[T]())
	}
	return make([]T, count), nil
}

// CountError is the error for a count that is negative, or whose size overflows.
func CountError(count, size int) error {
	if count < 0 {
		return fmt.Errorf("%w: size %d is negative; pass 0 or more", memyard.ErrInvalidArgument, count)
	}
	return fmt.Errorf("%w: %d elements of %d bytes exceed the address space", memyard.ErrOutOfMemory, count, size)
}

// takeFromNext returns the first size bytes of another chunk.
func (a *Arena) takeFromNext(s *store, size int, fill Fill) (unsafe.Pointer, error) {
	if err := a.Check(); err != nil {
		return nil, err
	}
	isNew, err := a.advance(s, size, fill)
	if err != nil {
		return nil, err
	}
	p := s.take(0, size)
	if fill == Zeroed && !isNew {
		clear(unsafe.Slice((*byte)(p), size))
	}
	return p, nil
}

// Aligned returns n zeroed bytes that start on a multiple of align.
func (a *Arena) Aligned(n, align int) ([]byte, error) {
	if !xunsafe.IsPowerOfTwo(align) {
		return nil, fmt.Errorf("%w: alignment %d is not a power of two; pass one, such as 8 or 4096", memyard.ErrInvalidArgument, align)
	}
	if n <= 0 {
		return Slice[byte](a, n, Zeroed)
	}
	s := &a.raw
	if n > s.end-s.off-s.padding(align) {
		slack := max(align-account.ChunkAlign, 0)
		if _, err := a.takeFromNext(s, min(n, math.MaxInt-slack)+slack, Uninit); err != nil {
			return nil, err
		}
		s.off = 0
	}
	b := unsafe.Slice((*byte)(s.take(s.off+s.padding(align), n)), n)
	clear(b)
	return b, nil
}

func (s *store) padding(align int) int {
	return int(-(uintptr(s.base) + uintptr(s.off)) & uintptr(align-1))
}

// Grow returns values, which is too short for extra more, with room for them. The new
// room is zero. The latest allocation of a store grows in place if its chunk allows.
func Grow[T any](a *Arena, values []T, extra int) ([]T, error) {
	needed := len(values) + extra
	if needed < 0 {
		return nil, fmt.Errorf("%w: the slice would have more than %d elements", memyard.ErrOutOfMemory, math.MaxInt)
	}
	wanted := max(needed, 2*min(cap(values), math.MaxInt/2))
	if grown := growInPlace(storeFor[T](a), values, needed, wanted); grown != nil {
		return grown, nil
	}
	grown, err := Slice[T](a, wanted, Uninit)
	if err != nil && wanted > needed {
		grown, err = Slice[T](a, needed, Uninit)
	}
	if err != nil {
		return nil, err
	}
	if !xunsafe.HasPointers[T]() {
		clear(grown[len(values):])
	}
	return grown[:copy(grown, values)], nil
}

// growInPlace returns nil if it cannot give values a capacity of needed.
func growInPlace[T any](s *store, values []T, needed, wanted int) []T {
	size := sizeOf[T]()
	start := s.off - cap(values)*size
	if start < 0 || start == s.off || uintptr(s.base)+uintptr(start) != uintptr(unsafe.Pointer(unsafe.SliceData(values))) {
		return nil
	}
	capacity := min(wanted, (s.end-start)/size)
	if capacity < needed {
		return nil
	}
	grown := unsafe.Slice((*T)(s.take(start, capacity*size)), capacity)
	if s.elements == nil {
		clear(grown[cap(values):])
	}
	return grown[:len(values)]
}
