package malloc

import (
	"fmt"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/shape"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A Ptr refers to a T in a [Heap]. It takes 8 bytes and is no Go pointer, so
// off-heap structs can link to each other with it. The zero value is nil. The T
// lives until [Delete] or the heap's Close, and is shared like any other memory.
type Ptr[T any] struct {
	_    [0]*T // keeps one Ptr type from converting to another
	addr uint64
}

// Get returns the T, or nil.
func (p Ptr[T]) Get() *T { return (*T)(xunsafe.Pointer(uintptr(p.addr))) }

// IsNil reports whether p is the zero value.
func (p Ptr[T]) IsNil() bool { return p.addr == 0 }

// New returns a zero T in h. It panics with the error that [TryNew] would return.
func New[T any](h *Heap) Ptr[T] {
	p, _ := newValue[T](h, panics)
	return p
}

// TryNew is [New] with an error: one of [Heap.TryAlloc], or
// [memyard.ErrHasPointers] if T holds a Go pointer.
func TryNew[T any](h *Heap) (Ptr[T], error) { return newValue[T](h, 0) }

func newValue[T any](h *Heap, m mode) (Ptr[T], error) {
	if xunsafe.HasPointers[T]() {
		return Ptr[T]{}, refuseType[T](m)
	}
	b, err := h.alloc(blockSize[T](), zeroing[T]()|m)
	if err != nil {
		return Ptr[T]{}, err
	}
	return zeroValue[T](b), nil
}

// zeroing returns the mode in which to allocate a T. A small one is left for zeroValue
// to clear: its size is a constant there, so that takes a few stores and no call.
func zeroing[T any]() mode {
	const mostStores = 128
	if blockSize[T]() <= mostStores {
		return 0
	}
	return zeroed
}

// zeroValue returns the zero T in a block that was allocated as zeroing says.
func zeroValue[T any](b []byte) Ptr[T] {
	if zeroing[T]() == 0 {
		clear(xunsafe.UncheckedBytesAt(xunsafe.Address(b), blockSize[T]()))
	}
	return Ptr[T]{addr: uint64(xunsafe.Address(b))}
}

// blockSize is at least 1, since even a T of no size needs an address.
func blockSize[T any]() int { return max(int(unsafe.Sizeof(*new(T))), 1) }

// Delete frees p, which must come from h, and panics as [Heap.Free] does. With a
// nil p it does nothing.
func Delete[T any](h *Heap, p Ptr[T]) { _ = h.free(uintptr(p.addr), panics) }

// TryDelete is [Delete] with the errors of [Heap.TryFree].
func TryDelete[T any](h *Heap, p Ptr[T]) error { return h.free(uintptr(p.addr), 0) }

func refuseType[T any](m mode) error {
	return m.fail(fmt.Errorf("malloc: %w: %s; use malloc.Ptr, malloc.Slice or an array in its place",
		memyard.ErrHasPointers, shape.DescribePointer[T]()))
}
