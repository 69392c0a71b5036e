package gomem

import (
	"iter"
)

// An Allocator allocates from the offsets [0, Size), and owns no memory.
// In the zero value nothing is free. Only one goroutine may call it at a time.
type Allocator struct {
	Size  int
	space *space // nil while nothing can be free
}

// A space is apart from its Allocator because callers may change Size, and may copy
// the Allocator.
type space struct {
	size, free int
	freeList   freeList
}

// A Block is the range [Start, End).
type Block struct{ Start, End int }

// History is plain data that this package does not use.
type History struct {
	Malloc bool
	Offset int
	Size   int
}

// NewAllocator returns an Allocator with everything free.
func NewAllocator(size int) (result *Allocator) {
	result = new(Allocator)
	result.Init(size)
	return result
}

// Init makes everything free, at a new size.
func (a *Allocator) Init(size int) {
	s := &space{size: max(size, 0), free: max(size, 0)}
	s.freeList.Init(int64(s.size))
	a.Size, a.space = size, s
}

// Allocate takes the low end of a free range that fits. It returns -1 only if
// none does.
func (a *Allocator) Allocate(size int) (offset int) {
	s := a.space
	if s == nil || size <= 0 || size > s.free {
		return offsetOrMinusOne(0, s != nil && size == 0)
	}
	start, ok := s.freeList.Take(int64(size))
	if ok {
		s.free -= size
	}
	return offsetOrMinusOne(start, ok)
}

// Find returns what [Allocator.Allocate] would, without taking it.
func (a *Allocator) Find(size int) (offset int) {
	s := a.space
	if s == nil || size <= 0 || size > s.free {
		return offsetOrMinusOne(0, s != nil && size == 0)
	}
	return offsetOrMinusOne(s.freeList.Find(int64(size)))
}

func offsetOrMinusOne(offset int64, ok bool) int {
	if !ok {
		return -1
	}
	return int(offset)
}

// Free frees any range. It ignores one that is empty, reaches outside or
// overlaps a free one.
func (a *Allocator) Free(offset, size int) {
	s := a.space
	if s == nil || offset < 0 || size <= 0 || size > s.size-offset {
		return
	}
	if start, end := int64(offset), int64(offset+size); s.freeList.Extend(start, end) || s.freeList.Free(start, end) > 0 {
		s.free += size
	}
}

// GetFreeSize returns the sum of the free ranges.
func (a *Allocator) GetFreeSize() (size int) {
	if a.space == nil {
		return 0
	}
	return a.space.free
}

// GetBlocks returns a copy of the free ranges, merged and in ascending order.
func (a *Allocator) GetBlocks() (blocks []*Block) {
	if a.space == nil {
		return nil
	}
	return collectBlocks(a.space.freeList.Ranges)
}

func collectBlocks(ranges iter.Seq2[int64, int64]) (blocks []*Block) {
	for offset, size := range ranges {
		blocks = append(blocks, &Block{Start: int(offset), End: int(offset + size)})
	}
	return blocks
}

// Recycle leaves nothing free until the next [Allocator.Init]. Size is kept.
func (a *Allocator) Recycle() { a.space = nil }
