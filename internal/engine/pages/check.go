package pages

import (
	"math/bits"

	"github.com/memyard/memyard/internal/sys/invariant"
)

// check compares the idle list and the committed granules with the pool's counters.
// The caller holds p.mu.
func (p *Pool) check() {
	var idle, committed int64
	for page := p.idle; page != 0; page = *(*Ref)(p.At(page)) {
		idle += int64(p.options.PageSize)
		invariant.Check(idle <= p.idleBytes, "a pool's idle list is no longer than it counts")
		invariant.Check(p.granules[page/mappingSize].has(int(page%mappingSize)/p.granuleSize), "an idle page is committed")
	}
	for mapping, set := range p.granules {
		invariant.Check((set == granuleSet{}) == (p.mappings[mapping] == 0), "a pool keeps just the mappings that it uses")
		for _, word := range set {
			committed += int64(bits.OnesCount64(word)) * int64(p.granuleSize)
		}
	}
	invariant.Check(idle == p.idleBytes && committed == p.committed, "a pool counts its idle and committed bytes")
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
		isLoose := s.loose&(1<<class) != 0
		invariant.Check(free == list.free && isLoose == (free > 0 && free >= int(perPage)), "a class counts its free cells")
	}
}
