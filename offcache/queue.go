package offcache

import (
	"sync/atomic"

	"github.com/memyard/memyard/internal/engine/pages"
	"github.com/memyard/memyard/internal/sys/invariant"
)

// The two queues, numbered by the flag inMain. LRU uses only the main one.
const (
	probationQueue = 0
	mainQueue      = int(inMain)
)

const (
	// An epoch ends when new arrivals make up one part in epochShare of a queue.
	epochShare      = 16
	leastEpochBytes = 16 << 10

	// A shard adds to the cache's totals once it has this many bytes to report, so that
	// few writes touch memory that other processors write.
	reportBytes = 8 << 10

	cacheLine = 64
)

// A queue is one shard's part of a queue. It runs from its oldest entry to its newest.
type queue struct {
	oldest, newest pages.Ref
	bytes          int64
	reported       int64 // bytes, as the clock knows it
	arrived        int64 // bytes that have joined since the last report
}

// A queueClock makes the shards' parts of a queue act as one. It counts time in epochs, and
// each entry is stamped with the epoch in which it joined. The entries of the oldest
// epoch are evicted before those of the next, whichever shards they are in.
//
// Its fields change without a common lock. A lost update, or a stamp that has wrapped
// around, only leads to a worse choice of what to evict.
type queueClock struct {
	epoch  atomic.Uint32
	oldest atomic.Uint32 // the oldest epoch that the last search found
	_      [cacheLine]byte

	bytes   atomic.Int64
	arrived atomic.Int64 // bytes, in this epoch
	_       [cacheLine]byte
}

// ageOf returns how many epochs ago e joined the queue.
func (k *queueClock) ageOf(e *entry) uint32 { return (k.epoch.Load() - e.stamp()) & stampMask }

// isDue reports whether e joined at most slack epochs after the oldest.
func (k *queueClock) isDue(e *entry, slack uint32) bool {
	epoch := k.epoch.Load()
	return int32(epoch-k.oldest.Load()) <= int32((epoch-e.stamp())&stampMask+slack)
}

func (e *entry) queue() int { return int(e.flags & inMain) }

// join makes two entries of q neighbours. Either may be 0, for an end of q.
func (s *shard) join(q *queue, older, newer pages.Ref) {
	if older == 0 {
		q.oldest = newer
	} else {
		s.at(older).setNext(newer)
	}
	if newer == 0 {
		q.newest = older
	} else {
		s.at(newer).setPrevious(older)
	}
}

// enqueue makes e, of the given weight, the newest entry of its queue.
func (s *shard) enqueue(ref pages.Ref, e *entry, weight int64) {
	which := e.queue()
	q := &s.queues[which]
	if q.newest == 0 {
		q.oldest = ref
	} else {
		s.at(q.newest).setNext(ref)
	}
	e.setPrevious(q.newest)
	e.setNext(0)
	e.setStamp(s.cache.clocks[which].epoch.Load())
	q.newest = ref
	q.bytes += weight
	if q.arrived += weight; q.arrived >= reportBytes || q.reported == 0 {
		s.report(which)
	}
}

// enqueueAsOldest puts e at the other end of its queue, with at least the given age.
func (s *shard) enqueueAsOldest(ref pages.Ref, e *entry, age uint32) {
	q, k := &s.queues[e.queue()], &s.cache.clocks[e.queue()]
	if q.oldest != 0 {
		age = max(age, k.ageOf(s.at(q.oldest)))
	}
	e.setStamp(k.epoch.Load() - age)
	s.join(q, ref, q.oldest)
	s.join(q, 0, ref)
	s.reweigh(e.queue(), e.weight())
}

func (s *shard) dequeue(e *entry, weight int64) {
	s.join(&s.queues[e.queue()], e.previous(), e.next())
	s.reweigh(e.queue(), -weight)
}

// requeue makes an entry of the main queue its newest.
func (s *shard) requeue(ref pages.Ref, e *entry) {
	q := &s.queues[mainQueue]
	if q.newest != ref {
		s.join(q, e.previous(), e.next())
		s.at(q.newest).setNext(ref)
		e.setPrevious(q.newest)
		e.setNext(0)
		q.newest = ref
	}
	// An entry arrives once in an epoch, so rereading a few does not advance the clock.
	if epoch := s.cache.clocks[mainQueue].epoch.Load(); epoch&stampMask != e.stamp() {
		e.setStamp(epoch)
		if q.arrived += e.weight(); q.arrived >= reportBytes {
			s.report(mainQueue)
		}
	}
}

// requeueShared is requeue for a reader. An exact order needs the readers to take turns for
// this, except those of the newest entry.
func (s *shard) requeueShared(ref pages.Ref, e *entry) {
	if s.isNewest(ref) && e.stamp() == s.cache.clocks[mainQueue].epoch.Load()&stampMask {
		return
	}
	s.order.Lock()
	s.requeue(ref, e)
	s.order.Unlock()
}

// isNewest may see the queue from just before another reader's change, or just after it.
// Either is a valid order for two reads that overlap.
//
//go:norace // it reads without s.order on purpose
func (s *shard) isNewest(ref pages.Ref) bool { return s.queues[mainQueue].newest == ref }

// reweigh changes the bytes of a queue. It reports at once when the queue becomes empty
// or stops being so, since evictions go to a queue only if its clock has bytes.
func (s *shard) reweigh(which int, change int64) {
	q := &s.queues[which]
	q.bytes += change
	invariant.NotNegative(q.bytes, "the bytes of a cache's queue")
	if drift := q.bytes - q.reported; drift >= reportBytes || drift <= -reportBytes || q.bytes == 0 || q.reported == 0 {
		s.report(which)
	}
}

// report brings the clock up to date with the shard's part of a queue.
func (s *shard) report(which int) {
	q, k := &s.queues[which], &s.cache.clocks[which]
	total := k.bytes.Add(q.bytes - q.reported)
	if arrived := k.arrived.Add(q.arrived); arrived >= max(total/epochShare, leastEpochBytes) && k.arrived.CompareAndSwap(arrived, 0) {
		k.epoch.Add(1)
		if which == probationQueue {
			s.cache.era.advance(arrived, total+s.cache.clocks[mainQueue].bytes.Load())
		}
	}
	q.reported, q.arrived = q.bytes, 0
}
