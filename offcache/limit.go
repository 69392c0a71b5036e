package offcache

import (
	"fmt"
	"math"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/pages"
)

const (
	// goHeapShare is the part of MaxBytes, one in so many, that is set aside for
	// the lists of pages on the Go heap. They take a few bytes for each page.
	goHeapShare = 256

	// shrinkStepBytes is how much SetMaxBytes frees before it tells OnEvict.
	shrinkStepBytes = 1 << 20

	// evacuationShare is the least part of the cache, one in so many, that an evacuation frees.
	evacuationShare = 32
)

func usableBytes(maxBytes int64, budget *memyard.Budget) int64 {
	if budget != nil {
		return min(maxBytes, budget.Limit())
	}
	return maxBytes
}

func (c *Cache) setBounds(maxBytes int64, budget *memyard.Budget) {
	usable := usableBytes(maxBytes, budget)
	c.maxBytes.Store(maxBytes)
	c.maxEntry.Store(min(usable/2, math.MaxInt/2))
	c.serialFrom.Store(max(usable/int64(8*len(c.shards)), int64(pageRoom)))
}

// pageLimit is the part of MaxBytes that is left for pages.
func (c *Cache) pageLimit() int64 {
	maxBytes := c.maxBytes.Load()
	return maxBytes - maxBytes/goHeapShare - c.fixedBytes()
}

// MaxBytes returns the limit, from the options or from the last [Cache.SetMaxBytes].
func (c *Cache) MaxBytes() int64 {
	c = c.orClosed()
	return c.maxBytes.Load()
}

// MaxEntryBytes returns the most that a key and its value may take together:
// half of MaxBytes, or of the Budget's limit if that is less.
func (c *Cache) MaxEntryBytes() int64 {
	c = c.orClosed()
	return c.maxEntry.Load()
}

// SetMaxBytes changes the limit, within the range of [Options.MaxBytes], while other
// calls go on. It evicts by the cache's policy and gives the memory back to the OS, and
// returns once the cache is within the new limit. With [Options.HugePages] the least is 8 MiB.
//
// The number of shards stays as New chose it. So make the cache with the largest limit
// that it will have, and lower that.
func (c *Cache) SetMaxBytes(maxBytes int64) error {
	c = c.orClosed()
	if err := checkMaxBytes(maxBytes); err != nil {
		return err
	}
	if least := 4 * int64(c.pool.GranuleSize()); maxBytes < least {
		return fmt.Errorf("offcache: %w: a cache of huge pages needs a MaxBytes of at least %d", memyard.ErrInvalidArgument, least)
	}
	c.shrinking.Lock()
	isOpen := !c.isClosed
	if isOpen {
		c.setBounds(maxBytes, c.pool.Account().Budget())
		c.pool.SetLimit(c.pageLimit())
	}
	c.shrinking.Unlock()
	if !isOpen {
		return errClosed
	}
	for c.pool.Trim(); ; {
		excess := c.pool.Committed() - c.pageLimit()
		if excess <= 0 {
			return nil
		}
		var ev evictionState
		if c.shrink(min(excess, shrinkStepBytes), &ev) == 0 {
			c.lockSlowWrites() // slow writes hold the rest, so wait for them to end
			c.unlockSlowWrites()
		}
		c.deliver(&ev.notices)
	}
}

// evictForOther is the account's Evict hook.
func (c *Cache) evictForOther(n int64) (freed int64, busy bool) {
	var ev evictionState
	freed = c.shrink(n, &ev)
	c.pool.AskAgain() // the budget counts a cache as busy only while it keeps asking
	c.deliverLater(&ev.notices)
	return freed, freed < n && c.pool.Committed() > 0
}

// shrink evicts until it has given n bytes back to the OS, or nothing is left to evict. It
// collects the pages first, so that writes cannot take them again. It stops short of what
// slow writes have kept.
func (c *Cache) shrink(n int64, ev *evictionState) (freed int64) {
	c.shrinking.Lock()
	defer c.shrinking.Unlock()
	for misses, more := 0, !c.isClosed; freed < n && more; {
		trimmable := c.pool.Trimmable()
		if trimmable == 0 {
			c.isShrinkWaiting.Store(c.pool.Committed() > 0)
			break
		}
		var list pages.List
		// Writes can refill a granule that is being evacuated. Asking for more after each
		// such miss makes sure that the loop ends.
		count := c.pagesPerStep(min(n-freed, trimmable)) * (1 + misses/2)
		for c.pool.TakeIdle(&list, count); list.Len() < count && more; c.pool.TakeIdle(&list, count) {
			more = c.makeRoom(ev)
		}
		got := c.release(&list)
		if freed, misses = freed+got, misses+1; got > 0 {
			misses = 0
		}
	}
	return freed
}

// release gives the OS as many bytes as the pages of a list have, or as near as it can.
func (c *Cache) release(list *pages.List) (freed int64) {
	if c.pool.GranuleSize() == pages.CellPageSize {
		return c.pool.Release(list)
	}
	v := c.pool.PlanEvacuation(list)
	for i := range c.shards {
		c.shards[i].evacuate(v)
	}
	return v.Release()
}

// pagesPerStep returns the size of shrink's next step. Where the OS takes back several pages
// at once, each step reads the whole index, and so frees a share of the cache.
func (c *Cache) pagesPerStep(missing int64) int {
	step, granule := min(missing, shrinkStepBytes), int64(c.pool.GranuleSize())
	if granule > pages.CellPageSize {
		step = max(step, c.pool.Committed()/evacuationShare)
	}
	return int((step + granule - 1) / granule * granule / pages.CellPageSize)
}
