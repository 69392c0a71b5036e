package extent

import "iter"

// FirstFit is the [Allocator] that takes the lowest offset that fits. It keeps
// the free ranges in one treap, so a call takes logarithmic time.
//
// Only one goroutine may call it at a time.
type FirstFit struct {
	origin origin
	holes  holes
	treap  treap
}

// NewFirstFit returns an allocator with [0, size) free. It panics if size is
// negative.
func NewFirstFit(size int64) *FirstFit {
	f := &FirstFit{treap: newTreap(false)}
	f.holes = newHoles(size, &f.treap)
	f.origin.init()
	return f
}

func (f *FirstFit) usable() *FirstFit {
	if f == nil {
		panic(errNil)
	}
	f.origin.refuseCopy()
	return f
}

// Alloc implements [Allocator].
func (f *FirstFit) Alloc(size int64) (offset int64, ok bool) {
	f.usable()
	if size <= 0 || size > f.holes.free {
		return 0, size == 0
	}
	if f.treap.hasRoom(size) {
		hole := f.treap.lowest(&f.holes.list, size)
		offset = f.holes.at(hole).key
		f.holes.take(hole, offset, offset+size)
		return offset, true
	}
	return f.holes.takeFromTail(size)
}

// AllocAt implements [Allocator].
func (f *FirstFit) AllocAt(offset, size int64) error { return f.usable().holes.allocAt(offset, size) }

// Find implements [Allocator].
func (f *FirstFit) Find(size int64) (offset int64, ok bool) {
	f.usable()
	switch {
	case size <= 0 || size > f.holes.free:
		return 0, size == 0
	case f.treap.hasRoom(size):
		return f.holes.at(f.treap.lowest(&f.holes.list, size)).key, true
	}
	return f.holes.findInTail(size)
}

// Free implements [Allocator].
func (f *FirstFit) Free(offset, size int64) error { return f.usable().holes.give(offset, size) }

// FreeSize implements [Allocator].
func (f *FirstFit) FreeSize() int64 { return f.usable().holes.free }

// FreeRanges implements [Allocator].
func (f *FirstFit) FreeRanges() iter.Seq2[int64, int64] { return f.usable().holes.ranges }
