package offcache

import (
	"math"
	"time"

	"github.com/memyard/memyard/internal/engine/hashtable"
)

// never is the expiry time of an entry without a lifetime.
const never = time.Duration(math.MaxInt64)

// A sweeper goes round a shard's index for expired entries, a segment at a time.
type sweeper struct {
	mortals int // entries with a lifetime
	cursor  hashtable.Cursor
	due     time.Duration // no entry expires before this
	nextDue time.Duration // likewise, for those met or written since the round began
	pause   int           // calls to sit out after a sweep that found little
}

const (
	// A sweep reads some hundreds of entries. It pauses for sweepPause calls,
	// less sweepReward for each entry that it removed.
	sweepPause  = 256
	sweepReward = 8
)

func (c *Cache) now() time.Duration { return time.Since(c.epoch) }

func (s *shard) isExpired(e *entry) bool { return e.flags&mortal != 0 && *e.expiry() <= s.cache.now() }

func (s *shard) setExpiry(e *entry, at time.Duration) {
	*e.expiry() = at
	s.sweeper.due, s.sweeper.nextDue = min(s.sweeper.due, at), min(s.sweeper.nextDue, at)
}

// sweepIfDue reports whether it removed anything.
func (s *shard) sweepIfDue() bool {
	w := &s.sweeper
	if w.pause > 0 {
		w.pause--
		return false
	}
	if s.cache.now() < w.due {
		return false
	}
	if w.cursor == 0 {
		w.nextDue = never
	}
	cursor, removed, soonest := s.sweep(w.cursor)
	w.cursor, w.nextDue, w.pause = cursor, min(w.nextDue, soonest), sweepPause-removed*sweepReward
	if cursor == 0 {
		w.due = w.nextDue
	}
	return removed > 0
}

// sweep removes the expired entries of one segment, and says when the first of
// its others expires.
func (s *shard) sweep(from hashtable.Cursor) (next hashtable.Cursor, removed int, soonest time.Duration) {
	var room [hashtable.MaxBucketSlots]hashtable.Link
	expired, now, soonest := room[:0], s.cache.now(), never
	next = s.table.Scan(from, func(l *hashtable.Link) {
		if e := s.at(l.Ref()); e.flags&mortal != 0 && *e.expiry() <= now {
			expired = append(expired, *l)
		} else if e.flags&mortal != 0 {
			soonest = min(soonest, *e.expiry())
		}
	})
	for _, l := range expired {
		s.remove(l.Ref(), Expired)
	}
	return next, len(expired), soonest
}
