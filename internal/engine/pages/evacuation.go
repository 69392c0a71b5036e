package pages

import (
	"cmp"
	"maps"
	"slices"
)

// An Evacuation turns free pages that lie scattered over many granules into whole free
// granules, which can be decommitted. It is needed only where a granule holds several
// pages. It chooses the granules, and the owner then moves its pages out of them.
//
// It belongs to one goroutine.
type Evacuation struct {
	pool    *Pool
	chosen  []granuleSet // by mapping
	inside  List         // free pages of the chosen granules
	outside List         // free pages elsewhere, one for each page that must move
}

// GranuleSize returns the unit in which the pool commits memory and gives it back.
func (p *Pool) GranuleSize() int { return p.granuleSize }

// PlanEvacuation takes over the pages of l, whose contents do not matter. It chooses as many
// granules as those would fill, the ones that have most of them.
func (p *Pool) PlanEvacuation(l *List) *Evacuation {
	v, counts := &Evacuation{pool: p}, map[Ref]int{}
	for page := l.first; page != 0; page = p.Next(page) {
		counts[page-page%mappingSize%Ref(p.granuleSize)]++
	}
	granules := slices.SortedFunc(maps.Keys(counts), func(a, b Ref) int { return cmp.Compare(counts[b], counts[a]) })
	for _, start := range granules[:l.Len()/(p.granuleSize/p.options.PageSize)] {
		for int(start/mappingSize) >= len(v.chosen) {
			v.chosen = append(v.chosen, granuleSet{})
		}
		v.chosen[start/mappingSize].flip(int(start%mappingSize) / p.granuleSize)
	}
	for l.Len() > 0 {
		if page := p.shift(l); v.Covers(page) {
			p.Append(&v.inside, page)
		} else {
			p.Append(&v.outside, page)
		}
	}
	return v
}

// Covers reports whether r lies in a granule that is to be emptied.
func (v *Evacuation) Covers(r Ref) bool {
	index := int(r / mappingSize)
	return index < len(v.chosen) && v.chosen[index].has(int(r%mappingSize)/v.pool.granuleSize)
}

// Move returns a copy of a page if the evacuation covers it, and takes the old one. Otherwise
// it returns the page.
func (v *Evacuation) Move(page Ref) Ref {
	if !v.Covers(page) {
		return page
	}
	moved := v.copyOut(page)
	v.pool.Append(&v.inside, page)
	return moved
}

func (v *Evacuation) copyOut(page Ref) Ref {
	p := v.pool
	moved := p.shift(&v.outside)
	copy(p.Bytes(moved, p.options.PageSize), p.Bytes(page, p.options.PageSize))
	return moved
}

// MoveList is Move for each page of l.
func (v *Evacuation) MoveList(l *List) {
	for link := &l.first; *link != 0; link = v.pool.link(*link) {
		*link = v.Move(*link)
		l.last = *link
	}
}

// MoveCells is Move for the page of a cell that the evacuation covers. As with Compact, the
// store tells its owner of each cell that moves.
func (v *Evacuation) MoveCells(s *CellStore, cell Ref) {
	page := cell &^ (CellPageSize - 1)
	moved := v.copyOut(page)
	h := s.header(moved)
	if h.used < classes[h.class].perPage {
		s.unlist(h)
		s.list(moved, h)
	}
	if h.heapPlace != 0 {
		s.deadlines[h.heapPlace-1].page = moved
	}
	for from := range s.cellsOf(page) {
		s.move(from, moved+from-page, h.class) // again, since moving its neighbours may have changed it
	}
	v.pool.Append(&v.inside, page)
}

// Release is Pool.Release for all the evacuation's pages.
func (v *Evacuation) Release() (freed int64) {
	v.pool.GiveAll(&v.outside)
	return v.pool.Release(&v.inside)
}
