package extent

import (
	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/invariant"
)

// holes are the free ranges of the allocators that are built on trees. The range
// at the end, [tail, size), stays out of the list, so untouched space costs no
// search; the zero cursor stands for it. Every other range is a pair of its start
// and its end.
type holes struct {
	tail, size, free int64
	listedBound      int64 // no range in the list ends after it
	list
	checks checkSchedule
}

func newHoles(size int64, k balancer) holes {
	checkManagedSize(size)
	return holes{size: size, free: size, listedBound: -1, list: newList(k)}
}

func (h *holes) findInTail(size int64) (offset int64, ok bool) {
	if size > h.size-h.tail {
		return 0, false
	}
	return h.tail, true
}

func (h *holes) takeFromTail(size int64) (offset int64, ok bool) {
	if offset, ok = h.findInTail(size); ok {
		h.tail += size
		h.free -= size
	}
	return offset, ok
}

// take takes [start, end) out of a hole that holds it.
func (h *holes) take(c cursor, start, end int64) {
	h.free -= end - start
	if c.page == 0 {
		if start > h.tail {
			h.insertAfter(h.seekKey(h.tail), pair{h.tail, start})
			h.listedBound = start
		}
		h.tail = end
		return
	}
	switch hole := h.at(c); {
	case start > hole.key:
		h.set(c, pair{hole.key, start})
		if end < hole.value {
			h.insertAfter(c, pair{end, hole.value})
		}
	case end < hole.value:
		h.set(c, pair{end, hole.value})
	default:
		h.delete(c)
	}
}

func (h *holes) allocAt(offset, size int64) error {
	if !isProper(offset, size, h.size) {
		return improperRange(offset, size, h.size, memyard.ErrInvalidArgument)
	}
	var c cursor
	if offset < h.tail {
		if c = h.seekKey(offset); h.at(c).value < offset+size {
			return inUse(offset, size)
		}
	}
	h.take(c, offset, offset+size)
	return nil
}

// give frees a range.
func (h *holes) give(offset, size int64) error {
	if !isProper(offset, size, h.size) {
		return improperRange(offset, size, h.size, memyard.ErrInvalidFree)
	}
	if offset+size == h.tail && offset > h.listedBound {
		h.tail = offset
	} else if !h.merge(offset, offset+size) {
		return alreadyFree(offset, size)
	}
	h.free += size
	if invariant.Enabled && h.checks.isDue(len(h.pages)*pageSize) {
		h.verify()
	}
	return nil
}

// merge enters [start, end), unless it overlaps a hole.
func (h *holes) merge(start, end int64) bool {
	before := h.seekKey(end - 1)
	prev := h.at(before)
	if prev.value > start || end > h.tail {
		return false
	}
	joinsPrev := prev.value == start
	if end == h.tail {
		h.tail, h.listedBound = start, prev.value
		if joinsPrev {
			h.tail, h.listedBound = prev.key, prev.key-1
			h.delete(before)
		}
		return true
	}
	h.listedBound = max(h.listedBound, end)
	after := h.next(before)
	switch next := h.at(after); {
	case end == next.key && joinsPrev:
		h.set(before, pair{prev.key, next.value})
		h.delete(after)
	case end == next.key:
		h.set(after, pair{start, next.value})
	case joinsPrev:
		h.set(before, pair{prev.key, end})
	default:
		h.insertAfter(before, pair{start, end})
	}
	return true
}

// ranges looks each range up afresh, so yield may change them.
func (h *holes) ranges(yield func(offset, size int64) bool) {
	for at := int64(0); at < h.size; {
		c := h.seekKey(at)
		if h.at(c).value <= at {
			c = h.next(c)
		}
		hole := h.at(c)
		if hole == none {
			hole = pair{h.tail, h.size}
		}
		if start := max(hole.key, at); start == hole.value || !yield(start, hole.value-start) {
			return
		}
		at = hole.value
	}
}
