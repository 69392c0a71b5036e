package ranges

import (
	"math"
	"math/bits"
)

// sizeLists hold one list of holes for each size class, under two levels of
// bitmap that tell which lists have any.
type sizeLists struct {
	listedBound int64  // no listed hole is larger
	usedRows    uint64 // a bit for each row that has a hole
	rows        []row  // reach the class of listedBound

	firstChild  []int32 // by hole, in its heap (heap.go); holes beyond its length are in none
	searchSteps int64   // the work of searchClass and the heaps, for tests
}

type row struct {
	used  uint64
	heads [64]int32
}

// classOf cuts each doubling of size into 32 classes, which is what the
// exponent and the top five mantissa bits of a float do. Rounding does no harm:
// the lists rely only on a higher class meaning a larger size.
func classOf(size int64) uint {
	return uint(math.Float64bits(float64(size))>>47) - 1023<<5
}

//go:norace
func (b *FreeList) sizeOf(id int32) int64 {
	s := &b.holes[id]
	return s.end - s.start
}

// goodFit returns a hole of at least size, or 0. The class of size may hold smaller
// holes too, so it tries that list's head, then higher classes, then the current
// hole, and searches the list only as a last resort.
//
//go:norace
func (b *FreeList) goodFit(size int64) int32 {
	if size <= b.listedBound {
		class := classOf(size)
		r := &b.rows[class/64]
		if head := r.heads[class%64]; b.sizeOf(head) >= size {
			return head
		}
		if above := r.used & (^uint64(1) << (class % 64)); above != 0 {
			return r.heads[bits.TrailingZeros64(above)%64]
		}
		if above := b.usedRows & (^uint64(1) << (class / 64 % 64)); above != 0 {
			r = &b.rows[bits.TrailingZeros64(above)]
			return r.heads[bits.TrailingZeros64(r.used)%64]
		}
	}
	if b.sizeOf(b.current) >= size {
		return b.current
	}
	if size > b.listedBound {
		return 0
	}
	return b.searchClass(size)
}

// relist moves a hole whose size has changed, and is not 0, to its new list.
//
//go:norace
func (b *FreeList) relist(id int32) {
	if id != b.current {
		b.move(id)
	}
}

//go:norace
//go:noinline
func (b *FreeList) move(id int32) {
	b.unlist(id)
	b.list(id)
}

//go:norace
func (b *FreeList) list(id int32) {
	s := &b.holes[id]
	class := classOf(s.end - s.start)
	if class/64 >= uint(len(b.rows)) {
		b.rows = Lengthen(b.rows, int(class/64)+1)
	}
	r := &b.rows[class/64]
	head := r.heads[class%64]
	s.listPrev, s.listNext = ^int32(class), head
	b.holes[head].listPrev = id
	r.heads[class%64] = id
	r.used |= 1 << (class % 64)
	b.usedRows |= 1 << (class / 64 % 64)
	b.listedBound = max(b.listedBound, s.end-s.start)
}

// unlist takes a hole out of its size list, if it is in one.
//
//go:norace
func (b *FreeList) unlist(id int32) {
	if int(id) < len(b.firstChild) {
		b.leaveHeap(id)
	}
	s := &b.holes[id]
	prev, next := s.listPrev, s.listNext
	if prev == 0 {
		return
	}
	s.listPrev = 0
	b.holes[next].listPrev = prev
	if prev > 0 {
		b.holes[prev].listNext = next
		return
	}
	class := uint(^prev)
	r := &b.rows[class/64]
	r.heads[class%64] = next
	r.used &^= bitIf(next == 0) << (class % 64)
	b.usedRows &^= bitIf(r.used == 0) << (class / 64 % 64)
}

// bitIf compiles to no branch, for conditions that cannot be predicted.
func bitIf(condition bool) uint64 {
	if condition {
		return 1
	}
	return 0
}
