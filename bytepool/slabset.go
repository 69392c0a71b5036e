package bytepool

import (
	"github.com/memyard/memyard/internal/engine/ranges"
)

// A slabSet is the slabs of a pool and their free list, in which
// a slab's id is its area. The zero value is empty.
type slabSet struct {
	recent      ranges.Bounds // of the slab last freed into, which saves a lookup
	recentStart int64         // its position in the free list
	slabs       [][]byte      // by id; nil where the id is unused
	freeList    ranges.FreeList

	// The slab that was recent before. A stream frees at both of its ends in turn.
	earlier      ranges.Bounds
	earlierStart int64

	directory       ranges.Directory[int]
	unusedIDs       []int
	spare           int   // the one slab that may be empty
	peak            int64 // the most capacity at which a slab has emptied since the last Trim
	metadataCharged int64
}

func slabOf(position int64) int { return int(position >> ranges.AreaBits) }

//go:norace
func (s *slabSet) bytesAt(position int64, n int) []byte {
	offset := int(position & (1<<ranges.AreaBits - 1))
	return s.slabs[slabOf(position)][offset : offset+n : offset+n]
}

// makeRecent looks up the slab that holds all of b, and reports whether there is one.
//
//go:norace
func (s *slabSet) makeRecent(b []byte) bool {
	s.recent, s.recentStart, s.earlier, s.earlierStart = s.earlier, s.earlierStart, s.recent, s.recentStart
	if s.recent.Holds(b) {
		return true
	}
	id, bounds, ok := s.directory.Find(b)
	s.recent, s.recentStart = bounds, int64(id)<<ranges.AreaBits
	return ok
}

//go:norace
func (s *slabSet) hasSpare() bool {
	return s.spare < len(s.slabs) && s.slabs[s.spare] != nil && s.freeList.IsAreaFree(s.spare)
}

//go:norace
func (s *slabSet) isFull() bool { return len(s.slabs)-len(s.unusedIDs) == ranges.MaxAreas }

// add enters a slab and returns its position. Allocations go on from there.
//
//go:norace
func (s *slabSet) add(memory []byte) (start int64) {
	id := len(s.slabs)
	if last := len(s.unusedIDs) - 1; last >= 0 {
		id, s.unusedIDs = s.unusedIDs[last], s.unusedIDs[:last]
	}
	s.slabs = ranges.Lengthen(s.slabs, id+1)
	s.slabs[id] = memory
	s.directory.Add(ranges.BoundsOf(memory), id)
	s.freeList.AddArea(id, int64(len(memory)))
	return int64(id) << ranges.AreaBits
}

// remove takes out an empty slab. The free list goes with the last one.
//
//go:norace
func (s *slabSet) remove(id int) surplus {
	gone := surplus{slab: s.slabs[id]}
	if s.directory.Size() == int64(len(gone.slab)) {
		gone.metadataCharged = s.metadataCharged
		*s = slabSet{}
		return gone
	}
	s.freeList.RemoveArea(id)
	s.directory.Remove(ranges.BoundsOf(gone.slab))
	s.slabs[id], s.recent, s.earlier = nil, ranges.Bounds{}, ranges.Bounds{}
	s.unusedIDs = ranges.Lengthen(s.unusedIDs, len(s.unusedIDs)+1)
	s.unusedIDs[len(s.unusedIDs)-1] = id
	return gone
}
