package offcache

import (
	"github.com/memyard/memyard/internal/engine/hashtable"
	"github.com/memyard/memyard/internal/engine/pages"
)

// vacate moves the shard's pages out of a vacancy, holding the lock for one bucket or one
// entry at a time. What is written meanwhile may be missed, which only frees less.
func (s *shard) vacate(v *pages.Vacancy) {
	var hashes []uint64
	for round, more := new(hashtable.Round), true; more; {
		s.mu.Lock()
		s.table.MoveBucket(round, v)
		hashes = hashes[:0]
		more = s.table.Step(round, func(l *hashtable.Link) {
			if v.Covers(l.Ref()) || s.chains > 0 && s.at(l.Ref()).flags&chained != 0 {
				hashes = append(hashes, s.hashOf(s.at(l.Ref())))
			}
		})
		s.mu.Unlock()
		for _, hash := range hashes {
			s.mu.Lock()
			for cell := s.vacateEntry(v, hash); cell != 0; cell = s.vacateEntry(v, hash) {
				v.MoveCells(&s.cells, cell)
			}
			s.mu.Unlock()
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, page := range s.ghosts.pages {
		s.ghosts.pages[i] = v.Move(page)
	}
}

// vacateEntry moves the whole pages of the entries with this hash. It returns one of their
// cells that is still in the vacancy, or 0.
func (s *shard) vacateEntry(v *pages.Vacancy, hash uint64) (cell pages.Ref) {
	s.eachWithHash(hash, func(ref pages.Ref, e *entry) {
		if v.Covers(ref) {
			cell = ref
		}
		if e.flags&chained == 0 {
			return
		}
		v.MoveList(&e.chain().pages)
		for p := e.chain().firstPiece; p != 0; p = s.at(p).next() {
			if v.Covers(p) {
				cell = p
			}
		}
	})
	return cell
}
