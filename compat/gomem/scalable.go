//go:build !disable_rm

package gomem

import (
	"slices"

	"github.com/memyard/memyard/internal/engine/ranges"
	"github.com/memyard/memyard/internal/sys/invariant"
)

const (
	firstSlabSize = 16 << 10

	// An allocator has settled once it has handed out its capacity this many
	// times over without growing, and no fewer bytes than leastToSettle.
	turnsToSettle = 16
	leastToSettle = 16 << 20
)

// A ScalableMemoryAllocator is a growing set of slabs. It hands out bytes with no
// header, rounding, alignment or zeroing, and any part of them can be freed.
//
// The caller owns a byte until it frees it. Freed bytes stay intact until the
// next allocation, and by default a slice keeps its bytes alive even after
// [ScalableMemoryAllocator.Recycle]. The zero value is ready, and any goroutine
// may call it.
type ScalableMemoryAllocator struct {
	mu                     invariant.Mutex[invariant.Compat]
	totalMalloc, totalFree int64

	// The oldest slab with room serves a request. That would scatter a steady
	// stream over the holes of every slab, so a settled allocator first goes on
	// cutting from the hole that it used last, for as long as Bump succeeds.
	cutting   *MemoryAllocator // where the next request may go on without a search, or nil
	settledAt int64            // the value of totalMalloc from which it has settled

	recent    *MemoryAllocator // last freed into, or nil
	spare     *MemoryAllocator // the one slab that may be wholly free, or nil
	children  []*MemoryAllocator
	directory ranges.Directory[*MemoryAllocator]

	// dropped are slabs that Free emptied, whose bytes callers may read until the
	// next allocation.
	dropped []*MemoryAllocator
}

// NewScalableMemoryAllocator returns an allocator with one slab of size bytes. It
// panics unless size is positive.
func NewScalableMemoryAllocator(size int) (ret *ScalableMemoryAllocator) {
	ret = new(ScalableMemoryAllocator)
	ret.adopt(size)
	return ret
}

// Malloc returns size bytes with cap == len. With a nil receiver or above
// [MaxBlockSize] they are zeroed Go memory. It panics if size is negative.
func (sma *ScalableMemoryAllocator) Malloc(size int) (memory []byte) {
	if sma == nil || size <= 0 || size > MaxBlockSize {
		return goMemory(size)
	}
	sma.mu.Lock()
	if child := sma.cutting; child != nil {
		if start, ok := child.freeList.Bump(int64(size)); ok {
			sma.totalMalloc += int64(size)
			memory = child.handOut(start, size)
			sma.mu.Unlock()
			return memory
		}
	}
	return sma.mallocAndUnlock(size)
}

func (sma *ScalableMemoryAllocator) mallocAndUnlock(size int) []byte {
	defer sma.mu.Unlock()
	child, start := sma.place(size, (*freeList).TakeNext)
	sma.totalMalloc += int64(size)
	sma.cutting = nil
	if child == sma.children[0] || sma.totalMalloc >= sma.settledAt {
		sma.cutting = child
	}
	return child.handOut(start, size)
}

// Borrow returns scratch bytes that stay marked free. They are good until the
// next Malloc or Borrow by anyone, and must not be freed. With a nil receiver or
// above [MaxBlockSize] they are Go memory.
func (sma *ScalableMemoryAllocator) Borrow(size int) (memory []byte) {
	if sma == nil || size <= 0 || size > MaxBlockSize {
		return goMemory(size)
	}
	sma.mu.Lock()
	defer sma.mu.Unlock()
	child, start := sma.place(size, (*freeList).FindNext)
	return child.bytesAt(start, size)
}

// place asks fit of each slab, oldest first, and adds one if none has room.
func (sma *ScalableMemoryAllocator) place(size int, fit func(*freeList, int64) (int64, bool)) (*MemoryAllocator, int64) {
	if len(sma.dropped) > 0 {
		sma.endDropped()
	}
	for _, child := range sma.children {
		if start, ok := fit(child.freeList, int64(size)); ok {
			return child, start
		}
	}
	sma.trim()
	next := firstSlabSize
	if len(sma.children) > 0 {
		if next = len(sma.children[len(sma.children)-1].storage.memory); next < MaxBlockSize {
			next *= 2
		}
	}
	for next < size {
		next *= 2
	}
	child := sma.adopt(next)
	start, _ := fit(child.freeList, int64(size))
	return child, start
}

// Free frees exactly mem[:len(mem)], which may be any part of an allocation or
// span several. It returns false, changing nothing, if the receiver is nil or mem
// is empty, does not lie in one slab, or has a byte that is free already.
func (sma *ScalableMemoryAllocator) Free(mem []byte) bool {
	if sma == nil || len(mem) == 0 {
		return false
	}
	sma.mu.Lock()
	child := sma.recent
	if child == nil || !child.bounds.Holds(mem) {
		if child, _, _ = sma.directory.Find(mem); child == nil {
			sma.mu.Unlock()
			return false
		}
		sma.recent = child
	}
	start, _ := child.bounds.Offset(mem)
	end := start + int64(len(mem))
	ok := child.freeList.Extend(start, end) || child.freeList.Free(start, end) > 0
	if ok {
		sma.totalFree += int64(len(mem))
		if child.storage.live -= len(mem); child.storage.live == 0 && child != sma.spare {
			sma.keepOneSpare(child)
		}
	}
	sma.mu.Unlock()
	return ok
}

// keepOneSpare drops the smaller slab if another is wholly free too.
func (sma *ScalableMemoryAllocator) keepOneSpare(emptied *MemoryAllocator) {
	other := sma.spare
	if other == nil || other.storage.live > 0 {
		sma.spare = emptied
		return
	}
	if other.bounds.Size() > emptied.bounds.Size() {
		emptied, other = other, emptied
	}
	sma.disown(other)
	sma.spare = emptied
	if other.storage.isReused() {
		sma.dropped, sma.cutting = append(sma.dropped, other), nil
		other.freeList = nil
	} else {
		other.retire().end()
	}
}

// Trim gives up every wholly free slab.
func (sma *ScalableMemoryAllocator) Trim() {
	if sma != nil {
		sma.mu.Lock()
		defer sma.mu.Unlock()
		sma.trim()
	}
}

func (sma *ScalableMemoryAllocator) trim() {
	sma.endDropped()
	if spare := sma.spare; spare != nil && spare.storage.live == 0 {
		sma.disown(spare)
		spare.retire().end()
	}
}

// Recycle gives up every slab, live allocations included; freeing those later
// returns false. The allocator stays usable and keeps its totals. The receiver
// may be nil.
func (sma *ScalableMemoryAllocator) Recycle() {
	if sma == nil {
		return
	}
	sma.mu.Lock()
	defer sma.mu.Unlock()
	sma.dropped = append(sma.dropped, sma.children...)
	sma.endDropped()
	sma.children, sma.directory = nil, ranges.Directory[*MemoryAllocator]{}
	sma.cutting, sma.recent, sma.spare = nil, nil, nil
}

// GetTotalMalloc returns the running total of bytes that Malloc took from slabs.
func (sma *ScalableMemoryAllocator) GetTotalMalloc() int64 {
	sma.mu.Lock()
	defer sma.mu.Unlock()
	return sma.totalMalloc
}

// GetTotalFree returns the running total of bytes that Free accepted.
func (sma *ScalableMemoryAllocator) GetTotalFree() int64 {
	sma.mu.Lock()
	defer sma.mu.Unlock()
	return sma.totalFree
}

// GetChildren returns a copy of the list of slabs, oldest first.
func (sma *ScalableMemoryAllocator) GetChildren() []*MemoryAllocator {
	sma.mu.Lock()
	defer sma.mu.Unlock()
	return slices.Clone(sma.children)
}

// GetAllocator returns the receiver, which may be nil.
func (sma *ScalableMemoryAllocator) GetAllocator() *ScalableMemoryAllocator { return sma }

// adopt adds a slab, while no other is wholly free.
func (sma *ScalableMemoryAllocator) adopt(size int) *MemoryAllocator {
	child := GetMemoryAllocator(size)
	child.owner = sma
	sma.children = append(sma.children, child)
	sma.directory.Add(child.bounds, child)
	sma.spare = child
	sma.settledAt = sma.totalMalloc + max(turnsToSettle*sma.directory.Size(), leastToSettle)
	return child
}

// disown takes a slab out of the set, unless it is out already.
func (sma *ScalableMemoryAllocator) disown(child *MemoryAllocator) {
	i := slices.Index(sma.children, child)
	if i < 0 {
		return
	}
	sma.children = slices.Delete(sma.children, i, i+1)
	sma.directory.Remove(child.bounds)
	for _, ref := range []**MemoryAllocator{&sma.cutting, &sma.recent, &sma.spare} {
		if *ref == child {
			*ref = nil
		}
	}
}

func (sma *ScalableMemoryAllocator) endDropped() {
	for _, child := range sma.dropped {
		if child.storage != nil {
			child.retire().end()
		}
	}
	sma.dropped = nil
}
