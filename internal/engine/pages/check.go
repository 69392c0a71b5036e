package pages

import (
	"github.com/memyard/memyard/internal/sys/invariant"
)

// check compares the idle stacks and the committed granules with the pool's counters.
// The caller holds p.mu.
func (p *Pool) check() {
	var idle, committed int64
	count := func(stack Ref) {
		for page := stack; page != 0; page = p.Next(page) {
			idle += int64(p.options.PageSize)
			invariant.Check(idle <= p.Idle(), "a pool has no more idle pages than it counts")
			invariant.Check(p.mappings[page/mappingSize].committed.has(int(page%mappingSize)/p.granuleSize), "an idle page is committed")
		}
	}
	count(p.recent)
	for index, m := range p.mappings {
		count(m.idle)
		invariant.Check(m.idle == 0 || m.isListed, "Take can find every idle page")
		invariant.Check((m.committed == granuleSet{}) == (p.address(index) == 0), "a pool keeps just the mappings that it uses")
		committed += p.committedIn(&m)
	}
	invariant.Check(idle == p.Idle() && committed+p.detached == p.Committed(), "a pool counts its idle and committed bytes")
}

// Check compares the lists of pages with the store's counters, under the invariants
// tag. It visits every page that has a free cell.
func (s *CellStore) Check() {
	if !invariant.Enabled {
		return
	}
	for class, list := range s.lists {
		perPage, free, previous := classes[class].perPage, 0, Ref(0)
		for page := list.first; page != 0; previous, page = page, s.header(page).next {
			h := s.header(page)
			invariant.Check(h.previous == previous && int(h.class) == class, "a page is on its class's list, linked both ways")
			invariant.Check(h.used > 0 && h.used < perPage, "a listed page is neither empty nor full")
			free += int(perPage - h.used)
		}
		isCompactable := s.compactable&(1<<class) != 0
		invariant.Check(free == list.free && isCompactable == (free > 0 && free >= int(perPage)), "a class counts its free cells")
	}
	for place, d := range s.deadlines {
		invariant.Check(int(s.header(d.page).heapPlace) == place+1 && s.deadlines[(place-1)/2].at <= d.at, "the deadlines form a heap")
	}
}
