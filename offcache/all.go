package offcache

import (
	"iter"
	"slices"

	"github.com/memyard/memyard/internal/engine/hashtable"
)

// All returns the entries that have not expired, in no set order, and does not
// count as using them. The slices are copies, good until the loop goes on.
//
// No lock is held while the loop's body runs, so it and other goroutines may use
// the cache. A key that is there throughout is seen exactly once, and one that is
// added or removed meanwhile at most once.
func (c *Cache) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		var hashes []uint64
		var copies notices
		visit := func(key, value []byte, _ Reason) bool { return yield(key, value) }
		for i := range c.shards {
			s := &c.shards[i]
			for cursor, more := hashtable.Cursor(0), true; more; more = cursor != 0 {
				hashes, cursor = s.listHashes(hashes[:0], cursor)
				for _, hash := range hashes {
					if s.copyEntries(&copies, hash); !copies.drain(visit) {
						return
					}
				}
			}
		}
	}
}

// listHashes appends the distinct hashes of one segment. Unlike places, they
// still lead to the entries after the lock is released.
func (s *shard) listHashes(hashes []uint64, from hashtable.Cursor) ([]uint64, hashtable.Cursor) {
	s.mu.Lock()
	s.mustBeOpen()
	next := s.table.Scan(from, func(l *hashtable.Link) { hashes = append(hashes, s.hashOf(s.at(l.Ref()))) })
	s.mu.Unlock()
	slices.Sort(hashes)
	return slices.Compact(hashes), next
}

// copyEntries adds the unexpired entries that have this hash.
func (s *shard) copyEntries(copies *notices, hash uint64) {
	s.mu.Lock()
	s.mustBeOpen()
	s.table.Find(hash, func(l *hashtable.Link) bool {
		if e := s.at(l.Ref()); l.MayBe(hash) && s.hashOf(e) == hash && !s.isExpired(e) {
			copies.add(s, e, 0)
		}
		return false
	})
	s.mu.Unlock()
}
