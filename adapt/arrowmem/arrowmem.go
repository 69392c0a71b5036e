// Package arrowmem keeps Apache Arrow's buffers off the Go heap. An [Allocator]
// satisfies memory.Allocator of github.com/apache/arrow-go, which this package
// does not import.
//
//	builder := array.NewRecordBuilder(arrowmem.New(malloc.Default()), schema)
//	defer builder.Release()
//
// Arrow's default allocator forgives mistakes with Retain and Release, and this
// one does not. A buffer that is never released stays until its heap is closed.
// Slices and strings that an array returns point into its buffers, so copy what
// must outlive the last Release.
package arrowmem

import (
	"errors"
	"fmt"
	"math"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/malloc"
)

// alignment is what the Arrow format recommends for a buffer's start and padding.
const alignment = 64

// An Allocator hands Arrow the blocks of one heap. A buffer lives until it is
// freed or reallocated, or the heap is closed. Any goroutine may call it.
//
// Arrow's interface has no error result, so a failure panics with the heap's
// error, such as [memyard.ErrOutOfMemory].
type Allocator struct {
	heap *malloc.Heap
}

// New returns an allocator on h, which stays the caller's to close. A nil h means
// [malloc.Default].
func New(h *malloc.Heap) *Allocator {
	if h == nil {
		h = malloc.Default()
	}
	return &Allocator{h}
}

// Allocate returns size zeroed bytes that start on a multiple of 64, with
// len == cap == size.
func (a *Allocator) Allocate(size int) []byte {
	n := padded(size)
	block := a.heap.Alloc(n) // much quicker than AllocAligned
	if !isAligned(block) {
		a.heap.Free(block)
		block = a.heap.AllocAligned(n, alignment)
	}
	return block[:size:size]
}

// Reallocate resizes b, in place where it can. The result is aligned, keeps
// b[:min(len(b), size)] and is zero after that; b must not be used again. After
// a panic b is unchanged and still the caller's.
//
// In a heap that checks every block and has run out of memory, the result may be
// aligned to only 16 bytes.
func (a *Allocator) Reallocate(size int, b []byte) []byte {
	if cap(b) == 0 {
		return a.Allocate(size)
	}
	n := padded(size)
	block := a.heap.Realloc(b[:min(len(b), size)], n)
	if !isAligned(block) {
		block = a.realign(block)
	}
	return block[:size:size]
}

// isAligned checks what the heap does for every multiple of 64, but does not promise.
func isAligned(block []byte) bool { return len(block) == 0 || xunsafe.Address(block)%alignment == 0 }

// realign must not panic, because Arrow would then release the old buffer, which is
// gone. With no memory left, the block stays where it is.
func (a *Allocator) realign(block []byte) []byte {
	aligned, err := a.heap.TryAllocAligned(len(block), alignment)
	if err != nil {
		return block
	}
	copy(aligned, block)
	a.heap.Free(block)
	return aligned
}

// Free gives b back, and panics as [malloc.Heap.Free] does. Once the heap is
// closed it does nothing, since Arrow releases some buffers from finalizers.
func (a *Allocator) Free(b []byte) {
	if err := a.heap.TryFree(b); err != nil && !errors.Is(err, memyard.ErrClosed) {
		panic(err)
	}
}

func padded(size int) int {
	if size < 0 {
		panic(fmt.Errorf("arrowmem: %w: size %d is negative", memyard.ErrInvalidArgument, size))
	}
	if size > math.MaxInt-alignment {
		return size // which the heap refuses
	}
	return (size + alignment - 1) &^ (alignment - 1)
}
