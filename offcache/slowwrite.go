package offcache

import (
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/memyard/memyard/internal/engine/pages"
)

const (
	// mostSparePages is more than a shard can need for one entry's cells, index and ghosts.
	mostSparePages = 8

	// mostRetries bounds how often a write that fits only an empty cache tries again,
	// after other writes have taken the pages that it had freed for its cells.
	mostRetries = 100

	// shrinkPause is longer than a budget sleeps before it asks a busy cache again.
	shrinkPause = 2 * time.Millisecond
)

// errHeldByWrites means that all the memory is held by slow writes. The write then gives up its
// pages and starts again as the only one.
var errHeldByWrites = errors.New("other writes hold the memory")

// A slowWrite collects pages with no shard's lock held. It is the path of an entry of a page
// or more, and of one for which its shard could not make room by itself. Its pages are its
// own, so no other write can take what it has evicted for.
//
// It holds a slow-write lock, which keeps Clear and Close from unmapping those pages. The lock
// is its shard's, or for a very large entry the cache's. Pages that are being collected cannot
// be evicted, and the locks keep all of them together well under the limit.
//
// Before it evicts anything, it has the pool keep enough memory for the entry. Other owners
// then cannot make it fail halfway: they get that memory once the entry is stored.
type slowWrite struct {
	spare         pages.List // for the shard, once it is locked
	hasKeptMemory bool       // the pool keeps leastBytes for it
	isAlone       bool       // it holds every slow-write lock
	askedAgain    bool       // the last refusal is fresh, not one that the pool remembered
	droppedOld    bool
}

func (s *shard) writeSlowly(w *write, ev *evictionState) (result outcome, err error) {
	c := s.cache
	if c.isShrinkWaiting.Load() { // or a stream of slow writes could keep the memory for ever
		time.Sleep(shrinkPause)
		c.isShrinkWaiting.Store(false)
	}
	if err := c.pool.Account().Admit(w.leastBytes()); err != nil {
		return noRoom, refused(err)
	}
	lock := &s.slowWrites
	if int64(w.bodyLen()) > c.serialFrom.Load() {
		lock = &c.slowWrites
	}
	var d slowWrite
	lock.Lock()
	result, err = s.trySlowWrite(w, &d, ev)
	lock.Unlock()
	if errors.Is(err, errHeldByWrites) {
		c.lockSlowWrites()
		d.isAlone = true
		result, err = s.trySlowWrite(w, &d, ev)
		c.unlockSlowWrites()
	}
	if d.hasKeptMemory {
		c.pool.Unkeep(w.leastBytes())
	}
	return result, err
}

func (c *Cache) lockSlowWrites() {
	c.slowWrites.Lock()
	for i := range c.shards {
		c.shards[i].slowWrites.Lock()
	}
}

func (c *Cache) unlockSlowWrites() {
	for i := range c.shards {
		c.shards[i].slowWrites.Unlock()
	}
	c.slowWrites.Unlock()
}

// trySlowWrite collects and fills the entry's whole pages, and then offers the shard more
// and more spare pages until the entry fits.
func (s *shard) trySlowWrite(w *write, d *slowWrite, ev *evictionState) (result outcome, err error) {
	c := s.cache
	if c.isClosed {
		return closed, nil
	}
	if err := c.growAtOnce(w, d); err != nil {
		return noRoom, refused(err)
	}
	result, spare := noRoom, 1
	if wholePages := w.bodyLen() / pageRoom; wholePages > 0 {
		if spare, err = 0, s.collect(w, d, ev, &w.pages, wholePages); err == nil {
			c.fillPages(w)
		}
	}
	for tries := 0; result == noRoom && err == nil; spare = min(spare+1, mostSparePages) {
		err = s.collect(w, d, ev, &d.spare, spare) // the pages that it got before an error may be enough
		s.mu.Lock()
		c.pool.GiveAll(&d.spare)
		result = s.set(w, ev)
		s.unlockInto(&ev.notices)
		if tries++; d.hasKeptMemory && tries < mostRetries && !errors.Is(err, errHeldByWrites) {
			err = nil
		}
	}
	if result != noRoom {
		c.pool.GiveAll(&w.pages) // which is empty if the entry was stored
		return result, nil
	}
	if errors.Is(err, errHeldByWrites) {
		c.pool.GiveAll(&w.pages)
	} else if w.pages.Len() > 0 {
		c.pool.Release(&w.pages) // so that a failed write leaves no more committed than it found
	}
	return noRoom, err
}

// growAtOnce is for an entry that needs more of the budget than the cache holds. Getting
// that page by page could make other caches evict for a write that then fails.
func (c *Cache) growAtOnce(w *write, d *slowWrite) error {
	a, least := c.pool.Account(), w.leastBytes()
	if d.hasKeptMemory || w.isRestored || a.Budget() == nil || w.bodyLen() < pageRoom || c.pool.Committed() >= least {
		return nil
	}
	if d.hasKeptMemory = c.pool.GrowAndKeep(least) == nil; d.hasKeptMemory {
		return nil
	}
	return a.Admit(least) // if it still fits, only a passing charge was in the way
}

// collect adds pages to a list until it has the given number. It takes idle pages first,
// then new ones, then what other owners can spare, and evicts last.
func (s *shard) collect(w *write, d *slowWrite, ev *evictionState, list *pages.List, count int) error {
	c := s.cache
	for c.pool.TakeIdle(list, count); list.Len() < count; c.pool.TakeIdle(list, count) {
		c.pool.GrowAhead()
		page, err := c.pool.Take()
		if errors.Is(err, pages.ErrMustReclaim) {
			if c.sweepSomewhere(ev) {
				continue
			}
			if !w.isRestored { // which must not make another cache evict either
				page, err = c.pool.Reclaim()
			}
		}
		if err == nil {
			c.pool.Append(list, page)
			d.askedAgain = false
		} else if err := s.answerRefusal(w, d, ev, err); err != nil {
			return err
		}
	}
	return nil
}

// answerRefusal frees some memory after the pool has refused, or says why the write fails.
func (s *shard) answerRefusal(w *write, d *slowWrite, ev *evictionState, cause error) error {
	c := s.cache
	if w.isRestored {
		if c.sweepSomewhere(ev) {
			return nil
		}
		return cause
	}
	// Nothing is evicted for an entry that would not fit even then.
	if d.hasKeptMemory = d.hasKeptMemory || c.pool.Keep(w.leastBytes()); d.hasKeptMemory {
		if s.dropOldPages(w, d, ev) || s.freePage(ev, ownSlack) || c.makeRoom(ev) {
			return nil
		}
		if own := int64(w.pages.Len()+d.spare.Len()) * pages.CellPageSize; c.pool.Committed() > own {
			if !d.isAlone {
				return errHeldByWrites
			}
			runtime.Gosched() // the other pages are on their way to an entry or to the OS
			return nil
		}
	}
	if !d.askedAgain {
		d.askedAgain = true
		c.pool.AskAgain()
		return nil
	}
	if errors.Is(cause, pages.ErrFull) {
		return c.tooLarge(w) // SetMaxBytes has lowered the limit meanwhile
	}
	return refused(cause)
}

// dropOldPages removes the large value that w is about to replace, so that other entries
// need not go to make room for both. It is called only once w is known to fit.
func (s *shard) dropOldPages(w *write, d *slowWrite, ev *evictionState) (dropped bool) {
	if d.droppedOld || w.ifAbsent || w.bodyLen() < pageRoom {
		return false
	}
	d.droppedOld = true
	s.mu.Lock()
	if s.permit(w) == stored {
		ref, old := s.find(w.hash, w.key)
		if dropped = old != nil && old.bodyLen() >= int64(pageRoom); dropped {
			s.replace(w, ref, old)
		}
	}
	s.unlockInto(&ev.notices)
	return dropped
}

func refused(cause error) error {
	return fmt.Errorf("offcache: the entry does not fit, even with every other evicted: %w", cause)
}
