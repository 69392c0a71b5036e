package malloc

import (
	"math"
	"math/bits"

	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Everything in this file needs the lock of the span's shard.

// newSpan adds an empty span to the shard's list.
//
//go:norace
func (h *Heap) newSpan(sh *shard, class int) error {
	c := &classes[class]
	h.mu.Lock()
	defer h.mu.Unlock()
	seg, first, err := h.findPages(c.pages, xunsafe.AlignUp(c.size, h.grain)+leastStatePages*vmem.PageSize())
	if err != nil {
		return err
	}
	if h.grain > pageSize {
		// A huge page is shared with other spans, so it is committed under h.mu.
		err = h.memoryOf(seg).commit(first*pageSize, (first+c.pages)*pageSize)
	}
	h.takePages(seg, runMask(first, c.pages))
	var unit int
	if err == nil {
		unit, err = h.takeUnits(seg, c.units)
	}
	if err != nil {
		h.putPages(seg, first, c.pages)
		return err
	}
	for i := range c.units {
		*seg.freeBits(unit + i) = c.blocksInUnit(i)
	}
	seg.spans[first] = span{freeBlocks: uint16(c.blocks)}
	seg.setPages(first, c.pages, spanWord(class, first, sh.index, unit))
	sh.listSpan(class, seg.pageAddr(first))
	h.countFree(sh, class, c.blocks)
	h.noteLeftovers(seg, first, first*pageSize, (first+c.pages)*pageSize)
	return nil
}

// retireSpan turns an empty, listed span back into free pages.
//
//go:norace
func (h *Heap) retireSpan(sh *shard, seg *segment, w pageWord) {
	c := &classes[w.class()]
	sh.unlistSpan(w.class(), &seg.spans[w.firstPage()])
	h.countFree(sh, w.class(), -c.blocks)
	h.mu.Lock()
	seg.setPages(w.firstPage(), c.pages, w|retired)
	seg.putUnits(w.firstUnit(), c.units)
	h.putPages(seg, w.firstPage(), c.pages)
	h.mu.Unlock()
}

// takeFromSpans fills out from the listed spans. It may return blocks and an error.
//
//go:norace
func (h *Heap) takeFromSpans(sh *shard, class int, out []smallBlock) (n int, err error) {
	for n < len(out) && sh.partial[class] != 0 && err == nil {
		start := sh.partial[class]
		seg := segmentOf(start)
		w := seg.pageAt(start)
		sp := &seg.spans[w.firstPage()]
		var taken int
		taken, err = h.takeFromUnit(seg, w, out[n:])
		n += taken
		switch int(sp.freeBlocks) {
		case 0:
			sh.unlistSpan(class, sp)
		case classes[class].blocks:
			h.retireSpan(sh, seg, w)
		}
	}
	h.countFree(sh, class, -n)
	return n, err
}

// A heap of at least this size faults in the OS pages of a whole batch with one
// system call. In a smaller one, the pages that are never used would show in RSS.
const leastEagerHeap = 32 << 20

// takeFromUnit takes the span's lowest free blocks, from one unit, and commits them.
//
//go:norace
func (h *Heap) takeFromUnit(seg *segment, w pageWord, out []smallBlock) (int, error) {
	sp := &seg.spans[w.firstPage()]
	for *seg.freeBits(w.firstUnit() + int(sp.firstFree)) == 0 {
		sp.firstFree++
	}
	unit := w.firstUnit() + int(sp.firstFree)
	size, spread := uintptr(classes[w.class()].size), classes[w.class()].spread%8
	firstBlock := seg.pageAddr(w.firstPage()) + uintptr(sp.firstFree)*unitBlocks>>spread*size
	firstState := seg.states + uintptr(unit)*unitStateSize

	n, free := 0, *seg.freeBits(unit)
	if free == math.MaxUint64 && len(out) >= unitBlocks { // as in a new span, and never with a spread
		n, free = unitBlocks, 0
		for i := range out[:unitBlocks] {
			out[i] = smallBlock{firstBlock, firstState}
			firstBlock, firstState = firstBlock+size, firstState+4
		}
	}
	for ; n < len(out) && free != 0; n++ {
		i := uintptr(bits.TrailingZeros64(free))
		out[n] = smallBlock{firstBlock + i>>spread*size, firstState + i*4}
		free &= free - 1
	}
	memory := h.memoryOf(seg)
	memory.eager = n > 1 && h.account.Committed() >= leastEagerHeap
	if err := memory.commit(int(out[0].addr-seg.base), int(out[n-1].addr+size-seg.base)); err != nil {
		return 0, err
	}
	*seg.freeBits(unit) = free
	sp.freeBlocks -= uint16(n)
	return n, nil
}

// putInSpan frees the leading blocks that lie in the first one's span, and
// returns their number.
//
//go:norace
func (h *Heap) putInSpan(sh *shard, seg *segment, w pageWord, blocks []smallBlock) (n int) {
	c, sp := &classes[w.class()], &seg.spans[w.firstPage()]
	start := seg.pageAddr(w.firstPage())
	lowest := w.firstUnit() + int(sp.firstFree)
	// Neighbours in blocks mostly share a unit, whose word is then written once.
	for states, size := seg.states, uintptr(c.pages)*pageSize; n < len(blocks) && blocks[n].addr-start < size; {
		unit, freed := (blocks[n].stateAddr-states)/unitStateSize, uint64(0)
		for first := states + unit*unitStateSize; n < len(blocks) && blocks[n].stateAddr-first < unitStateSize; n++ {
			freed |= 1 << ((blocks[n].stateAddr - first) / 4 % unitBlocks)
		}
		*seg.freeBits(int(unit)) |= freed
		lowest = min(lowest, int(unit))
	}
	sp.firstFree = uint8(lowest - w.firstUnit())
	if sp.freeBlocks == 0 {
		sh.listSpan(w.class(), start)
	}
	sp.freeBlocks += uint16(n)
	h.countFree(sh, w.class(), n)
	// A shard keeps its last span of a class until a sweep finds it empty. Otherwise a
	// class with one block in use would take h.mu at every call, and would keep moving
	// to pages on which another class has left far more committed than it needs.
	if isLast := sp.next == 0 && sp.prev == 0; int(sp.freeBlocks) == c.blocks && !isLast {
		h.retireSpan(sh, seg, w)
	} else {
		h.markUnswept(seg, w.firstPage())
	}
	return n
}

// sweepSpan gives back the OS pages that lie wholly in free blocks or in the tail,
// and retires the span if it is empty.
//
//go:norace
func (h *Heap) sweepSpan(seg *segment, w pageWord) {
	if invariant.Enabled {
		seg.verifySpan(w)
	}
	c, memory := &classes[w.class()], h.memoryOf(seg)
	spanStart := w.firstPage() * pageSize
	idleStart := spanStart
	for unit := range c.units {
		for taken := c.blocksInUnit(unit) &^ *seg.freeBits(w.firstUnit() + unit); taken != 0; {
			first, count := lowestRun(taken)
			taken &^= runMask(first, count)
			block := (unit*unitBlocks + first) >> c.spread
			memory.release(idleStart, spanStart+block*c.size, vmem.Decommit)
			idleStart = spanStart + (block+count)*c.size
		}
	}
	memory.release(idleStart, spanStart+c.pages*pageSize, vmem.Decommit)
	if int(seg.spans[w.firstPage()].freeBlocks) == c.blocks {
		h.retireSpan(h.shards[w.shard()].Load(), seg, w)
	}
}
