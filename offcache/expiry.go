package offcache

import (
	"fmt"
	"time"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/pages"
)

// Forever is the lifetime of an entry that does not expire. Pass it to override
// [Options.DefaultTTL].
const Forever = time.Duration(1<<63 - 1)

// never is the expiry time of such an entry.
const never = pages.Never

// now counts from the making of the cache, as expiry times do.
func (c *Cache) now() time.Duration { return time.Since(c.made) }

func checkTTL(ttl time.Duration) error {
	if ttl < 0 {
		return fmt.Errorf("offcache: %w: the lifetime %v is negative", memyard.ErrInvalidArgument, ttl)
	}
	return nil
}

// expiryAfter returns the expiry time for a lifetime that is not negative.
func (c *Cache) expiryAfter(ttl time.Duration) time.Duration {
	if ttl == 0 {
		ttl = c.defaultTTL
	}
	if ttl == Forever {
		return never
	}
	now := c.now()
	return now + min(ttl, never-now)
}

func (s *shard) isExpired(e *entry) bool { return e.flags&hasExpiry != 0 && s.isPast(e) }

// isPast is apart from isExpired, and stays so, to keep that small enough to inline.
//
//go:noinline
func (s *shard) isPast(e *entry) bool { return *e.expiryField() <= s.cache.now() }

// setExpiry is for an entry with hasExpiry.
func (s *shard) setExpiry(ref pages.Ref, e *entry, at time.Duration) {
	*e.expiryField() = at
	if at == never {
		return
	}
	s.cells.NoteDeadline(ref, at)
	if int64(at) < s.soonest.Load() {
		s.soonest.Store(int64(at))
		s.cache.lowerSoonest(int64(at))
	}
}

func (c *Cache) lowerSoonest(at int64) {
	for old := c.soonest.Load(); at < old && !c.soonest.CompareAndSwap(old, at); {
		old = c.soonest.Load()
	}
}

// mayHaveExpired reports whether any shard may hold an entry that had expired when the
// call first asked. Keeping to that one time lets its search end while others expire.
func (c *Cache) mayHaveExpired(ev *evictionState) bool {
	return c.soonest.Load() != int64(never) && c.isSoonestPast(ev)
}

func (c *Cache) isSoonestPast(ev *evictionState) bool {
	if ev.now == 0 {
		ev.now = c.now()
	}
	return c.soonest.Load() <= int64(ev.now)
}

// sweepSomewhere frees room in a shard that may hold expired entries, and reports
// whether there was one. The caller holds no shard's lock.
func (c *Cache) sweepSomewhere(ev *evictionState) bool {
	if !c.mayHaveExpired(ev) {
		return false
	}
	for s := range c.shardsRoundRobin() {
		if s.soonest.Load() <= int64(ev.now) {
			s.freePage(ev, 0)
			return true
		}
	}
	// Raising it first and then lowering it loses no time that a write records meanwhile.
	c.soonest.Store(int64(never))
	for i := range c.shards {
		c.lowerSoonest(c.shards[i].soonest.Load())
	}
	return false
}

// sweepForWrite keeps expired entries from piling up in a cache that has room. After a
// sweep that found little it skips some writes, so that the next finds more.
func (s *shard) sweepForWrite() {
	if s.sweepPause > 0 {
		s.sweepPause--
		return
	}
	seen, removed := s.sweep(s.cache.now())
	s.sweepPause = seen/4 - 2*removed
}

// sweep removes the expired entries of one page, and returns how many cells it read and
// how many it freed. It reads none if no entry of s has expired.
func (s *shard) sweep(now time.Duration) (seen, removed int) {
	if s.cells.Soonest() <= now {
		seen, removed = s.sweepSoonestPage(now)
	}
	if soonest := int64(s.cells.Soonest()); soonest != s.soonest.Load() {
		s.soonest.Store(soonest)
	}
	return seen, removed
}

func (s *shard) sweepSoonestPage(now time.Duration) (seen, removed int) {
	var expired [pages.CellPageSize / headerSize]pages.Ref
	s.cells.ReviewSoonest(func(ref pages.Ref) time.Duration {
		seen++
		at := s.at(ref).expiry()
		if at > now {
			return at
		}
		expired[removed] = ref
		removed++
		return never
	})
	for _, ref := range expired[:removed] {
		s.remove(ref, Expired)
	}
	return seen, removed
}
