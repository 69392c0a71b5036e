package extent

import (
	"iter"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/ranges"
	"github.com/memyard/memyard/internal/sys/invariant"
)

// Segregated is the [Allocator] that keeps free ranges in lists by size, 32 to
// each doubling, and takes the low end of a range from the smallest list that
// has a fit. It turns to the range at the end of the space only after those.
//
// A call takes constant time, unless only the list of the request's own size may
// have a fit. Searching that takes amortised logarithmic time.
//
// Only one goroutine may call it at a time.
type Segregated struct {
	origin     origin
	size, free int64
	freeList   ranges.FreeList
	checks     checkSchedule
}

// NewSegregated returns an allocator with [0, size) free. It panics if size is
// negative.
func NewSegregated(size int64) *Segregated {
	checkManagedSize(size)
	s := &Segregated{size: size, free: size}
	s.freeList.Init(size)
	s.origin.init()
	return s
}

func (s *Segregated) usable() *Segregated {
	if s == nil {
		panic(errNil)
	}
	s.origin.refuseCopy()
	return s
}

// Alloc implements [Allocator].
func (s *Segregated) Alloc(size int64) (offset int64, ok bool) {
	s.usable()
	if size <= 0 || size > s.free {
		return 0, size == 0
	}
	if offset, ok = s.freeList.Take(size); ok {
		s.free -= size
	}
	return offset, ok
}

// AllocAt implements [Allocator].
func (s *Segregated) AllocAt(offset, size int64) error {
	s.usable()
	if !isProper(offset, size, s.size) {
		return improperRange(offset, size, s.size, memyard.ErrInvalidArgument)
	}
	if !s.freeList.TakeAt(offset, offset+size) {
		return inUse(offset, size)
	}
	s.free -= size
	return nil
}

// Find implements [Allocator].
func (s *Segregated) Find(size int64) (offset int64, ok bool) {
	s.usable()
	if size <= 0 || size > s.free {
		return 0, size == 0
	}
	return s.freeList.Find(size)
}

// Free implements [Allocator].
func (s *Segregated) Free(offset, size int64) error {
	s.usable()
	if !isProper(offset, size, s.size) {
		return improperRange(offset, size, s.size, memyard.ErrInvalidFree)
	}
	if end := offset + size; !s.freeList.Unbump(offset, end) && s.freeList.Free(offset, end) == 0 {
		return alreadyFree(offset, size)
	}
	s.free += size
	if invariant.Enabled && s.checks.isDue(int(s.freeList.Footprint()/8)) {
		invariant.Check(s.freeList.Verify(invariant.Check) == s.free, "the holes add up to the free size")
	}
	return nil
}

// FreeSize implements [Allocator].
func (s *Segregated) FreeSize() int64 { return s.usable().free }

// FreeRanges implements [Allocator].
func (s *Segregated) FreeRanges() iter.Seq2[int64, int64] { return s.usable().freeList.Ranges }
