// Package xunsafe holds every trick that leans on the Go runtime, each with the
// argument for why it is sound. With the purego tag nothing here links into the
// runtime or reads its structures.
//
// A goroutine is pinned between [Pin] and [Unpin]: it cannot be preempted, so it
// has the data of its processor to itself without a lock. [Moment.Quiesce] waits
// for such sections to end. [HideSync], [RaceAlloc] and [RaceFree] make an
// allocator look to the race detector as Go's own does.
package xunsafe

import "unsafe"

// Address returns where b starts. That does not keep b alive, and it is stable
// only for memory that is not on a goroutine's stack.
func Address(b []byte) uintptr {
	return uintptr(unsafe.Pointer(unsafe.SliceData(b)))
}

// Pointer turns an address back into a pointer. The memory must be mapped, or
// be Go memory that something else keeps reachable, as package vmem does. The
// collector moves neither kind, so the address is still valid. checkptr cannot know
// that and would refuse a conversion, so the word is read as a pointer instead.
func Pointer(address uintptr) unsafe.Pointer {
	return *(*unsafe.Pointer)(unsafe.Pointer(&address))
}

// BytesAt returns the n bytes at address, under the rules of [Pointer].
func BytesAt(address uintptr, n int) []byte {
	return unsafe.Slice((*byte)(Pointer(address)), n)
}

// BytesOf returns the n bytes that p points to.
func BytesOf(p unsafe.Pointer, n uintptr) []byte { return unsafe.Slice((*byte)(p), n) }

// UncheckedBytesAt is [BytesAt] for an n that is known to be positive and to fit.
// It spares a fast path the overflow test of unsafe.Slice, by filling in the three
// words that reflect.SliceHeader documents.
func UncheckedBytesAt(address uintptr, n int) []byte {
	return *(*[]byte)(unsafe.Pointer(&struct {
		data     unsafe.Pointer
		len, cap int
	}{Pointer(address), n, n}))
}

// Padding returns how many bytes of b lie before a multiple of align, a power
// of two.
func Padding(b []byte, align int) int {
	return int(-Address(b) & uintptr(align-1))
}

// Cast views b as whole elements of T, which must hold no pointers and have a
// size. b must be aligned for T.
func Cast[T any](b []byte) []T {
	var zero T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), uintptr(len(b))/unsafe.Sizeof(zero))
}

// String views b as a string. b must not change while the string is in use.
func String(b []byte) string {
	return unsafe.String(unsafe.SliceData(b), len(b))
}
