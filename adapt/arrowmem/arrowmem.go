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
//
// Each buffer is padded to a multiple of 64 bytes, which the heap's Stats count.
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
// error, such as [memyard.ErrOutOfMemory]. Arrow's compute package allocates on
// goroutines of its own, where such a panic ends the process; see
// [Allocator.WithFallback]. The zero value uses [malloc.Default].
type Allocator struct {
	heap     *malloc.Heap
	fallback *fallback // nil unless from WithFallback
}

// New returns an allocator on h, which stays the caller's to close. A nil h means
// [malloc.Default].
func New(h *malloc.Heap) *Allocator {
	if h == nil {
		h = malloc.Default()
	}
	return &Allocator{heap: h}
}

// WithFallback returns an allocator on the same heap that does not panic when the
// heap is out of memory. It calls refused with the error, and then gives Arrow Go
// memory, which no budget counts. refused may be nil. It may be called on any
// goroutine, and on several at once; the cancel function of
// [context.WithCancelCause] will do.
//
// A buffer must be freed through the allocator that made it, as Arrow does. A size
// that the machine could never hold still panics.
func (a *Allocator) WithFallback(refused func(error)) *Allocator {
	return &Allocator{heap: a.getHeap(), fallback: &fallback{refused: refused}}
}

func (a *Allocator) getHeap() *malloc.Heap {
	if a.heap == nil {
		return malloc.Default()
	}
	return a.heap
}

// Allocate returns size zeroed bytes that start on a multiple of 64, with
// len == cap == size.
func (a *Allocator) Allocate(size int) []byte {
	h, n := a.getHeap(), padded(size)
	block, err := h.TryAlloc(n) // much quicker than TryAllocAligned
	if !isAligned(block) {
		h.Free(block)
		block, err = h.TryAllocAligned(n, alignment)
	}
	if err != nil {
		block = a.fallback.allocate(n, err)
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
	if a.fallback.holds(b) {
		return a.move(b, a.Allocate(size))
	}
	block, err := a.getHeap().TryRealloc(b[:min(len(b), size)], n)
	if err != nil {
		return a.move(b, a.fallback.allocate(n, err)[:size:size])
	}
	if !isAligned(block) {
		block = a.realign(block)
	}
	return block[:size:size]
}

// move copies as much of b as fits, and frees b.
func (a *Allocator) move(b, to []byte) []byte {
	copy(to, b)
	a.Free(b)
	return to
}

// isAligned is true for every block whose size is a multiple of 64, but the heap does
// not promise that.
func isAligned(block []byte) bool { return len(block) == 0 || xunsafe.Address(block)%alignment == 0 }

// realign must not panic, because Arrow would then release the old buffer, which is
// gone. With no memory left, the block stays where it is.
func (a *Allocator) realign(block []byte) []byte {
	aligned, err := a.getHeap().TryAllocAligned(len(block), alignment)
	if err != nil {
		return block
	}
	copy(aligned, block)
	a.getHeap().Free(block)
	return aligned
}

// Free gives b back, and panics as [malloc.Heap.Free] does. While or after the heap
// is closed it does nothing, since Arrow releases some buffers from finalizers.
func (a *Allocator) Free(b []byte) {
	if a.fallback.free(b) {
		return
	}
	if err := a.getHeap().TryFree(b); err != nil && !errors.Is(err, memyard.ErrClosed) {
		panic(err)
	}
}

func padded(size int) int {
	if size < 0 {
		panic(fmt.Errorf("arrowmem: %w: size %d is negative; pass 0 or more", memyard.ErrInvalidArgument, size))
	}
	if size > math.MaxInt-alignment {
		return size // which the heap refuses
	}
	return (size + alignment - 1) &^ (alignment - 1)
}
