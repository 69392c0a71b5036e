package offcache

import (
	"github.com/memyard/memyard/internal/engine/hashtable"
	"github.com/memyard/memyard/internal/engine/pages"
	"github.com/memyard/memyard/internal/sys/invariant"
)

// check compares the queues with the index and the counters, under the invariants tag.
func (s *shard) check() {
	if !invariant.Enabled {
		return
	}
	s.cells.Check()
	count, live := 0, int64(0)
	for which, q := range s.queues {
		bytes, previous := int64(0), pages.Ref(0)
		for ref := q.oldest; ref != 0; previous, ref = ref, s.at(ref).next() {
			e := s.at(ref)
			invariant.Check(e.previous() == previous && e.queue() == which && e.flags&piece == 0, "an entry is on its queue, linked both ways")
			s.checkEntry(ref, e)
			count, live, bytes = count+1, live+e.bodyLen(), bytes+e.weight()
		}
		invariant.Check(q.newest == previous && q.bytes == bytes && (q.reported == 0) == (bytes == 0), "a queue knows its end and its bytes")
	}
	invariant.Check(count == s.table.Len() && live == s.live && uint64(count) == s.allocs-s.frees, "a shard counts its entries")
}

func (s *shard) checkEntry(ref pages.Ref, e *entry) {
	hash := s.hashOf(e)
	invariant.Check(s.table.Find(hash, hashtable.NewLink(hash, ref).Is) != nil, "a queued entry is in the index")
	invariant.Check(s.cells.Soonest() <= e.expiry() && s.soonest.Load() <= int64(e.expiry()), "no entry expires before its shard expects")
	if e.flags&chained == 0 {
		return
	}
	inline, wholePages, pieces := splitBody(int(e.bodyLen()))
	for p := e.chain().firstPiece; p != 0; ref, p = p, s.at(p).next() {
		invariant.Check(s.at(p).flags == piece && s.at(p).previous() == ref, "a chain is linked both ways")
		pieces--
	}
	invariant.Check(pieces == 0 && inline == e.valueLen() && wholePages == e.chain().pages.Len(), "a chain has the length of its body")
}
