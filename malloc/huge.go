package malloc

import (
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Mapping and first touch cost far more than a huge block's reuse, so a few
// freed ones wait for the tick.
const (
	mostIdleHuge      = 8
	mostIdleHugeBytes = 128 << 20
)

// takeHuge returns a huge block, of which the first dirty bytes may not be zero.
//
//go:norace
func (h *Heap) takeHuge(n, align int, m mode) (addr uintptr, dirty int, err error) {
	size := xunsafe.AlignUp(n, segmentSize)
	seg := h.takeIdleHuge(size, align)
	if seg == nil {
		need := xunsafe.AlignUp(n, h.grain)
		if m&growing != 0 {
			seg, _ = h.mapSegment(withRoomToGrow(size), align, need) // a failure is reported below
		}
		if seg == nil {
			if seg, err = h.mapSegment(size, align, need); err != nil {
				return 0, 0, err
			}
		}
		seg.makeHuge()
	}
	dirty, err = h.fitHuge(seg, n)
	if err != nil {
		seg.unmap()
		return 0, 0, err
	}
	if dirty == 0 {
		h.fetchHugeBlock(seg, n)
	}
	h.mu.Lock()
	seg.spans[0] = span{size: n, watched: m&watched != 0}
	h.liveHuge.push(seg, heapLink)
	h.tally.countAlloc(n)
	h.mu.Unlock()
	return seg.base, dirty, nil
}

// withRoomToGrow returns the size of a mapping in which a block can double.
func withRoomToGrow(size int) int {
	if size > maxSize/2 {
		return size
	}
	return 2 * size
}

//go:norace
func (s *segment) makeHuge() {
	s.isHuge = true
	s.setPages(0, segmentPages, largeWord(0))
}

// takeIdleHuge returns the smallest idle mapping that fits without much waste.
//
//go:norace
func (h *Heap) takeIdleHuge(size, align int) (best *segment) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for seg := h.idleHuge.head; seg != nil; seg = seg.links[heapLink].next {
		fits := size <= seg.size && seg.size/2 <= size && seg.base&uintptr(align-1) == 0
		if fits && (best == nil || seg.size < best.size) {
			best = seg
		}
	}
	if best != nil {
		h.idleHuge.remove(best, heapLink)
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
		h.memoryOf(seg).breakUp(need, had)
		h.account.Decommit(seg.bytes()[need:had])
	} else if need > had {
		if err := h.account.Commit(seg.bytes()[had:need]); err != nil {
			return 0, err
		}
	}
	seg.hugeCommitted = need
	return min(had, n), nil
}

// resizeHuge changes a huge block's size without copying it, if the OS allows. The
// caller holds h.mu. That is released while the OS works, which may take long, and
// the block looks free meanwhile so that a racing free fails.
//
//go:norace
func (h *Heap) resizeHuge(b *liveBlock, n int) (r resized, err error) {
	old := b.seg
	entry := old.spans[0]
	old.spans[0] = span{}
	h.mu.Unlock()
	if n <= old.size {
		if r.dirty, err = h.fitHuge(old, n); err == nil {
			r.addr = old.base
		}
	} else if vmem.CanGrow() {
		var grown *segment
		if grown, err = h.growHuge(old, n); grown != nil {
			b.seg, r = grown, resized{grown.base, old.hugeCommitted}
		}
	}
	h.mu.Lock()
	if r.addr != 0 {
		entry.size = n
	}
	b.seg.spans[0] = entry
	h.liveHuge.remove(old, heapLink)
	h.liveHuge.push(b.seg, heapLink)
	return r, err
}

// growHuge has the OS move a huge block's pages to a mapping of at least n bytes, so
// that only the growth is charged. It returns nil and no error if the OS declines.
// The result is a new segment, because a free reads base and size without a lock.
//
//go:norace
func (h *Heap) growHuge(old *segment, n int) (*segment, error) {
	size, need := xunsafe.AlignUp(n, segmentSize), xunsafe.AlignUp(n, h.grain)
	if err := vmem.CheckSize(size); err != nil {
		return nil, account.Refused(err)
	}
	growth := int64(need - old.hugeCommitted)
	if err := h.account.Charge(account.Mapped, growth); err != nil {
		return nil, err
	}
	// Once the pages have moved, anyone may map the old addresses.
	putBack := h.sampler().Take(old.base)
	setSegment(old.base, old.size, &unmapped)
	mapping, err := vmem.Grow(old.bytes(), withRoomToGrow(size), segmentSize)
	if err != nil && vmem.CanGrow() {
		mapping, err = vmem.Grow(old.bytes(), size, segmentSize)
	}
	if err != nil {
		setSegment(old.base, old.size, old)
		putBack()
		h.account.Refund(account.Mapped, growth)
		return nil, nil
	}
	seg := &segment{owner: h.account, base: xunsafe.Address(mapping), size: len(mapping), hugeCommitted: need}
	seg.makeHuge()
	seg.unsplit.Store(old.unsplit.Load()) // the OS moves huge pages whole
	h.account.Reserved.Add(int64(seg.size - old.size))
	setSegment(seg.base, seg.size, seg)
	return seg, nil
}

// putHuge keeps a freed huge block for reuse, and returns those that have to go
// to make room. The caller holds h.mu.
//
//go:norace
func (h *Heap) putHuge(freed *segment) (excess segmentList) {
	h.liveHuge.remove(freed, heapLink)
	h.idleHuge.push(freed, heapLink)
	freed.aged = 0
	h.noteIdle()
	count, bytes := 0, 0
	for seg := freed; seg != nil; {
		next := seg.links[heapLink].next
		if count < mostIdleHuge && seg.hugeCommitted <= mostIdleHugeBytes-bytes {
			count++
			bytes += seg.hugeCommitted
		} else {
			h.idleHuge.remove(seg, heapLink)
			excess.push(seg, heapLink)
		}
		seg = next
	}
	return excess
}

// sweepHuge unmaps the idle huge blocks that are due, and reports whether any are left.
//
//go:norace
func (h *Heap) sweepHuge(everything bool) (more bool) {
	var due segmentList
	h.mu.Lock()
	for seg := h.idleHuge.head; seg != nil; {
		next := seg.links[heapLink].next
		if everything || seg.aged != 0 {
			h.idleHuge.remove(seg, heapLink)
			due.push(seg, heapLink)
		}
		seg.aged = 1
		seg = next
	}
	more = h.idleHuge.head != nil
	h.mu.Unlock()
	unmapHuge(due)
	return more
}

//go:norace
func unmapHuge(list segmentList) {
	for seg := list.head; seg != nil; seg = seg.links[heapLink].next {
		seg.unmap()
	}
}
