package offcache

import (
	"iter"
	"time"
)

const (
	// mostSteps bounds the work that is done for room in one hold of a shard's lock.
	// It is enough to free a page of the smallest entries.
	mostSteps = 512

	// ownSlack is by how many epochs a writer may evict ahead of the other shards, from
	// its own. That spares most writes a second lock.
	ownSlack = 1
)

// An evictionState follows one call's search for room. It is kept apart from the write, whose
// key and value would otherwise escape to the heap along with the notices.
type evictionState struct {
	incoming  int64         // the bytes of the entry that needs the room
	keepsLive bool          // only expired entries may go
	now       time.Duration // see mayHaveExpired
	requeues  [2]int        // since the last eviction, for each queue
	notices   noticeList
}

// evictStep takes one step towards a free cell or page: it packs cells, or else removes
// expired entries, or else evicts or requeues the oldest entry. It reports false if
// another shard has something that should go first.
func (s *shard) evictStep(ev *evictionState, slack uint32) bool {
	c := s.cache
	if s.cells.CanCompact() {
		s.cells.Compact()
		return true
	}
	if c.mayHaveExpired(ev) {
		seen, _ := s.sweep(ev.now)
		return seen > 0
	}
	which := c.queueToEvict(ev.incoming)
	ref := s.queues[which].oldest
	if ref == 0 || ev.keepsLive || !c.clocks[which].isDue(s.at(ref), slack) {
		return false
	}
	s.evictOrRequeue(ref, s.at(ref), ev)
	return true
}

// freePage locks s and evicts until the pool has an idle page, or for as long as it
// may. It reports whether it did anything.
func (s *shard) freePage(ev *evictionState, slack uint32) bool {
	s.mu.Lock()
	steps := 0
	for steps < mostSteps && s.evictStep(ev, slack) {
		if steps++; s.cache.pool.Idle() > 0 {
			break
		}
	}
	s.unlockInto(&ev.notices)
	return steps > 0
}

// makeRoom does a bounded piece of work towards an idle page, in whichever shard has
// what should go next. It reports false if no shard has anything left to give. The
// caller holds no shard's lock.
func (c *Cache) makeRoom(ev *evictionState) bool {
	if c.sweepSomewhere(ev) {
		return true
	}
	for s := range c.shardsRoundRobin() {
		if s.freePage(ev, 0) {
			return true
		}
	}
	return c.findOldestEpochs() || c.freeEmptyShards()
}

// shardsRoundRobin goes once round the shards. A loop that breaks off makes the next one
// begin after that shard, which spreads the evictions evenly.
func (c *Cache) shardsRoundRobin() iter.Seq[*shard] {
	return func(yield func(*shard) bool) {
		first := int(c.nextShard.Load())
		for i := range c.shards {
			at := (first + i) & (len(c.shards) - 1)
			if !yield(&c.shards[at]) {
				c.nextShard.Store(uint32(at + 1))
				return
			}
		}
	}
}

func (c *Cache) eachShard(visit func(*shard)) {
	for i := range c.shards {
		s := &c.shards[i]
		s.mu.Lock()
		visit(s)
		s.mu.Unlock()
	}
}

// findOldestEpochs tells each clock the oldest epoch that its queue still has, and
// reports whether there is any entry.
func (c *Cache) findOldestEpochs() (found bool) {
	for which := range c.clocks {
		k, oldest := &c.clocks[which], -1
		c.eachShard(func(s *shard) {
			if ref := s.queues[which].oldest; ref != 0 {
				oldest = max(oldest, int(k.ageOf(s.at(ref))))
			}
		})
		if oldest >= 0 {
			k.oldest.Store(k.epoch.Load() - uint32(oldest))
			found = true
		}
	}
	return found
}

// freeEmptyShards gives up the index and the ghosts of the shards that have no entry,
// and reports whether that made a page idle.
func (c *Cache) freeEmptyShards() bool {
	c.eachShard(func(s *shard) {
		if s.table.Len() == 0 && !s.isClosed {
			s.table.Shrink()
			s.ghosts.resize(&c.pool, 0)
		}
	})
	return c.pool.Idle() > 0
}
