package malloc

import (
	"runtime"
	"sync/atomic"

	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

const (
	// The bins of a Local have room for mostLocalBytes, or 1/localBudgetShare of the budget.
	mostLocalBytes   = 1 << 20
	localBudgetShare = 32

	// The caches of all a heap's Locals, and what full bins could keep committed, come to at
	// most 1/localsBudgetShare of the budget. Many idle Locals could otherwise spend it.
	localsBudgetShare = 8

	// No tick empties a Local's bins. It does so itself after this many denials of room,
	// so that the room goes to the classes that are in use now.
	denialsBeforeEmptying = 4096
)

// A localCache is the cache of a Local. The heap lists it, but does not refer to the
// Local, so that a dropped one can be collected.
type localCache struct {
	cache
	heap        *Heap
	shard       int // from which it refills
	mostGranted int64
	mayKeep     int64 // the most that the bins could keep committed; see mostKeptBy

	// Guarded by cacheSet.mu.
	older, newer *localCache
	isListed     bool
}

// A localSet is the caches of a heap's Locals.
type localSet struct {
	held atomic.Int64 // the size of the caches, and the sum of their mayKeep

	// Guarded by cacheSet.mu.
	newest  *localCache
	inShard [maxShards]int32
}

// holdForLocal counts n more bytes as held by the heap's Locals, if their share permits.
//
//go:norace
func (h *Heap) holdForLocal(n int64) bool {
	for held, most := &h.caches.locals.held, h.account.LowestLimit()/localsBudgetShare; ; {
		if now := held.Load(); now+n > most {
			return false
		} else if held.CompareAndSwap(now, now+n) {
			return true
		}
	}
}

//go:norace
func (h *Heap) releaseForLocal(n int64) {
	invariant.NotNegative(h.caches.locals.held.Add(-n), "the bytes that a heap's Locals hold")
}

// quietestShard spreads Locals over the shards, so that two seldom write to the states
// of one span. It starts from the end that processors use last.
//
//go:norace
func (s *localSet) quietestShard() int {
	best := maxShards - 1
	for i := best; i >= 0; i-- {
		if s.inShard[i] < s.inShard[best] {
			best = i
		}
	}
	return best
}

// ensureCache gives the Local a cache if it is busy enough, and reports whether it has one.
func (l *Local) ensureCache() bool {
	if l.cache != nil {
		return true
	}
	if l.calls++; l.calls%operationsWorthACache != 0 {
		return false
	}
	if l.cache = l.heap.newLocalCache(); l.cache != nil {
		l.cached, l.cleanup = l, runtime.AddCleanup(l, (*localCache).release, l.cache)
	}
	return l.cache != nil
}

func (l *Local) dropCache() {
	if l.cache != nil {
		l.cleanup.Stop()
		l.cache.release()
		l.cache, l.cached, l.calls = nil, nil, 0
	}
}

// newLocalCache returns nil if the budget has no room for one.
//
//go:norace
func (h *Heap) newLocalCache() *localCache {
	xunsafe.HideSync()
	defer xunsafe.ShowSync()
	if !h.holdForLocal(cacheSize) {
		return nil
	}
	if h.account.Charge(account.GoHeap, cacheSize) != nil {
		h.releaseForLocal(cacheSize)
		return nil
	}
	c := &localCache{heap: h, mostGranted: min(mostLocalBytes, h.account.LowestLimit()/localBudgetShare), isListed: true}
	h.initCache(&c.cache)
	h.caches.mu.Lock()
	defer h.caches.mu.Unlock()
	set := &h.caches.locals
	c.shard = set.quietestShard()
	set.inShard[c.shard]++
	if c.older, set.newest = set.newest, c; c.older != nil {
		c.older.newer = c
	}
	return c
}

// release ends a cache that its Local no longer uses.
//
//go:norace
func (c *localCache) release() {
	xunsafe.HideSync()
	defer xunsafe.ShowSync()
	c.heap.caches.mu.Lock()
	defer c.heap.caches.mu.Unlock()
	c.retire()
}

// retire empties and forgets the cache, unless the heap's Close has done so. After that
// the bins have no room, so the Local's fast paths fail. The caller holds cacheSet.mu.
//
//go:norace
func (c *localCache) retire() {
	if !c.isListed {
		return
	}
	h, set := c.heap, &c.heap.caches.locals
	h.releaseForLocal(cacheSize + c.mayKeep)
	h.emptyBins(&c.cache)
	if c.older != nil {
		c.older.newer = c.newer
	}
	if c.newer != nil {
		c.newer.older = c.older
	} else {
		set.newest = c.older
	}
	c.older, c.newer, c.isListed = nil, nil, false
	set.inShard[c.shard]--
	invariant.NotNegative(set.inShard[c.shard], "the Locals of a shard")
	c.addTo(&h.caches.retired)
	h.account.Refund(account.GoHeap, cacheSize)
	h.account.NoteIdle() // empty segments may have waited for this
}

// mostKeptBy returns what one cached block keeps committed if all its neighbours are free:
// the OS pages that it lies on, the states of its span and the header of its segment.
//
//go:norace
func (h *Heap) mostKeptBy(class int) int64 {
	c := &classes[class]
	pages := xunsafe.AlignUp(c.size, h.grain)
	if h.grain%c.size != 0 && c.size%h.grain != 0 {
		pages += h.grain // it may straddle one more
	}
	return segmentHeaderSize + int64(pages+xunsafe.AlignUp(c.units*unitStateSize, vmem.PageSize()))
}

// widen doubles the room of a bin, if its class and the limits on Locals permit.
//
//go:norace
func (l *Local) widen(class int) bool {
	c := l.cache
	blocks, bytes := c.nextWidening(class)
	kept := int64(blocks) * l.heap.mostKeptBy(class)
	if blocks > 0 && (c.granted+bytes > c.mostGranted || !l.heap.holdForLocal(kept)) {
		if l.denials++; l.denials < denialsBeforeEmptying {
			return false
		}
		l.heap.releaseForLocal(c.mayKeep)
		l.denials, c.mayKeep = 0, 0
		l.heap.emptyBins(&c.cache)
		return l.widen(class)
	}
	c.addRoom(class, blocks, bytes)
	c.mayKeep += kept
	return blocks > 0
}

// takeBlock counts down by a small block, and takes it from the cache after a refill.
// It gives no block if one is due for the sampler, or if the cache cannot help.
//
//go:norace
func (l *Local) takeBlock(n int) (due sampler.Due, block smallBlock) {
	c, h, class := l.cache, l.heap, classOf(n)
	next := c.until
	due = next.Pass(h.sampler().Settings(), n)
	xunsafe.HideSync()
	defer xunsafe.ShowSync()
	if c.setCountdown(next); due.Sample || due.Check {
		return due, smallBlock{}
	}
	if c.peek(class).addr == 0 {
		if l.widen(class); cap(c.bin(class)) > 0 {
			var batch [maxBatch]smallBlock
			got, _ := h.takeBlocks(h.shardFor(c.shard, class), class, batch[:(cap(c.bin(class))+1)/2]) // the caller's own attempt reports a failure
			c.push(class, batch[:got])
		}
	}
	if block = c.peek(class); block.addr != 0 {
		c.pop(class, block, n)
		c.tally.countAlloc(n)
	}
	return due, block
}

// makeRoomFor reports whether the bin for addr was full, and now has room.
//
//go:norace
func (l *Local) makeRoomFor(addr uintptr) bool {
	xunsafe.HideSync()
	defer xunsafe.ShowSync()
	c, seg := l.cache, segmentOf(addr)
	if !l.heap.mayStartBlock(seg, addr) {
		return false
	}
	w := seg.pageAt(addr)
	if !w.isSmall() || c.top[w.class()] != c.full[w.class()] {
		return false
	}
	if l.widen(w.class()) {
		return true
	}
	// A Local is not pinned, so the blocks can go to their spans without a copy. It keeps
	// few, since those have to move.
	bin := c.bin(w.class())
	older := bin[:len(bin)-len(bin)/4]
	l.heap.putBlocks(older)
	c.dropOldest(w.class(), len(older))
	return len(older) > 0
}
