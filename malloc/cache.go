package malloc

import (
	"sync/atomic"
	"unsafe"

	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

const (
	// cacheBlocks is room for two batches of every class, and a sentinel each.
	cacheBlocks = 6762 + classCount
	cacheSize   = int64(unsafe.Sizeof(cache{}))

	// A heap gets caches only after this many operations within a tick. That
	// keeps a small heap small, and a quiet one from ever stopping the world.
	operationsWorthACache = 64

	// maxProcessors have caches. Any further ones take a lock for each call.
	maxProcessors = 512
)

// A cache holds free small blocks for one processor: a stack, or bin, for each
// class. While it is active, only a goroutine pinned to that processor may use it.
type cache struct {
	next  *cache           // in cacheSet.all
	owner *account.Account // as in a segment

	// The allocation that would use up either count takes the slow path. Both are
	// added to the tally in advance, so the fast path need not count twice.
	until sampler.Countdown
	tally tally

	// These are indexed by the low byte of a page word, so a page that is not in a
	// span finds a bin that is always full. top and full are addresses in blocks:
	// of the newest entry, and of the last there is room for. Below a bin's first
	// entry lies a sentinel, whose addr is 0.
	top, full [256]uintptr
	size      [256]uint32
	blocks    [cacheBlocks]smallBlock
}

const entrySize = unsafe.Sizeof(smallBlock{})

func entryAt(address uintptr) *smallBlock { return (*smallBlock)(xunsafe.Pointer(address)) }

// bin returns the blocks of a class, oldest first, with the room that is left as
// spare capacity.
//
//go:norace
func (c *cache) bin(class int) []smallBlock {
	room := 2 * classes[class].batch
	first := c.full[class] - uintptr(room-1)*entrySize
	return unsafe.Slice(entryAt(first), room)[:room-int((c.full[class]-c.top[class])/entrySize)]
}

// peek returns the newest block of a class, whose addr is 0 if the bin is empty.
//
//go:norace
func (c *cache) peek(class int) smallBlock { return *entryAt(c.top[class]) }

// pop hands out the block that peek gave, for n bytes. The caller counts it.
//
//go:norace
func (c *cache) pop(class int, block smallBlock, n int) {
	c.top[class] -= entrySize
	block.markLive(int(c.size[class]) - n)
}

// addTo adds the cache's figures to sum.
//
//go:norace
func (c *cache) addTo(sum *tally) {
	sum.add(&c.tally)
	sum.live -= int64(c.until.Bytes)
	sum.allocs -= uint64(c.until.Blocks)
}

//go:norace
func (c *cache) setCountdown(next sampler.Countdown) {
	c.tally.live += int64(next.Bytes - c.until.Bytes)
	c.tally.allocs += uint64(next.Blocks - c.until.Blocks)
	c.until = next
}

// cacheSlots has two slots for each processor. To empty a cache, the tick parks
// it: the processor then misses the fast path, and takes the parked cache back
// while pinned, which proves that no earlier pinned section still uses it. Anyone
// else who takes it has to wait for xunsafe.Quiesce.
type cacheSlots struct {
	active, parked [maxProcessors]atomic.Pointer[cache]
}

func (s *cacheSlots) unpark(processor int) *cache {
	if s.parked[processor].Load() == nil {
		return nil
	}
	return s.parked[processor].Swap(nil)
}

// A cacheSet decides whether a heap has caches, and keeps their figures together.
type cacheSet struct {
	uncachedOps atomic.Int32 // since the last tick

	mu      invariant.Mutex[invariant.HeapCaches] // taken last
	all     *cache
	retired tally
	barred  bool // during Trim and after Close
	// ticksBarred keeps caches away for a while after memory ran out. A program
	// that lives at its limit would otherwise stop the world at each refusal.
	ticksBarred int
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

// tendCache gives the caller's processor an active cache if it deserves one, and
// returns the processor's number.
//
//go:norace
func (h *Heap) tendCache() (processor int, hasCache bool) {
	processor = xunsafe.Pin()
	hasCache = h.cacheOf(processor) != nil
	if hasCache || processor >= maxProcessors {
		xunsafe.Unpin(processor)
		return processor, hasCache
	}
	c := h.slots.unpark(processor)
	xunsafe.Unpin(processor)

	if c != nil {
		h.drain(c)
	} else if h.caches.uncachedOps.Add(1)%operationsWorthACache != 0 {
		return processor, false
	}
	return processor, h.activate(&h.slots.active[processor], c)
}

// activate puts an empty cache, or with nil a new one, into slot if it may.
//
//go:norace
func (h *Heap) activate(slot *atomic.Pointer[cache], c *cache) bool {
	set := &h.caches
	set.mu.Lock()
	defer set.mu.Unlock()
	if set.barred || set.ticksBarred > 0 || slot.Load() != nil {
		if c != nil {
			h.retire(c)
		}
		return false
	}
	if c == nil {
		if h.account.Charge(account.GoHeap, cacheSize) != nil {
			return false
		}
		c = h.newCache()
		c.next, set.all = set.all, c
	}
	slot.Store(c)
	h.scheduleTick()
	return true
}

//go:norace
func (h *Heap) newCache() *cache {
	c := &cache{owner: h.account}
	c.setCountdown(sampler.NewCountdown(h.watcher().Settings()))
	sentinel := 0
	for class := 1; class < classCount; class++ {
		last := sentinel + 2*classes[class].batch
		c.top[class] = uintptr(unsafe.Pointer(&c.blocks[sentinel]))
		c.full[class] = uintptr(unsafe.Pointer(&c.blocks[last]))
		c.size[class] = uint32(classes[class].size)
		sentinel = last + 1
	}
	return c
}

// retire forgets an empty cache. The caller holds h.caches.mu.
//
//go:norace
func (h *Heap) retire(c *cache) {
	link := &h.caches.all
	for *link != c {
		link = &(*link).next
	}
	*link = c.next
	c.addTo(&h.caches.retired)
	h.account.Refund(account.GoHeap, cacheSize)
}

// drain empties a cache that no one else can reach.
//
//go:norace
func (h *Heap) drain(c *cache) {
	for class := 1; class < classCount; class++ {
		bin := c.bin(class)
		h.putBlocks(bin)
		c.top[class] -= uintptr(len(bin)) * entrySize
	}
}

// stash moves free blocks into the caller's cache, so that the first is handed
// out first. What does not fit goes back to its span.
//
//go:norace
func (h *Heap) stash(class int, blocks []smallBlock) {
	processor := xunsafe.Pin()
	if c := h.cacheOf(processor); c != nil {
		bin := c.bin(class)
		n := min(len(blocks), cap(bin)-len(bin))
		room := bin[len(bin):][:n]
		for i := range room {
			room[i] = blocks[n-1-i]
		}
		c.top[class] += uintptr(n) * entrySize
		blocks = blocks[n:]
	}
	xunsafe.Unpin(processor)
	h.putBlocks(blocks)
}

// makeRoom returns the older half of the caller's bin to the spans, if it is full.
//
//go:norace
func (h *Heap) makeRoom(class int) {
	var batch [maxBatch]smallBlock
	n := 0
	processor := xunsafe.Pin()
	if c := h.cacheOf(processor); c != nil && c.top[class] == c.full[class] {
		n = classes[class].batch
		older, newer := c.bin(class)[:n], c.bin(class)[n:][:n]
		for i := range older {
			batch[i], older[i] = older[i], newer[i]
			newer[i].addr = 0 // a bin that only takes blocks in does not prefetch them
		}
		c.top[class] -= uintptr(n) * entrySize
	}
	xunsafe.Unpin(processor)
	h.putBlocks(batch[:n])
}

// parkCaches asks each processor to empty its cache, and reports whether any has
// one. The caller holds h.sweeping.
//
//go:norace
func (h *Heap) parkCaches() (parked bool) {
	for i := range maxProcessors {
		if h.slots.parked[i].Load() != nil {
			parked = true
		} else if h.slots.active[i].Load() != nil {
			h.slots.parked[i].Store(h.slots.active[i].Swap(nil))
			parked = true
		}
	}
	return parked
}

// takeParked adds the parked caches to taken. They may be in use until
// xunsafe.Quiesce has run.
//
//go:norace
func (h *Heap) takeParked(taken []*cache) []*cache {
	for i := range maxProcessors {
		if c := h.slots.unpark(i); c != nil {
			taken = append(taken, c)
		}
	}
	return taken
}

//go:norace
func (h *Heap) discardCaches(caches []*cache) {
	for _, c := range caches {
		h.drain(c)
		h.caches.mu.Lock()
		h.retire(c)
		h.caches.mu.Unlock()
	}
}

// barCaches empties every cache and allows no new one until unbarCaches. Then no
// one reads states without a lock. The caller holds h.sweeping.
//
//go:norace
func (h *Heap) barCaches() {
	h.caches.mu.Lock()
	h.caches.barred = true
	none := h.caches.all == nil
	h.caches.mu.Unlock()
	if none {
		return // as at every refusal after the first
	}

	taken := h.takeParked(nil)
	h.parkCaches()
	if taken = h.takeParked(taken); len(taken) > 0 {
		xunsafe.Quiesce()
		h.discardCaches(taken)
	}
}

//go:norace
func (h *Heap) unbarCaches(afterTicks int) {
	h.caches.mu.Lock()
	h.caches.barred = false
	h.caches.ticksBarred = max(h.caches.ticksBarred, afterTicks)
	h.caches.mu.Unlock()
	if afterTicks > 0 {
		h.scheduleTick()
	}
}

// tickCaches reports whether the caches need another tick.
//
//go:norace
func (h *Heap) tickCaches() bool {
	h.caches.uncachedOps.Store(0)
	h.caches.mu.Lock()
	h.caches.ticksBarred = max(h.caches.ticksBarred-1, 0)
	barred := h.caches.ticksBarred > 0
	h.caches.mu.Unlock()
	return h.parkCaches() || barred
}
