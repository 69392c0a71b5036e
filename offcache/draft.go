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

	// mostLastTries bounds how often a draft that fits only an empty cache tries again,
	// after other writes have taken the pages that it had freed for its cells.
	mostLastTries = 100

	// shedPause is longer than a budget sleeps before it asks a busy cache again.
	shedPause = 2 * time.Millisecond
)

var (
	// errCrowded means that all the memory is held by drafts. The write then gives up its
	// pages and starts again as the only draft.
	errCrowded = errors.New("other writes hold the memory")

	errWouldEvict = errors.New("no room without evicting")
)

// A draft is a write that collects pages with no shard's lock held: one of a page or
// more, or one for which its shard could not make room by itself. Its pages are its own,
// so no other write can take what it has evicted for.
//
// It holds a draft lock, which keeps Clear and Close from unmapping those pages. The lock
// is its shard's, or for a bulky entry the cache's. Pages in drafts cannot be evicted, and
// this keeps all of them together well under the limit.
//
// Before it evicts anything, it has the pool keep enough memory for the entry. Other owners
// then cannot make it fail halfway: they get that memory once the entry is stored.
type draft struct {
	spare      pages.List // for the shard, once it is locked
	isSecured  bool       // the pool keeps leastBytes for it
	isAlone    bool       // it holds every draft lock
	askedAgain bool       // the last refusal is fresh, not one that the pool remembered
	droppedOld bool
}

func (s *shard) writeDraft(w *write, job *errand) (result outcome, err error) {
	c := s.cache
	if c.isShedWaiting.Load() { // or a stream of drafts could keep the memory for ever
		time.Sleep(shedPause)
		c.isShedWaiting.Store(false)
	}
	if err := c.pool.Account().Admit(w.leastBytes()); err != nil {
		return short, refused(err)
	}
	lock := &s.drafting
	if int64(w.bodyLen()) > c.bulkyFrom.Load() {
		lock = &c.drafting
	}
	var d draft
	lock.Lock()
	result, err = s.runDraft(w, &d, job)
	lock.Unlock()
	if errors.Is(err, errCrowded) {
		c.lockDrafts()
		d.isAlone = true
		result, err = s.runDraft(w, &d, job)
		c.unlockDrafts()
	}
	if d.isSecured {
		c.pool.Unkeep(w.leastBytes())
	}
	return result, err
}

func (c *Cache) lockDrafts() {
	c.drafting.Lock()
	for i := range c.shards {
		c.shards[i].drafting.Lock()
	}
}

func (c *Cache) unlockDrafts() {
	for i := range c.shards {
		c.shards[i].drafting.Unlock()
	}
	c.drafting.Unlock()
}

// runDraft collects and fills the entry's whole pages, and then offers the shard more
// and more spare pages until the entry fits.
func (s *shard) runDraft(w *write, d *draft, job *errand) (result outcome, err error) {
	c := s.cache
	if c.isClosed {
		return closed, nil
	}
	if err := c.secureFromOthers(w, d); err != nil {
		return short, refused(err)
	}
	result, spare := short, 1
	if wholePages := w.bodyLen() / pageRoom; wholePages > 0 {
		if spare, err = 0, s.collect(w, d, job, &w.pages, wholePages); err == nil {
			c.fillPages(w)
		}
	}
	for tries := 0; result == short && err == nil; spare = min(spare+1, mostSparePages) {
		err = s.collect(w, d, job, &d.spare, spare) // even after an error, what it got may do
		s.mu.Lock()
		c.pool.GiveAll(&d.spare)
		result = s.set(w, job)
		s.unlockInto(&job.notices)
		if tries++; d.isSecured && tries < mostLastTries && !errors.Is(err, errCrowded) {
			err = nil
		}
	}
	if result != short {
		c.pool.GiveAll(&w.pages) // which is empty if the entry was stored
		return result, nil
	}
	if errors.Is(err, errCrowded) {
		c.pool.GiveAll(&w.pages)
	} else if w.pages.Len() > 0 {
		c.pool.Release(&w.pages) // so that a failed write leaves no more committed than it found
	}
	return short, err
}

// secureFromOthers is for an entry that needs more of the budget than the cache holds. Getting
// that page by page could make other caches evict for a write that then fails.
func (c *Cache) secureFromOthers(w *write, d *draft) error {
	a, least := c.pool.Account(), w.leastBytes()
	if d.isSecured || a.Budget() == nil || w.bodyLen() < pageRoom || c.pool.Committed() >= least {
		return nil
	}
	if d.isSecured = c.pool.GrowAndKeep(least) == nil; d.isSecured {
		return nil
	}
	return a.Admit(least) // if it still fits, only a passing charge was in the way
}

// collect adds pages to a list until it has the given number. It takes idle pages first,
// then new ones, then what other owners can spare, and evicts last.
func (s *shard) collect(w *write, d *draft, job *errand, list *pages.List, count int) error {
	c := s.cache
	for c.pool.TakeIdle(list, count); list.Len() < count; c.pool.TakeIdle(list, count) {
		c.pool.GrowAhead()
		page, err := c.pool.Take()
		if errors.Is(err, pages.ErrMustReclaim) {
			if c.sweepSomewhere(job) {
				continue
			}
			page, err = c.pool.Reclaim()
		}
		if err == nil {
			c.pool.Append(list, page)
			d.askedAgain = false
		} else if err := s.answerRefusal(w, d, job, err); err != nil {
			return err
		}
	}
	return nil
}

// answerRefusal does something about the pool's refusal, or says why the write fails.
func (s *shard) answerRefusal(w *write, d *draft, job *errand, cause error) error {
	c := s.cache
	if w.isRestored {
		if c.sweepSomewhere(job) {
			return nil
		}
		return errWouldEvict
	}
	// Nothing is evicted for an entry that would not fit even then.
	if d.isSecured = d.isSecured || c.pool.Keep(w.leastBytes()); d.isSecured {
		if s.dropOldPages(w, d, job) || s.givePage(job, ownSlack) || c.makeRoom(job) {
			return nil
		}
		if own := int64(w.pages.Len()+d.spare.Len()) * pages.CellPageSize; c.pool.Committed() > own {
			if !d.isAlone {
				return errCrowded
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
func (s *shard) dropOldPages(w *write, d *draft, job *errand) (dropped bool) {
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
	s.unlockInto(&job.notices)
	return dropped
}

func refused(cause error) error {
	return fmt.Errorf("offcache: the entry does not fit, even with every other evicted: %w", cause)
}
