package offcache

import "github.com/memyard/memyard"

// Counts say what has happened in a cache since it was made.
type Counts struct {
	Hits, Misses uint64 // calls of Get, GetIn and GetOrLoad
	Evictions    uint64 // entries removed to make room
	Expirations  uint64 // entries removed after their lifetime
}

// Counts returns the cache's counts. Like Len and Stats, it adds up the shards one
// after another, so it is exact once other callers are quiet.
func (c *Cache) Counts() (sum Counts) {
	c.eachShard(func(s *shard) {
		sum.Hits += s.counts.Hits
		sum.Misses += s.counts.Misses
		sum.Evictions += s.counts.Evictions
		sum.Expirations += s.counts.Expirations
	})
	return sum
}

// Len returns the number of entries, with the expired ones that are not yet removed.
func (c *Cache) Len() (n int) {
	c.eachShard(func(s *shard) { n += s.table.Len() })
	return n
}

// Stats returns the cache's memory figures. Live is the bytes of its keys and
// values, Committed never exceeds MaxBytes, and Allocs and Frees count the entries
// that came and went.
func (c *Cache) Stats() memyard.Stats {
	c.mustBeMade()
	sum := c.pool.Stats()
	c.eachShard(func(s *shard) {
		sum.Live += s.live
		sum.Allocs += s.allocs
		sum.Frees += s.frees
	})
	return sum
}

func (c *Cache) eachShard(read func(*shard)) {
	c.mustBeMade()
	for i := range c.shards {
		s := &c.shards[i]
		s.mu.Lock()
		read(s)
		s.mu.Unlock()
	}
}
