package extent

import "iter"

// BestFit is the [Allocator] that takes the low end of the smallest range that
// fits, and of equal ones the lowest. It keeps the free ranges in two AVL trees,
// by offset and by size, so a call takes logarithmic time.
//
// Only one goroutine may call it at a time.
type BestFit struct {
	origin origin
	holes  holes
	sizes  sizeOrder
}

// NewBestFit returns an allocator with [0, size) free. It panics if size is
// negative.
func NewBestFit(size int64) *BestFit {
	b := &BestFit{sizes: sizeOrder{bySize: newList(avl{})}}
	b.holes = newHoles(size, &b.sizes)
	b.origin.init()
	return b
}

func (b *BestFit) usable() *BestFit {
	if b == nil {
		panic(errNil)
	}
	b.origin.refuseCopy()
	return b
}

// Alloc implements [Allocator].
func (b *BestFit) Alloc(size int64) (offset int64, ok bool) {
	b.usable()
	if size <= 0 || size > b.holes.free {
		return 0, size == 0
	}
	if offset, ok = b.smallestHole(size); ok {
		b.holes.take(b.holes.seekKey(offset), offset, offset+size)
		return offset, true
	}
	return b.holes.takeFromTail(size)
}

// AllocAt implements [Allocator].
func (b *BestFit) AllocAt(offset, size int64) error { return b.usable().holes.allocAt(offset, size) }

// Find implements [Allocator].
func (b *BestFit) Find(size int64) (offset int64, ok bool) {
	b.usable()
	if size <= 0 || size > b.holes.free {
		return 0, size == 0
	}
	if offset, ok = b.smallestHole(size); ok {
		return offset, true
	}
	return b.holes.findInTail(size)
}

// Free implements [Allocator].
func (b *BestFit) Free(offset, size int64) error { return b.usable().holes.give(offset, size) }

// FreeSize implements [Allocator].
func (b *BestFit) FreeSize() int64 { return b.usable().holes.free }

// FreeRanges implements [Allocator].
func (b *BestFit) FreeRanges() iter.Seq2[int64, int64] { return b.usable().holes.ranges }

// smallestHole returns the start of the best fit, unless that is the tail.
func (b *BestFit) smallestHole(size int64) (start int64, ok bool) {
	s, tailSize := &b.sizes, b.holes.size-b.holes.tail
	if size > b.holes.free-tailSize {
		return 0, false
	}
	s.found = s.bySize.next(s.bySize.seekKey(size - 1))
	hole := s.bySize.at(s.found)
	return hole.value, hole != none && (hole.key <= tailSize || tailSize < size)
}

// sizeOrder balances the AVL tree of holes by offset, and repeats each change in a
// second tree that orders them by size.
type sizeOrder struct {
	avl
	bySize list   // a hole's size is the key and its start the value
	found  cursor // of the last fit, which is usually the next to change
}

func (s *sizeOrder) changed(_ *list, _ int32, from, to pair) {
	if from != none {
		old, c := pair{from.value - from.key, from.key}, s.found
		if s.bySize.at(c) != old {
			c = s.bySize.seek(old)
		}
		s.found = cursor{} // its page may be about to go
		s.bySize.delete(c)
	}
	if to != none {
		added := pair{to.value - to.key, to.key}
		s.bySize.insertAfter(s.bySize.seek(added), added)
	}
}
