// Package equal hashes and compares the parts of values, so that packages frozen and intern can
// store equal ones once.
//
// Both work from the leaves up. Once a part's children are the shared ones, its identity is its
// type and its own bytes, with no need to follow a pointer. So 0 and -0 stay apart. A map's
// identity is the bytes of its entries, in any order.
package equal

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
	"slices"
	"unsafe"

	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// The seeds differ in each process, so no input can be made to collide.
var (
	seed  = maphash.MakeSeed()
	masks = [...]uint64{rand.Uint64(), rand.Uint64(), rand.Uint64() | 1, rand.Uint64(), rand.Uint64(), rand.Uint64(), rand.Uint64()}
)

// Hash returns the hash of some bytes. Those of different lengths may collide.
func Hash(b []byte) uint64 {
	var low, high uint64
	switch n := len(b); {
	case n > 32:
		return maphash.Bytes(seed, b)
	case n > 16:
		low = fold(binary.LittleEndian.Uint64(b)^masks[3], binary.LittleEndian.Uint64(b[8:])^masks[4])
		high = fold(binary.LittleEndian.Uint64(b[n-16:])^masks[5], binary.LittleEndian.Uint64(b[n-8:])^masks[6])
	case n >= 8:
		low, high = binary.LittleEndian.Uint64(b), binary.LittleEndian.Uint64(b[n-8:])
	case n >= 4:
		low, high = uint64(binary.LittleEndian.Uint32(b)), uint64(binary.LittleEndian.Uint32(b[n-4:]))
	case n > 0:
		low = uint64(b[0]) | uint64(b[n/2])<<8 | uint64(b[n-1])<<16
	}
	return Mix(low, high)
}

// Mix returns a hash of two numbers.
func Mix(a, b uint64) uint64 { return fold(fold(a^masks[0], b^masks[1]), masks[2]) }

func fold(a, b uint64) uint64 {
	high, low := bits.Mul64(a, b)
	return high ^ low
}

// Entries are those of a map that is not built yet. Each key lies beside its element, and the
// padding after either is zero.
type Entries struct {
	Layout *layout.Layout
	Start  uintptr
	Len    int
}

// ElemOffset returns how far an element lies from its key.
func ElemOffset(l *layout.Layout) uintptr { return (l.Key.Size + 7) &^ 7 }

// Stride returns the bytes of one entry.
func Stride(l *layout.Layout) uintptr { return ElemOffset(l) + (l.Elem.Size+7)&^7 }

// InPlace returns the bytes of a map's entries if they lie in it as [Entries] do, and else nil.
func InPlace(l *layout.Layout, header unsafe.Pointer) []byte {
	if l.Table == nil || l.Key.Size%8 != 0 || l.Elem.Size%8 != 0 {
		return nil
	}
	return l.Table.Adjacent(header)
}

// Hash is a sum, so that the order does not matter.
func (e Entries) Hash() (hash uint64) {
	stride := Stride(e.Layout)
	for i := range uintptr(e.Len) {
		hash += Hash(xunsafe.UncheckedBytesAt(e.Start+i*stride, int(stride)))
	}
	return hash
}

// Match reports whether a map of the same layout and length has these entries. It may miss one in
// which several keys are NaN.
func (e Entries) Match(header unsafe.Pointer) bool {
	l := e.Layout
	if rows := InPlace(l, header); rows != nil && bytes.Equal(rows, xunsafe.UncheckedBytesAt(e.Start, e.Len*int(Stride(l)))) {
		return true
	}
	// Small maps that were filled alike have one order.
	next, stride, elemOffset, isSame := e.Start, Stride(l), ElemOffset(l), true
	end := next + uintptr(e.Len)*stride
	l.EachEntry(header, func(key, elem unsafe.Pointer) {
		isSame = isSame && next+stride <= end && sameBytes(next, uintptr(key), l.Key.Size) && sameBytes(next+elemOffset, uintptr(elem), l.Elem.Size)
		next += stride
	})
	return next == end && (isSame || e.matchInAnyOrder(header))
}

func sameBytes(a, b, size uintptr) bool {
	return bytes.Equal(xunsafe.UncheckedBytesAt(a, int(size)), xunsafe.UncheckedBytesAt(b, int(size)))
}

// matchInAnyOrder finds each of the map's entries among e's, by the hash of its key.
func (e Entries) matchInAnyOrder(header unsafe.Pointer) bool {
	l, stride := e.Layout, Stride(e.Layout)
	var room [128]uint32
	size := 2 << bits.Len(uint(e.Len))
	rows := slices.Grow(room[:0], size)[:size] // 1 more than the number of an entry, with linear probing
	slotOf := func(key uintptr) int { return int(Hash(xunsafe.UncheckedBytesAt(key, int(l.Key.Size)))) & (size - 1) }
	for i := range uintptr(e.Len) {
		key := e.Start + i*stride
		slot := slotOf(key)
		for ; rows[slot] != 0; slot = (slot + 1) & (size - 1) {
			if sameBytes(key, e.Start+uintptr(rows[slot]-1)*stride, l.Key.Size) { // many NaNs would take quadratic time
				return false
			}
		}
		rows[slot] = uint32(i) + 1
	}
	const matched = 1<<32 - 1 // the map's own keys may still repeat
	left := e.Len
	l.EachEntry(header, func(key, elem unsafe.Pointer) {
		for slot := slotOf(uintptr(key)); rows[slot] != 0; slot = (slot + 1) & (size - 1) {
			row := e.Start + uintptr(rows[slot]-1)*stride
			if rows[slot] != matched && sameBytes(row, uintptr(key), l.Key.Size) && sameBytes(row+ElemOffset(l), uintptr(elem), l.Elem.Size) {
				rows[slot] = matched
				left--
				return
			}
		}
	})
	return left == 0
}
