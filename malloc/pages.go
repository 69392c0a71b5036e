package malloc

import "math/bits"

// A runIndex lists segments by their longest run of adjacent free pages, or of idle
// ones. It finds the closest fit for a request in constant time.
type runIndex struct {
	lists    [segmentPages]segmentList // by longest run, less one
	nonEmpty uint64
}

//go:norace
func (x *runIndex) find(pages int) *segment {
	fits := x.nonEmpty >> (pages - 1)
	if fits == 0 {
		return nil
	}
	return x.lists[pages-1+bits.TrailingZeros64(fits)].head
}

//go:norace
func (x *runIndex) update(seg *segment, link int, mask uint64) {
	old, run := seg.links[link].run, longestRun(mask)
	if old == run {
		return
	}
	if old != 0 {
		if x.lists[old-1].remove(seg, link); x.lists[old-1].head == nil {
			x.nonEmpty &^= 1 << (old - 1)
		}
	}
	if run != 0 {
		x.lists[run-1].push(seg, link)
		x.nonEmpty |= 1 << (run - 1)
	}
	seg.links[link].run = run
}

// The methods below need h.mu.

// findPages returns count adjacent free pages, preferring ones that are still
// resident. The caller will commit at least need bytes if they are in a new segment.
//
//go:norace
func (h *Heap) findPages(count, need int) (seg *segment, first int, err error) {
	if seg = h.byIdleRun.find(count); seg != nil {
		return seg, findRun(seg.idle, count), nil
	}
	if seg = h.byFreeRun.find(count); seg == nil {
		if seg, err = h.mapSegment(segmentSize, 0, need); err != nil {
			return nil, 0, err
		}
		seg.free = allPages
		h.segments.push(seg, heapLink)
		h.reindex(seg)
	}
	first = findRun(seg.free, count)
	h.fetchHugePages(seg, runMask(first, count))
	return seg, first, nil
}

//go:norace
func (h *Heap) takePages(seg *segment, pages uint64) {
	seg.free &^= pages
	seg.idle &^= pages
	seg.aged &^= pages
	seg.written &^= pages
	seg.clean &^= pages
	h.reindex(seg)
}

//go:norace
func (h *Heap) putPages(seg *segment, first, count int) {
	seg.free |= runMask(first, count)
	seg.idle |= runMask(first, count)
	h.reindex(seg)
	h.noteIdleIn(seg)
}

//go:norace
func (h *Heap) reindex(seg *segment) {
	h.byFreeRun.update(seg, freeLink, seg.free)
	h.byIdleRun.update(seg, idleLink, seg.idle)
}
