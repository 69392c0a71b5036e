package malloc

import (
	"math/bits"

	"github.com/memyard/memyard/internal/sys/invariant"
)

// This file has what runs only under the invariants tag. A structure is verified
// when it is swept or emptied, which costs about as much again as that work.

// A gap lies between two steps of a pinned free, where other processors can change
// what the first step has read.
type gap uint8

const (
	afterPageRead  gap = iota // in free and in holdBlock
	afterStateRead            // in freeUnwatched
)

// inGap lets a test hold a goroutine in a gap.
var inGap func(gap)

//go:norace
func passGap(g gap) {
	if invariant.Enabled && inGap != nil {
		inGap(g)
	}
}

// verify needs Heap.mu.
//
//go:norace
func (s *segment) verify() {
	invariant.Check(s.idle&^s.free == 0 && s.aged&^s.idle == 0, "aged pages are idle, and idle pages are free")
	invariant.Check(s.clean&^s.idle == 0, "clean pages are idle")
	invariant.Check(s.links[freeLink].run == longestRun(s.free) && s.links[idleLink].run == longestRun(s.idle),
		"a segment is indexed by its longest run of pages")
	for free := s.free; free != 0; free &= free - 1 {
		invariant.Check(!s.pageAt(s.pageAddr(bits.TrailingZeros64(free))).isSmall(), "a free page is in no span")
	}
}

// verifySpan needs the lock of the span's shard.
//
//go:norace
func (s *segment) verifySpan(w pageWord) {
	c, free := &classes[w.class()], 0
	for unit := range c.units {
		left := *s.freeBits(w.firstUnit() + unit)
		invariant.Check(left&^c.blocksInUnit(unit) == 0, "a span's free bits stand for its blocks")
		for ; left != 0; left &= left - 1 {
			index := (unit*unitBlocks + bits.TrailingZeros64(left)) >> c.spread
			block := s.blockAt(w, s.pageAddr(w.firstPage())+uintptr(index*c.size))
			invariant.Check(block.state().Load() == 0, "a block that is free in its span is not live")
			free++
		}
	}
	invariant.Check(free == int(s.spans[w.firstPage()].freeBlocks), "a span counts its free blocks")
}

// verify needs the shard's lock.
//
//go:norace
func (sh *shard) verify() {
	for class, start := range &sh.partial {
		free := 0
		for previous := uintptr(0); start != 0; previous, start = start, spanAt(start).next {
			w, sp := segmentOf(start).pageAt(start), spanAt(start)
			invariant.Check(w.isSmall() && w.class() == class && w.shard() == sh.index && sp.prev == previous && sp.freeBlocks > 0,
				"a shard lists its own spans that have free blocks, by class")
			free += int(sp.freeBlocks)
		}
		invariant.Check(free == sh.free[class], "a shard counts the free blocks of its spans")
	}
}

// verify needs a cache that no one else can reach.
//
//go:norace
func (c *cache) verify() {
	var granted int64
	for class := 1; class < classCount; class++ {
		room := cap(c.bin(class))
		invariant.Check(room <= 2*classes[class].batch && entryAt(c.sentinel(class)).addr == 0, "a bin stays between its sentinel and the next")
		granted += int64(room * classes[class].size)
	}
	invariant.Check(granted == c.granted, "a cache has the room that it was granted")
}
