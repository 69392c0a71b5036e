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
	p, _ := newValue[T](h, zeroed|panics)
	return p
}

// TryNew is [New] with an error: one of [Heap.TryAlloc], or
// [memyard.ErrHasPointers] if T holds a Go pointer.
func TryNew[T any](h *Heap) (Ptr[T], error) { return newValue[T](h, zeroed) }

func newValue[T any](h *Heap, m mode) (Ptr[T], error) {
	if xunsafe.HasPointers[T]() {
		return Ptr[T]{}, refuseType[T](m)
	}
	b, err := h.alloc(blockSize[T](), m)
	return Ptr[T]{addr: uint64(xunsafe.Address(b))}, err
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
