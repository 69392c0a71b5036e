package extent

import "github.com/memyard/memyard/internal/sys/invariant"

// A checkSchedule spaces the structure checks of the invariants tag, which visit
// every record, so that they add constant time to a call on average.
type checkSchedule struct{ callsLeft int }

// isDue counts a call on an allocator with about that many records.
func (s *checkSchedule) isDue(records int) bool {
	if s.callsLeft--; s.callsLeft >= 0 {
		return false
	}
	s.callsLeft = max(records, 64)
	return true
}

// verify checks that the holes are in order, can be found and add up.
func (h *holes) verify() {
	free, end := h.size-h.tail, int64(-1)
	for c := h.next(cursor{page: h.outermost(h.root(), left)}); c.page != 0; c = h.next(c) {
		hole := h.at(c)
		invariant.Check(end < hole.key && hole.key < hole.value, "holes are in order and do not touch")
		invariant.Check(h.seekKey(hole.key) == c, "the tree finds each hole")
		free, end = free+hole.value-hole.key, hole.value
	}
	invariant.Check(end < h.tail && end <= h.listedBound, "the tail comes after every hole")
	invariant.Check(free == h.free, "the holes add up to the free size")
}
