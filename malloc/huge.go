package malloc

import (
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Mapping and first touch cost far more than a huge block's reuse, so a few
// freed ones wait for the tick. They are in one list, linked through hugeLink.
const (
	mostIdleHuge      = 8
	mostIdleHugeBytes = 128 << 20
	hugeLink          = 0
)

// takeHuge returns a huge block, of which the first dirty bytes may not be zero.
//
//go:norace
func (h *Heap) takeHuge(n, align int, m mode) (addr uintptr, dirty int, err error) {
	size := xunsafe.AlignUp(n, segmentSize)
	seg := h.takeIdleHuge(size, align)
	if seg == nil {
		if m&growing != 0 && size <= maxSize/2 {
			size *= 2
		}
		if seg, err = h.mapSegment(size, align); err != nil {
			return 0, 0, err
		}
		seg.isHuge = true
		seg.setPages(0, segmentPages, largeWord(0))
	}
	dirty, err = h.fitHuge(seg, n)
	if err != nil {
		h.unmapSegment(seg)
		return 0, 0, err
	}
	h.mu.Lock()
	seg.spans[0] = span{size: n, watched: m&watched != 0}
	h.liveHuge.push(seg, hugeLink)
	h.tally.countAlloc(n)
	h.mu.Unlock()
	return seg.base, dirty, nil
}

// takeIdleHuge returns the smallest idle mapping that fits without much waste.
//
//go:norace
func (h *Heap) takeIdleHuge(size, align int) (best *segment) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for seg := h.idleHuge.head; seg != nil; seg = seg.links[hugeLink].next {
		fits := size <= seg.size && seg.size/2 <= size && seg.base&uintptr(align-1) == 0
		if fits && (best == nil || seg.size < best.size) {
			best = seg
		}
	}
	if best != nil {
		h.idleHuge.remove(best, hugeLink)
	}
	return best
}

// fitHuge commits the first n bytes of a huge mapping and no more. Bytes from
// dirty on are zero.
//
//go:norace
func (h *Heap) fitHuge(seg *segment, n int) (dirty int, err error) {
	had, need := seg.hugeCommitted, xunsafe.AlignUp(n, h.grain)
	if need < had {
		h.account.Decommit(seg.bytes()[need:had])
	} else if need > had {
		if err := h.account.Commit(seg.bytes()[had:need]); err != nil {
			return 0, err
		}
	}
	seg.hugeCommitted = need
	return min(had, n), nil
}

// resizeHuge is resizeRun for a huge block.
//
//go:norace
func (h *Heap) resizeHuge(seg *segment, n int) (dirty int, ok bool) {
	if n > seg.size {
		return 0, false
	}
	dirty, err := h.fitHuge(seg, n)
	if err != nil {
		return 0, false
	}
	seg.spans[0].size = n
	return dirty, true
}

// putHuge keeps a freed huge block for reuse, and returns those that have to go
// to make room. The caller holds h.mu.
//
//go:norace
func (h *Heap) putHuge(freed *segment) (evicted segmentList) {
	h.liveHuge.remove(freed, hugeLink)
	h.idleHuge.push(freed, hugeLink)
	freed.aged = 0
	h.scheduleTick()
	count, bytes := 0, 0
	for seg := freed; seg != nil; {
		next := seg.links[hugeLink].next
		if count < mostIdleHuge && seg.hugeCommitted <= mostIdleHugeBytes-bytes {
			count++
			bytes += seg.hugeCommitted
		} else {
			h.idleHuge.remove(seg, hugeLink)
			evicted.push(seg, hugeLink)
		}
		seg = next
	}
	return evicted
}

// sweepHuge unmaps the idle huge blocks that are due, and reports whether any are left.
//
//go:norace
func (h *Heap) sweepHuge(everything bool) (more bool) {
	var due segmentList
	h.mu.Lock()
	for seg := h.idleHuge.head; seg != nil; {
		next := seg.links[hugeLink].next
		if everything || seg.aged != 0 {
			h.idleHuge.remove(seg, hugeLink)
			due.push(seg, hugeLink)
		}
		seg.aged = 1
		seg = next
	}
	more = h.idleHuge.head != nil
	h.mu.Unlock()
	h.unmapHuge(due)
	return more
}

//go:norace
func (h *Heap) unmapHuge(list segmentList) {
	for seg := list.head; seg != nil; seg = seg.links[hugeLink].next {
		h.unmapSegment(seg)
	}
}
