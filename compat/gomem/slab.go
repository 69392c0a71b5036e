//go:build !disable_rm

package gomem

import (
	"github.com/memyard/memyard/internal/engine/ranges"
)

// A MemoryAllocator is one slab of a fixed size. What it hands out lives until
// [MemoryAllocator.Recycle], and by default for as long as it is referred to.
// Only one goroutine may call one from [GetMemoryAllocator] at a time; any may
// call one from [ScalableMemoryAllocator.GetChildren].
type MemoryAllocator struct {
	Size int

	owner    *ScalableMemoryAllocator // whose lock guards the rest, or nil; constant
	storage  *storage                 // nil once recycled
	bounds   ranges.Bounds
	freeList *freeList // that of the storage, or nil once the slab hands out nothing more
}

// GetMemoryAllocator returns a wholly free slab, which may hold old data. It
// panics unless size is positive. Any goroutine may call it.
func GetMemoryAllocator(size int) (ret *MemoryAllocator) {
	if size <= 0 {
		panic(invalid("a slab cannot have %d bytes", size))
	}
	st := newStorage(size)
	return &MemoryAllocator{Size: size, storage: st, bounds: ranges.BoundsOf(st.memory), freeList: &st.freeList}
}

// Malloc returns size bytes that are not zeroed, or nil if nothing fits.
func (ma *MemoryAllocator) Malloc(size int) (memory []byte) {
	if size <= 0 {
		return nothing(size)
	}
	ma.lock()
	if ma.freeList != nil {
		if start, ok := ma.freeList.TakeNext(int64(size)); ok {
			if ma.owner != nil {
				ma.owner.totalMalloc += int64(size)
			}
			memory = ma.handOut(start, size)
		}
	}
	ma.unlock()
	return memory
}

// Find returns what [MemoryAllocator.Malloc] would, without taking it.
func (ma *MemoryAllocator) Find(size int) (memory []byte) {
	if size <= 0 {
		return nothing(size)
	}
	ma.lock()
	if ma.freeList != nil {
		if start, ok := ma.freeList.FindNext(int64(size)); ok {
			memory = ma.bytesAt(start, size)
		}
	}
	ma.unlock()
	return memory
}

// GetBlocks returns a copy of the free ranges in ascending order, or nil if
// there are none.
func (ma *MemoryAllocator) GetBlocks() (blocks []*Block) {
	ma.lock()
	defer ma.unlock()
	if ma.freeList == nil {
		return nil
	}
	return collectBlocks(ma.freeList.Ranges)
}

// Recycle gives the slab up, live allocations included. It may be repeated.
func (ma *MemoryAllocator) Recycle() {
	ma.lock()
	defer ma.unlock()
	if ma.storage == nil {
		return
	}
	if ma.owner != nil {
		ma.owner.disown(ma)
	}
	ma.retire().end()
}

// retire leaves the slab without memory, and returns that for the caller to end.
func (ma *MemoryAllocator) retire() *storage {
	st := ma.storage
	ma.storage, ma.bounds, ma.freeList = nil, ranges.Bounds{}, nil
	return st
}

func (ma *MemoryAllocator) handOut(start int64, size int) []byte {
	ma.storage.live += size
	return ma.bytesAt(start, size)
}

func (ma *MemoryAllocator) bytesAt(start int64, size int) []byte {
	return ma.storage.memory[start:][:size:size]
}

// lock and unlock are split so that the test for an owner is inlined.
func (ma *MemoryAllocator) lock() {
	if ma.owner != nil {
		ma.owner.lock()
	}
}

func (ma *MemoryAllocator) unlock() {
	if ma.owner != nil {
		ma.owner.unlock()
	}
}

//go:noinline
func (sma *ScalableMemoryAllocator) lock() { sma.mu.Lock() }

//go:noinline
func (sma *ScalableMemoryAllocator) unlock() { sma.mu.Unlock() }

func nothing(size int) []byte {
	if size < 0 {
		panic(invalid("size %d is negative", size))
	}
	return []byte{}
}
