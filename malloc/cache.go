package malloc

import (
	"runtime"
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

	// The bins of all a heap's caches together have room for leastAllowance bytes,
	// plus 1/allowanceShare of what the heap has committed.
	leastAllowance = 8 << 20
	allowanceShare = 16
)

// A cache holds free small blocks for one processor or one Local: a stack, or bin, for
// each class. While a processor's is active, only a goroutine pinned there may use it.
type cache struct {
	next  *cache           // in cacheSet.all
	owner *account.Account // compared with a segment's, to recognise another heap's block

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

	version  atomic.Uint32  // odd during setCountdown
	granted  int64          // bytes that the bins have room for
	parkedAt xunsafe.Moment // pinned sections from before this may be using a parked cache
}

const entrySize = unsafe.Sizeof(smallBlock{})

func entryAt(address uintptr) *smallBlock { return (*smallBlock)(xunsafe.Pointer(address)) }

//go:norace
func (h *Heap) initCache(c *cache) {
	c.owner = h.account
	c.setCountdown(sampler.NewCountdown(h.sampler().Settings()))
	for class := 1; class < classCount; class++ {
		c.top[class], c.full[class] = c.sentinel(class), c.sentinel(class)
		c.size[class] = uint32(classes[class].size)
	}
}

//go:norace
func (c *cache) sentinel(class int) uintptr {
	return uintptr(unsafe.Pointer(&c.blocks[classes[class].sentinel]))
}

// bin returns the blocks of a class, oldest first. Its capacity is the bin's room.
//
//go:norace
func (c *cache) bin(class int) []smallBlock {
	bottom := c.sentinel(class)
	return c.blocks[classes[class].sentinel+1:][: (c.top[class]-bottom)/entrySize : (c.full[class]-bottom)/entrySize]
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

// put adds a block that was just freed to a bin that has room. It reports whether the
// block is worth a prefetch: if the bin has handed out another from the same entry, it
// will soon hand out this one, which may be cold. The next owner's first write would
// then miss, and its next compare-and-swap would wait for that write.
//
//go:norace
func (c *cache) put(class uint8, block smallBlock) (mayBeCold bool) {
	c.top[class] += entrySize
	entry := entryAt(c.top[class])
	replaced := entry.addr
	*entry = block
	return replaced != block.addr && replaced != 0
}

// addTo adds the cache's figures to sum. They may lag, but a new countdown, which
// changes them by up to 2^31 in two steps, is seen whole or not at all.
//
//go:norace // on purpose: Stats races with the processor, which cannot afford atomics
func (c *cache) addTo(sum *tally) {
	for ; ; runtime.Gosched() {
		version := c.version.Load()
		live, allocs := c.tally.live-int64(c.until.Bytes), c.tally.allocs-uint64(c.until.Blocks)
		if version%2 == 0 && c.version.CompareAndSwap(version, version) { // a load would not keep the reads above it
			sum.live += live
			sum.allocs += allocs
			sum.frees += c.tally.frees
			return
		}
	}
}

//go:norace
func (c *cache) setCountdown(next sampler.Countdown) {
	c.version.Add(1)
	c.tally.live += int64(next.Bytes - c.until.Bytes)
	c.tally.allocs += uint64(next.Blocks - c.until.Blocks)
	c.until = next
	c.version.Add(1)
}

// nextWidening returns how much room would double a bin, within what its class may have.
//
//go:norace
func (c *cache) nextWidening(class int) (blocks int, bytes int64) {
	room := cap(c.bin(class))
	blocks = min(max(room, 1), 2*classes[class].batch-room)
	return blocks, int64(blocks * classes[class].size)
}

//go:norace
func (c *cache) addRoom(class, blocks int, bytes int64) {
	c.granted += bytes
	c.full[class] += uintptr(blocks) * entrySize
}

// push adds free blocks to a bin, so that the first is handed out first. It returns
// those that did not fit.
//
//go:norace
func (c *cache) push(class int, blocks []smallBlock) (rest []smallBlock) {
	bin := c.bin(class)
	n := min(len(blocks), cap(bin)-len(bin))
	room := bin[len(bin):][:n]
	for i := range room {
		room[i] = blocks[n-1-i]
	}
	c.top[class] += uintptr(n) * entrySize
	return blocks[n:]
}

// takeOlderHalf moves half of a bin's blocks, rounded up, into batch and returns them.
//
//go:norace
func (c *cache) takeOlderHalf(class int, batch *[maxBatch]smallBlock) []smallBlock {
	bin := c.bin(class)
	n := (len(bin) + 1) / 2
	for i := range n {
		batch[i] = bin[i]
	}
	c.dropOldest(class, n)
	return batch[:n]
}

// dropOldest removes the first n blocks of a bin.
//
//go:norace
func (c *cache) dropOldest(class, n int) {
	bin := c.bin(class)
	for i, block := range bin[n:] { //nolint:staticcheck // the race detector would see copy
		bin[i] = block
	}
	for i := len(bin) - n; i < len(bin); i++ {
		bin[i].addr = 0 // so that a bin that only receives frees does not prefetch; see put
	}
	c.top[class] -= uintptr(n) * entrySize
}

// emptyBins returns all blocks of a cache to their spans, and takes away the bins' room.
//
//go:norace
func (h *Heap) emptyBins(c *cache) {
	if invariant.Enabled {
		c.verify()
	}
	for class := 1; class < classCount; class++ {
		h.putBlocks(c.bin(class))
		c.top[class], c.full[class] = c.sentinel(class), c.sentinel(class)
	}
	c.granted = 0
}

// The methods below are for the caches of processors.

// widen doubles the room of a bin, if its class and the heap's allowance permit.
// The caller is pinned.
//
//go:norace
func (h *Heap) widen(c *cache, class int) bool {
	blocks, bytes := c.nextWidening(class)
	if blocks == 0 {
		return false
	}
	allowance := leastAllowance + h.account.Committed()/allowanceShare
	// The share alone is no cap: those that came first got theirs while it was larger.
	if (c.granted+bytes)*h.caches.count.Load() > allowance || h.caches.granted.Load()+bytes > allowance {
		return false
	}
	if h.caches.granted.Add(bytes) > allowance {
		h.caches.granted.Add(-bytes)
		return false
	}
	c.addRoom(class, blocks, bytes)
	return true
}

// refill fills half of the caller's empty bin, and reports whether it got any block.
//
//go:norace
func (h *Heap) refill(class int) bool {
	room := 0
	processor := xunsafe.Pin()
	if c := h.cacheOf(processor); c != nil {
		h.widen(c, class)
		room = cap(c.bin(class))
	}
	xunsafe.Unpin(processor)
	if room == 0 {
		return false
	}
	var batch [maxBatch]smallBlock
	got, _ := h.takeBlocks(h.shardFor(processor, class), class, batch[:(room+1)/2]) // the caller's own attempt reports a failure
	h.putInCache(class, batch[:got])
	return got > 0
}

// putInCache moves free blocks into the caller's cache. What does not fit goes back to its span.
//
//go:norace
func (h *Heap) putInCache(class int, blocks []smallBlock) {
	processor := xunsafe.Pin()
	if c := h.cacheOf(processor); c != nil {
		blocks = c.push(class, blocks)
	}
	xunsafe.Unpin(processor)
	h.putBlocks(blocks)
}

// makeRoom widens the caller's bin if it is full, or else returns the older half of
// it to the spans.
//
//go:norace
func (h *Heap) makeRoom(class int) {
	var batch [maxBatch]smallBlock
	var older []smallBlock
	processor := xunsafe.Pin()
	if c := h.cacheOf(processor); c != nil && c.top[class] == c.full[class] && !h.widen(c, class) {
		older = c.takeOlderHalf(class, &batch)
	}
	xunsafe.Unpin(processor)
	h.putBlocks(older)
}

// drain empties a cache that no one else can reach, and returns its room to the allowance.
//
//go:norace
func (h *Heap) drain(c *cache) {
	granted := c.granted
	h.emptyBins(c)
	invariant.NotNegative(h.caches.granted.Add(-granted), "the room of a heap's caches")
}
