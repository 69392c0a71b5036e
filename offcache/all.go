package offcache

import (
	"iter"
	"math/rand/v2"

	"github.com/memyard/memyard/internal/engine/hashtable"
	"github.com/memyard/memyard/internal/engine/pages"
)

// All returns the entries that have not expired, in no set order, and does not
// count as using them. The slices are copies, good until the loop goes on.
//
// No lock is held while the loop's body runs, so it and other goroutines may use
// the cache. A key that is there throughout is seen exactly once, and one that is
// added or removed meanwhile at most once.
func (c *Cache) All() iter.Seq2[[]byte, []byte] {
	c = c.orClosed()
	return func(yield func(key, value []byte) bool) {
		var hashes []uint64
		var copies notices
		visit := func(key, value []byte, _ Reason) bool { return c.lend(key, value, yield) }
		first := rand.Uint64() // as in a Go map, so that taking the first key again and again stays cheap
		for i := range c.shards {
			s := c.shardOf(first + uint64(i)<<shardShift)
			for round, more := hashtable.NewRound(rand.Uint64()), true; more; {
				hashes, more = s.listHashes(hashes, &round)
				for _, hash := range hashes {
					if s.copyEntries(&copies, hash); !copies.drain(visit) {
						return
					}
				}
			}
		}
	}
}

func (s *shard) listHashes(buffer []uint64, round *hashtable.Round) (hashes []uint64, more bool) {
	defer s.mu.RUnlock(s.mu.RLock())
	return hashtable.StepHashes(&s.table, round, buffer)
}

// copyEntries adds the unexpired entries that have this hash.
func (s *shard) copyEntries(copies *notices, hash uint64) {
	ticket := s.mu.RLock()
	s.eachWithHash(hash, func(_ pages.Ref, e *entry) {
		if !s.isExpired(e) {
			copies.add(s, e, 0)
		}
	})
	s.mu.RUnlock(ticket)
}

func (s *shard) eachWithHash(hash uint64, visit func(pages.Ref, *entry)) {
	hashtable.EachWithHash(&s.table, hash, func(ref pages.Ref) { visit(ref, s.at(ref)) })
}
