package malloc

import (
	"fmt"
	"math"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A Slice refers to elements in a [Heap]. It holds no Go pointer, so it can be a
// field of an off-heap struct. The zero value is empty and ready for [Append].
// The elements live until [FreeSlice], an Append that outgrows them or the heap's
// Close, and copies of a Slice share them.
type Slice[T any] struct {
	first            Ptr[T]
	length, capacity int
}

// Get returns the elements, without copying.
func (s Slice[T]) Get() []T { return unsafe.Slice(s.first.Get(), s.capacity)[:s.length] }

// Len returns the number of elements.
func (s Slice[T]) Len() int { return s.length }

// Cap returns the number of elements that fit without growing.
func (s Slice[T]) Cap() int { return s.capacity }

// Truncate returns s with only its first n elements, and the same memory. It
// panics unless 0 <= n <= s.Len().
func (s Slice[T]) Truncate(n int) Slice[T] {
	if n < 0 || n > s.length {
		panic(fmt.Errorf("malloc: %w: cannot truncate %d elements to %d; pass a length from 0 to Len", memyard.ErrInvalidArgument, s.length, n))
	}
	s.length = n
	return s
}

// MakeSlice returns zeroed elements in h. It panics with the error that
// [TryMakeSlice] would return.
func MakeSlice[T any](h *Heap, length, capacity int) Slice[T] {
	s, _ := makeSlice[T](h, length, capacity, panics)
	return s
}

// TryMakeSlice is [MakeSlice] with the errors of [TryNew].
func TryMakeSlice[T any](h *Heap, length, capacity int) (Slice[T], error) {
	return makeSlice[T](h, length, capacity, 0)
}

func makeSlice[T any](h *Heap, length, capacity int, m mode) (Slice[T], error) {
	if length < 0 || capacity < length {
		return Slice[T]{}, m.fail(fmt.Errorf("malloc: %w: length %d with capacity %d; pass a length from 0 to the capacity", memyard.ErrInvalidArgument, length, capacity))
	}
	s, err := Slice[T]{}.withCapacity(h, capacity, m)
	if err == nil {
		s.length = length
	}
	return s, err
}

// Append adds items to s, which must be empty or from h. If they do not fit, the
// elements may move and their old memory is freed, so unlike with the built-in
// append, s must not be used again. It panics with the error that [TryAppend]
// would return.
func Append[T any](h *Heap, s Slice[T], items ...T) Slice[T] {
	s, _ = appendItems(h, s, items, panics)
	return s
}

// TryAppend is [Append] with the errors of [TryNew] and [Heap.TryRealloc]. After
// an error it returns s, unchanged.
func TryAppend[T any](h *Heap, s Slice[T], items ...T) (Slice[T], error) {
	return appendItems(h, s, items, 0)
}

func appendItems[T any](h *Heap, s Slice[T], items []T, m mode) (Slice[T], error) {
	if len(items) > s.capacity-s.length {
		return growAndAppend(h, s, items, m)
	}
	if room := s.Get()[s.length:s.capacity]; len(items) == 1 {
		room[0] = items[0] // copy would be a call
	} else {
		copy(room, items)
	}
	s.length += len(items)
	return s, nil
}

func growAndAppend[T any](h *Heap, s Slice[T], items []T, m mode) (Slice[T], error) {
	needed := s.length + len(items)
	grown, err := s.withCapacity(h, max(needed, 2*s.capacity), m&^panics)
	if err != nil { // there may be room for just what is needed
		if grown, err = s.withCapacity(h, needed, m); err != nil {
			return s, err
		}
	}
	// items may be s's own elements, which have then moved too.
	offset := uintptr(unsafe.Pointer(unsafe.SliceData(items))) - uintptr(s.first.addr)
	if offset < uintptr(len(s.bytes())) {
		items = unsafe.Slice((*T)(xunsafe.Pointer(uintptr(grown.first.addr)+offset)), len(items))
	}
	grown.length += copy(grown.Get()[s.length:needed], items)
	return grown, nil
}

func (s Slice[T]) withCapacity(h *Heap, capacity int, m mode) (Slice[T], error) {
	if xunsafe.HasPointers[T]() {
		return s, refuseType[T](m)
	}
	size, ok := xunsafe.ArraySize[T](capacity)
	if !ok {
		size = math.MaxInt // which is refused
	}
	// Elements of no size still need an address.
	b, err := h.realloc(s.bytes(), max(size, min(capacity, 1)), m)
	if err != nil {
		return s, err
	}
	return Slice[T]{Ptr[T]{addr: uint64(startOf(b))}, s.length, capacity}, nil
}

// bytes returns the whole block.
func (s Slice[T]) bytes() []byte {
	size, _ := xunsafe.ArraySize[T](s.capacity)
	return xunsafe.BytesAt(uintptr(s.first.addr), max(size, min(s.capacity, 1)))
}

// FreeSlice frees s, which must come from h, and panics as [Heap.Free] does.
// With s.Cap() == 0 it does nothing.
func FreeSlice[T any](h *Heap, s Slice[T]) { Delete(h, s.first) }

// TryFreeSlice is [FreeSlice] with the errors of [Heap.TryFree].
func TryFreeSlice[T any](h *Heap, s Slice[T]) error { return TryDelete(h, s.first) }
