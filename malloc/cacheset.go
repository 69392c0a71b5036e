package malloc

import (
	"sync/atomic"

	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// This file is the life of a processor's cache: it is made, is active and parked in turn, and
// is retired.

const (
	// A heap gets caches only after this many operations within a tick. That
	// keeps a small heap small, and a quiet one from ever stopping the world.
	operationsWorthACache = 64

	// The first maxProcessors processors have caches. Any others take a lock for each call.
	maxProcessors = 512

	// After a spent budget has taken a heap's caches, it gets none for this many ticks.
	// A program that lives at its limit would otherwise stop the world at each refusal.
	ticksWithoutCaches = 2
)

// cacheSlots has two slots for each processor, of which at most one holds a cache.
// The fast paths see only the active one. Slots are filled under cacheSet.mu.
type cacheSlots struct {
	active, parked [maxProcessors]atomic.Pointer[cache]
}

// unpark takes a processor's parked cache, or returns nil. Unless the caller is
// pinned to that processor, the cache may be in use until its parkedAt is quiet.
func (s *cacheSlots) unpark(processor int) *cache {
	if processor >= maxProcessors || s.parked[processor].Load() == nil {
		return nil
	}
	return s.parked[processor].Swap(nil)
}

// unparkOwn takes the parked cache of the caller's processor. Being pinned there
// proves that no earlier pinned section is still using it.
func (s *cacheSlots) unparkOwn() *cache {
	processor := xunsafe.Pin()
	c := s.unpark(processor)
	xunsafe.Unpin(processor)
	return c
}

// A cacheSet decides whether a heap has caches, and keeps their figures together.
type cacheSet struct {
	disabled    bool         // by Options.NoCaches
	uncachedOps atomic.Int32 // since the last tick
	count       atomic.Int64 // of all
	granted     atomic.Int64 // the sum over all

	mu          invariant.Mutex[invariant.HeapCaches]
	all         *cache // active, parked, or being emptied
	locals      localSet
	retired     tally
	ticksBarred int // no cache becomes active until this is 0
}

// cacheOf returns the active cache of a processor to which the caller is pinned.
//
//go:norace
func (h *Heap) cacheOf(processor int) *cache {
	if uint(processor) < maxProcessors {
		return h.slots.active[processor].Load()
	}
	return nil
}

// ensureCache gives the caller's processor an active cache, if it has a parked one or
// the heap is busy enough for a new one. It reports whether the processor has one.
//
//go:norace
func (h *Heap) ensureCache() bool {
	processor := xunsafe.Pin()
	hasCache := h.cacheOf(processor) != nil
	if hasCache || processor >= maxProcessors || h.caches.disabled {
		xunsafe.Unpin(processor)
		return hasCache
	}
	c := h.slots.unpark(processor)
	xunsafe.Unpin(processor)

	if c != nil {
		h.drain(c)
	} else if h.caches.uncachedOps.Add(1)%operationsWorthACache != 0 {
		return false
	}
	return h.activate(processor, c)
}

// activate gives a processor the empty cache c, or with nil a new one, if it may.
//
//go:norace
func (h *Heap) activate(processor int, c *cache) bool {
	set := &h.caches
	set.mu.Lock()
	defer set.mu.Unlock()
	if h.closed.Load() || set.ticksBarred > 0 || h.slots.active[processor].Load() != nil || h.slots.parked[processor].Load() != nil {
		h.retire(c)
		return false
	}
	if c == nil {
		if h.account.Charge(account.GoHeap, cacheSize) != nil {
			return false
		}
		c = new(cache)
		h.initCache(c)
		c.next, set.all = set.all, c
		set.count.Add(1)
	}
	h.slots.active[processor].Store(c)
	h.noteIdle()
	return true
}

// retire forgets a cache, unless it is nil or Close has done so. The caller holds
// h.caches.mu.
//
//go:norace
func (h *Heap) retire(c *cache) {
	for link := &h.caches.all; c != nil && *link != nil; link = &(*link).next {
		if *link == c {
			*link = c.next
			c.addTo(&h.caches.retired)
			invariant.NotNegative(h.caches.count.Add(-1), "the caches of a heap")
			h.account.Refund(account.GoHeap, cacheSize)
			return
		}
	}
}

// hasCaches reports whether a pinned section may be reading the heap's states. One
// does so only if it has found a cache.
func (h *Heap) hasCaches() bool { return h.caches.count.Load() > 0 }

// parkCaches takes every cache out of the fast paths' sight.
//
//go:norace
func (h *Heap) parkCaches() {
	if !h.hasCaches() {
		return
	}
	h.caches.mu.Lock()
	defer h.caches.mu.Unlock()
	for i := range maxProcessors {
		if h.slots.active[i].Load() != nil {
			c := h.slots.active[i].Swap(nil)
			c.parkedAt = xunsafe.Now()
			h.slots.parked[i].Store(c)
		}
	}
}

// discardParked empties and retires the parked caches. It stops the world if another
// processor's cache was parked after the last stop.
//
//go:norace
func (h *Heap) discardParked() {
	h.discard(h.slots.unparkOwn())
	for i := 0; i < maxProcessors && h.hasCaches(); i++ {
		if c := h.slots.unpark(i); c != nil {
			c.parkedAt.Quiesce()
			h.discard(c)
		}
	}
}

// discard empties and retires a cache that no one else can reach, unless it is nil.
//
//go:norace
func (h *Heap) discard(c *cache) {
	if c == nil {
		return
	}
	h.drain(c)
	h.caches.mu.Lock()
	h.retire(c)
	h.caches.mu.Unlock()
}

// flushCaches is the heap's account.Options.Flush. The budget stops the world once
// for all heaps before it calls finish, which then need not.
//
//go:norace
func (h *Heap) flushCaches() (finish func()) {
	xunsafe.HideSync()
	defer xunsafe.ShowSync()
	if !h.hasCaches() {
		return nil
	}
	h.caches.mu.Lock()
	h.caches.ticksBarred = ticksWithoutCaches
	h.caches.mu.Unlock()
	h.scheduleTick()
	h.parkCaches()
	if h.discard(h.slots.unparkOwn()); !h.hasCaches() {
		h.sweepNow(false)
		return nil
	}
	return func() {
		xunsafe.HideSync()
		defer xunsafe.ShowSync()
		h.discardParked()
	}
}

// dropCaches forgets the caches of a closed heap, without waiting for a free that
// may be using one. It reports whether there can be such a free.
//
//go:norace
func (h *Heap) dropCaches() (mayBeInUse bool) {
	h.parkCaches()
	own := h.slots.unparkOwn()
	h.caches.mu.Lock()
	defer h.caches.mu.Unlock()
	for h.caches.locals.newest != nil {
		h.caches.locals.newest.retire()
	}
	h.retire(own)
	mayBeInUse = h.hasCaches()
	for i := 0; i < maxProcessors && mayBeInUse; i++ {
		h.slots.active[i].Store(nil)
		h.slots.parked[i].Store(nil)
	}
	for h.caches.all != nil {
		h.retire(h.caches.all)
	}
	return mayBeInUse
}

// tickCaches parks the caches, and reports whether they need another tick.
//
//go:norace
func (h *Heap) tickCaches() bool {
	h.caches.uncachedOps.Store(0)
	h.caches.mu.Lock()
	h.caches.ticksBarred = max(h.caches.ticksBarred-1, 0)
	barred := h.caches.ticksBarred > 0
	h.caches.mu.Unlock()
	h.parkCaches()
	return h.hasCaches() || barred
}
