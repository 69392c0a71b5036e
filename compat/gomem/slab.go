//go:build !disable_rm

package gomem

import (
	"runtime"

	"github.com/memyard/memyard/internal/engine/ranges"
)

// A MemoryAllocator is one slab of a fixed size. What it hands out lives until
// [MemoryAllocator.Recycle], and by default for as long as it is referred to.
// Only one goroutine may call one from [GetMemoryAllocator] at a time; any may
// call one from [ScalableMemoryAllocator.GetChildren].
type MemoryAllocator struct {
	Size int

	owner   *ScalableMemoryAllocator // whose lock guards the rest, or nil; constant
	lease   *lease                   // nil once recycled
	bounds  ranges.Bounds
	books   slabBooks
	cleanup runtime.Cleanup
}

// GetMemoryAllocator returns a wholly free slab, which may hold old data. It
// panics unless size is positive. Any goroutine may call it.
func GetMemoryAllocator(size int) (ret *MemoryAllocator) {
	if size <= 0 {
		panic(invalid("a slab cannot have %d bytes", size))
	}
	ret = &MemoryAllocator{Size: size, lease: newLease(size)}
	ret.bounds = ranges.BoundsOf(ret.lease.memory)
	ret.books.Init(int64(size))
	if ret.lease.isOffHeap() {
		ret.cleanup = runtime.AddCleanup(ret, (*lease).abandon, ret.lease)
	}
	return ret
}

// Malloc returns size bytes that are not zeroed, or nil if nothing fits.
func (ma *MemoryAllocator) Malloc(size int) (memory []byte) {
	ma.lock()
	defer ma.unlock()
	if size <= 0 {
		return nothing(size)
	}
	start, ok := ma.books.TakeNext(int64(size))
	if !ok {
		return nil
	}
	if ma.owner != nil {
		ma.owner.totalMalloc += int64(size)
	}
	return ma.handOut(start, size)
}

// Find returns what [MemoryAllocator.Malloc] would, without taking it.
func (ma *MemoryAllocator) Find(size int) (memory []byte) {
	ma.lock()
	defer ma.unlock()
	if size <= 0 {
		return nothing(size)
	}
	start, ok := ma.books.FindNext(int64(size))
	if !ok {
		return nil
	}
	return ma.bytesAt(start, size)
}

// GetBlocks returns a copy of the free ranges in ascending order, or nil if
// there are none.
func (ma *MemoryAllocator) GetBlocks() (blocks []*Block) {
	ma.lock()
	defer ma.unlock()
	return collectBlocks(ma.books.Ranges)
}

// Recycle gives the slab up, live allocations included. It may be repeated.
func (ma *MemoryAllocator) Recycle() {
	ma.lock()
	defer ma.unlock()
	if ma.lease == nil {
		return
	}
	if ma.owner != nil {
		ma.owner.disown(ma)
	}
	ma.retire().end()
}

// retire leaves the slab without memory, and returns that for the caller to end.
func (ma *MemoryAllocator) retire() *lease {
	ma.cleanup.Stop()
	l := ma.lease
	ma.lease, ma.bounds, ma.books = nil, ranges.Bounds{}, slabBooks{}
	return l
}

func (ma *MemoryAllocator) handOut(start int64, size int) []byte {
	ma.lease.live += size
	return ma.bytesAt(start, size)
}

func (ma *MemoryAllocator) bytesAt(start int64, size int) []byte {
	return ma.lease.memory[start:][:size:size]
}

func (ma *MemoryAllocator) lock() {
	if ma.owner != nil {
		ma.owner.mu.Lock()
	}
}

func (ma *MemoryAllocator) unlock() {
	if ma.owner != nil {
		ma.owner.mu.Unlock()
	}
}

func nothing(size int) []byte {
	if size < 0 {
		panic(invalid("size %d is negative", size))
	}
	return []byte{}
}
