package offcache

import "github.com/memyard/memyard/internal/engine/pages"

const (
	// probationShare is the part of a shard's bytes, one in so many, that is for
	// entries which have yet to prove useful.
	probationShare = 10

	mostUses = 3

	// mostReprieves bounds the time that one eviction takes, when nearly every
	// entry has been used.
	mostReprieves = 1024
)

// A queue runs from its oldest entry to its newest. LRU uses only the main one.
type queue struct {
	oldest, newest pages.Ref
	bytes          int64
}

func (s *shard) queueOf(e *entry) *queue {
	if e.flags&inMain != 0 {
		return &s.main
	}
	return &s.probation
}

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

func (s *shard) enqueue(ref pages.Ref, e *entry) {
	q := s.queueOf(e)
	s.join(q, q.newest, ref)
	e.setNext(0)
	q.newest = ref
	q.bytes += int64(headerSize) + e.bodyLen()
}

func (s *shard) dequeue(e *entry) {
	q := s.queueOf(e)
	s.join(q, e.previous(), e.next())
	q.bytes -= int64(headerSize) + e.bodyLen()
}

// touch records a use of e.
func (s *shard) touch(ref pages.Ref, e *entry) {
	if s.cache.policy == LRU {
		s.renew(ref, e)
	} else if e.uses < mostUses {
		e.uses++
	}
}

// renew makes e the newest entry of the main queue.
func (s *shard) renew(ref pages.Ref, e *entry) {
	s.dequeue(e)
	e.flags |= inMain
	s.enqueue(ref, e)
}

// evict removes the entry that the policy values least. There must be one.
func (s *shard) evict() {
	if s.cache.policy == LRU {
		s.remove(s.main.oldest, Evicted)
		return
	}
	for reprieves := 0; ; reprieves++ {
		ref := s.main.oldest
		onProbation := s.probation.bytes*probationShare > s.probation.bytes+s.main.bytes
		if onProbation {
			ref = s.probation.oldest
		}
		e := s.at(ref)
		if e.uses == 0 || reprieves == mostReprieves {
			if onProbation {
				s.ghosts.fit(&s.cache.pool, s.table.Len())
				s.ghosts.add(&s.cache.pool, s.hashOf(e))
			}
			s.remove(ref, Evicted)
			return
		}
		if e.uses--; onProbation {
			e.uses = 0
		}
		s.renew(ref, e)
	}
}
