package bump

import "github.com/memyard/memyard/internal/sys/invariant"

// verify checks the stores and their chunks against the counters. It takes time in
// proportion to the chunks, as a full Reset may.
func (a *Arena) verify() {
	held, chunks, active := 0, 0, 0
	for s := range a.stores() {
		inUse, behind := s.current != nil, 0
		if inUse && s.elements != nil {
			active++
		}
		for c := s.first; c != nil; c = c.next {
			invariant.Check(c.base != nil && c.size > 0, "a listed chunk has memory")
			invariant.Check(s.elements == nil || c.size%s.unit == 0 && c.used%s.unit == 0, "a typed chunk holds whole elements")
			held, chunks = held+c.size, chunks+1
			if c == s.current {
				invariant.Check(s.base == c.base && s.end <= c.size && 0 <= s.off && s.off <= c.size, "a cursor is inside its chunk")
				inUse = false
			} else if inUse {
				behind += c.size
			}
		}
		invariant.Check(!inUse, "a store's current chunk is in its list")
		invariant.Check(s.behind == behind || a.policy.hasParts(s), "a store counts the chunks that it left behind")
	}
	invariant.Check(held == a.held && chunks == a.chunks, "an arena counts its chunks")
	invariant.Check(active == len(a.active), "the typed stores in use are listed")
}
