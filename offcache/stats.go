package offcache

import (
	"math/bits"
	"runtime"
	"sync/atomic"

	"github.com/memyard/memyard"
)

// Counts say what has happened in a cache since it was made.
type Counts struct {
	Hits, Misses uint64 // keys given to Get, GetIn, GetMany and GetOrLoad
	Evictions    uint64 // entries removed to make room
	Expirations  uint64 // entries removed after their lifetime
}

// A readCounter counts the reads of one processor, so that readers write no cache line in common.
type readCounter struct {
	hits, misses atomic.Uint64
	_            [2*cacheLine - 16]byte // CPUs fetch cache lines in pairs
}

// newReadCounters returns one for each processor, unless the cache is too small for that.
func newReadCounters(usable int64) []readCounter {
	const bytesPerCounter = 32 << 10
	wanted := max(min(int64(runtime.GOMAXPROCS(0)), usable/bytesPerCounter), 1)
	return make([]readCounter, 1<<bits.Len64(uint64(wanted-1)))
}

func (c *Cache) readCounter(processor int) *readCounter {
	return &c.readCounters[processor&(len(c.readCounters)-1)]
}

// Counts returns the cache's counts. Like Len and Stats, it adds up the shards one
// after another, so it is exact once other callers are quiet.
func (c *Cache) Counts() (sum Counts) {
	if c.orClosed() != c {
		return sum // the stand-in counts the misses of others too
	}
	c.readShards(func(s *shard) {
		sum.Evictions += s.evictions
		sum.Expirations += s.expirations
	})
	for i := range c.readCounters {
		sum.Hits += c.readCounters[i].hits.Load()
		sum.Misses += c.readCounters[i].misses.Load()
	}
	return sum
}

// Len returns the number of entries, with the expired ones that are not yet removed.
func (c *Cache) Len() (n int) {
	c.readShards(func(s *shard) { n += s.table.Len() })
	return n
}

// Stats returns the cache's memory figures. Live is the bytes of its keys and
// values, Committed never exceeds MaxBytes, and Allocs and Frees count the entries
// that came and went.
func (c *Cache) Stats() memyard.Stats {
	c = c.orClosed()
	sum := c.pool.Stats()
	c.readShards(func(s *shard) {
		sum.Live += s.live
		sum.Allocs += s.allocs
		sum.Frees += s.frees
	})
	return sum
}

func (c *Cache) readShards(read func(*shard)) {
	c = c.orClosed()
	for i := range c.shards {
		s := &c.shards[i]
		ticket := s.mu.RLock()
		read(s)
		s.mu.RUnlock(ticket)
	}
}
