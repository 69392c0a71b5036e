package offcache

import (
	"github.com/memyard/memyard/internal/engine/hashtable"
	"github.com/memyard/memyard/internal/engine/pages"
)

// evacuate moves the shard's pages out of the granules that v covers, holding the lock for
// one bucket or entry at a time. What is written meanwhile may be missed, which only frees less.
func (s *shard) evacuate(v *pages.Evacuation) {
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
			for cell := s.evacuateEntry(v, hash); cell != 0; cell = s.evacuateEntry(v, hash) {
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

// evacuateEntry moves the whole pages of the entries with this hash. It returns one of their
// cells that v still covers, or 0.
func (s *shard) evacuateEntry(v *pages.Evacuation, hash uint64) (cell pages.Ref) {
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
