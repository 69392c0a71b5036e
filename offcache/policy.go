package offcache

import "github.com/memyard/memyard/internal/engine/pages"

const (
	// probationShare is the part of the cache's bytes, one in so many, that is for
	// entries which have yet to prove useful.
	probationShare = 10

	mostUses = 3
)

// mostRequeues bounds, for each queue, how many used entries in a row one call passes
// over before it evicts one anyway. The bound is far higher on probation, where the run
// may be the whole hot set of a cache that has just filled, and is passed only once.
var mostRequeues = [2]int{probationQueue: 1 << 18, mainQueue: 1 << 10}

// touch records a use of e by a writer.
func (s *shard) touch(ref pages.Ref, e *entry) {
	if e.countUse(); s.isLRU {
		s.requeue(ref, e)
	}
}

// countUse writes nothing once the count is full, so a hot entry's cache line stays shared.
// Readers race for this one byte. Each stores at most mostUses, and a lost use only leads to
// a worse choice of what to evict.
//
//go:norace // readers race on purpose
func (e *entry) countUse() {
	if uses := e.uses; uses < mostUses {
		e.uses = uses + 1
	}
}

// sharedUses returns e.uses to a caller that shares the shard's lock.
//
//go:norace // see countUse
func (e *entry) sharedUses() uint8 { return e.uses }

// queueToEvict chooses by the whole cache's totals, since one large entry may be more
// than any shard's share. The entry that needs the room counts as on probation already.
func (c *Cache) queueToEvict(incoming int64) int {
	onProbation, inMain := c.clocks[probationQueue].bytes.Load(), c.clocks[mainQueue].bytes.Load()
	if onProbation > 0 && (onProbation+incoming)*probationShare > onProbation+inMain {
		return probationQueue
	}
	return mainQueue
}

// evictOrRequeue evicts the oldest entry of a queue, or moves it to the new end of the main
// queue if it has been used.
func (s *shard) evictOrRequeue(ref pages.Ref, e *entry, ev *evictionState) {
	which := e.queue()
	switch {
	case s.isLRU || e.uses == 0 || ev.requeues[which] >= mostRequeues[which]:
		ev.requeues = [2]int{}
		hash := s.hashOf(e)
		if which == probationQueue {
			s.ghosts.fit(&s.cache.pool, s.table.Len())
			s.ghosts.add(s.cache, hash, e.flags)
		}
		s.record(e, Evicted)
		s.free(ref, e, hash)
		return
	case which == mainQueue:
		e.uses--
		s.requeue(ref, e)
	default:
		s.dequeue(e, e.weight())
		e.flags, e.uses = e.flags|inMain, 0
		s.enqueue(ref, e, e.weight())
	}
	ev.requeues[which]++
}
