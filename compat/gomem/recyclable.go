//go:build !disable_rm

package gomem

import (
	"slices"

	"github.com/memyard/memyard/internal/engine/ranges"
)

// RecyclableMemory is a [Memory] that frees its segments when it is recycled. It
// owns all of them, or after [RecyclableMemory.InitRecycleIndexes] only some.
// The zero value is empty and uses Go memory. Only one goroutine may change it
// at a time.
type RecyclableMemory struct {
	Memory
	allocator *ScalableMemoryAllocator
	owned     []ownedSegment // not nil in selective mode
	clipped   int            // segments known to have left the front of the list
}

// An ownedSegment is known by its bytes, since callers change the list directly.
type ownedSegment struct {
	place int // its index plus RecyclableMemory.clipped
	bytes []byte
}

func (o ownedSegment) holds(segment []byte) bool {
	return len(segment) > 0 && ranges.BoundsOf(o.bytes).Holds(segment)
}

// NewRecyclableMemory returns an empty RecyclableMemory. allocator may be nil.
func NewRecyclableMemory(allocator *ScalableMemoryAllocator) RecyclableMemory {
	return RecyclableMemory{allocator: allocator}
}

// SetAllocator sets the allocator, also for the segments that are already there.
func (r *RecyclableMemory) SetAllocator(allocator *ScalableMemoryAllocator) { r.allocator = allocator }

// GetAllocator returns the allocator, which may be nil.
func (r *RecyclableMemory) GetAllocator() *ScalableMemoryAllocator { return r.allocator }

// NextN allocates a segment, adds it as owned and returns it.
func (r *RecyclableMemory) NextN(size int) (memory []byte) {
	memory = r.allocator.Malloc(size)
	r.AddRecycleBytes(memory)
	return memory
}

// AddRecycleBytes adds b as an owned segment.
func (r *RecyclableMemory) AddRecycleBytes(b []byte) {
	if r.owned != nil && len(b) > 0 {
		r.catchUp()
		r.owned = append(r.owned, ownedSegment{r.clipped + len(r.Buffers), b})
	}
	r.Memory.PushOne(b)
}

// PushOne is [Memory.PushOne]. In selective mode the segment is not owned.
func (r *RecyclableMemory) PushOne(b []byte) {
	r.catchUp()
	r.Memory.PushOne(b)
}

// Push is [Memory.Push]. In selective mode the segments are not owned.
func (r *RecyclableMemory) Push(b ...[]byte) {
	r.catchUp()
	r.Memory.Push(b...)
}

// Append is [Memory.Append]. In selective mode the segments are not owned.
func (r *RecyclableMemory) Append(mm Memory) *Memory {
	r.catchUp()
	return r.Memory.Append(mm)
}

// InitRecycleIndexes switches for good to selective mode, in which only the
// segments that NextN and AddRecycleBytes add from now on are owned. max is how
// many are expected. Later calls do nothing.
func (r *RecyclableMemory) InitRecycleIndexes(max int) { //nolint:revive // GoMem's name
	const mostExpected = 1 << 10
	if r.owned == nil {
		r.owned = make([]ownedSegment, 0, min(uint(max), mostExpected))
	}
}

// Reset empties the list and forgets what was owned. It frees nothing.
func (r *RecyclableMemory) Reset() {
	r.Memory.Reset()
	clear(r.owned)
	r.owned, r.clipped = r.owned[:0], 0
}

// Recycle offers the owned segments to the allocator's Free and empties the
// list. The allocator and the mode are kept.
func (r *RecyclableMemory) Recycle() {
	if r.owned == nil {
		for _, segment := range r.Buffers {
			r.allocator.Free(segment)
		}
	}
	r.catchUp()
	for _, o := range r.owned {
		if segment := r.Buffers[o.place-r.clipped]; o.holds(segment) {
			r.allocator.Free(segment)
		}
	}
	r.Reset()
}

// catchUp forgets the owned segments that have left the list, which ClipFront
// shortens behind r's back. It comes before every addition, because their bytes
// may have been freed, handed out again and be about to return as borrowed ones.
func (r *RecyclableMemory) catchUp() {
	if len(r.owned) > 0 {
		r.findNewestOwned()
	}
}

// findNewestOwned learns from that segment how far the list has moved down.
func (r *RecyclableMemory) findNewestOwned() {
	searching := true
	for i, o := range slices.Backward(r.owned) {
		at := min(o.place-r.clipped, len(r.Buffers)-1)
		for searching && at >= 0 && !o.holds(r.Buffers[at]) {
			at--
		}
		if at >= 0 && o.holds(r.Buffers[at]) {
			r.clipped = o.place - at
			break
		}
		r.owned[i], r.owned = ownedSegment{}, r.owned[:i]
		searching = false // or a long run of clipped segments would each search the list
	}
	for len(r.owned) > 0 && r.owned[0].place < r.clipped {
		r.owned[0], r.owned = ownedSegment{}, r.owned[1:]
	}
}
