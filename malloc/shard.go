package malloc

import (
	"math/bits"

	"github.com/memyard/memyard/internal/sys/invariant"
)

const (
	maxShards    = 64 // one bit each of a uint64
	sharedShards = 8  // hold the spans of blocks above leastShared
)

// A shard owns spans. Its lock comes before Heap.mu, and no two are held at once.
type shard struct {
	mu      invariant.Mutex[invariant.HeapShard]
	index   int
	tally   tally               // of blocks that did not pass through a cache
	partial [classCount]uintptr // lists of the spans that have free blocks
	free    [classCount]int     // blocks in those spans
}

// shardFor returns the shard from which a processor takes blocks of a class.
//
//go:norace
func (h *Heap) shardFor(processor, class int) *shard {
	index := processor % maxShards
	if classes[class].size > leastShared {
		index %= sharedShards
	}
	if h.shards[index].Load() == nil {
		h.shards[index].CompareAndSwap(nil, &shard{index: index})
	}
	return h.shards[index].Load()
}

// eachShard calls visit under the lock of each shard in turn.
//
//go:norace
func (h *Heap) eachShard(visit func(*shard)) {
	for i := range h.shards {
		if sh := h.shards[i].Load(); sh != nil {
			sh.mu.Lock()
			visit(sh)
			sh.mu.Unlock()
		}
	}
}

// takeBlocks fills as much of out as is cheap, and at least one entry unless it
// fails. It borrows from another shard only what that one has plenty of, so that
// processors mostly keep to their own spans.
//
//go:norace
func (h *Heap) takeBlocks(own *shard, class int, out []smallBlock) (int, error) {
	own.mu.Lock()
	if own.partial[class] == 0 && h.surplus[class].Load() != 0 {
		own.mu.Unlock()
		if n := h.borrowBlocks(h.surplus[class].Load(), class, out); n > 0 {
			return n, nil
		}
		own.mu.Lock()
	}
	var n int
	var err error
	if own.partial[class] == 0 {
		err = h.newSpan(own, class)
	}
	if err == nil {
		n, err = h.takeFromSpans(own, class, out)
	}
	own.mu.Unlock()
	if n == 0 {
		n = h.borrowBlocks(runMask(0, maxShards), class, out)
	}
	if n == 0 {
		return 0, err
	}
	return n, nil
}

//go:norace
func (h *Heap) borrowBlocks(shards uint64, class int, out []smallBlock) (n int) {
	for ; shards != 0 && n == 0; shards &= shards - 1 {
		if sh := h.shards[bits.TrailingZeros64(shards)].Load(); sh != nil {
			sh.mu.Lock()
			n, _ = h.takeFromSpans(sh, class, out) // the caller reports its own failure
			sh.mu.Unlock()
		}
	}
	return n
}

// putBlocks returns free blocks to their spans, in whatever shards those are.
//
//go:norace
func (h *Heap) putBlocks(blocks []smallBlock) {
	var locked *shard
	for len(blocks) > 0 {
		// The word cannot change while its span has blocks out.
		seg := segmentOf(blocks[0].addr)
		w := seg.pageAt(blocks[0].addr)
		if h.closed.Load() { // seg may be another heap's by now
			break
		}
		if locked == nil || locked.index != w.shard() {
			if locked != nil {
				locked.mu.Unlock()
			}
			locked = h.shards[w.shard()].Load()
			if locked.mu.Lock(); h.closed.Load() {
				break
			}
		}
		blocks = blocks[h.putInSpan(locked, seg, w, blocks):]
	}
	if locked != nil {
		locked.mu.Unlock()
	}
}

// The methods below need the shard's lock.

//go:norace
func spanAt(start uintptr) *span { return &segmentOf(start).spans[start>>pageShift%segmentPages] }

//go:norace
func (sh *shard) listSpan(class int, start uintptr) {
	head := sh.partial[class]
	sp := spanAt(start)
	sp.next, sp.prev = head, 0
	if head != 0 {
		spanAt(head).prev = start
	}
	sh.partial[class] = start
}

//go:norace
func (sh *shard) unlistSpan(class int, sp *span) {
	if sp.next != 0 {
		spanAt(sp.next).prev = sp.prev
	}
	if sp.prev != 0 {
		spanAt(sp.prev).next = sp.next
	} else {
		sh.partial[class] = sp.next
	}
}

// countFree adds to the free blocks of sh, and tells other shards whether it has
// several spans' worth to lend. If they borrowed sooner, two processors would often
// write to the states of one span.
//
//go:norace
func (h *Heap) countFree(sh *shard, class, change int) {
	const spansKept = 8
	sh.free[class] += change
	invariant.NotNegative(sh.free[class], "the free blocks of a shard")
	bit := uint64(1) << sh.index
	has, published := sh.free[class] > spansKept*classes[class].blocks, h.surplus[class].Load()&bit != 0
	if has && !published {
		h.surplus[class].Or(bit)
	} else if published && !has {
		h.surplus[class].And(^bit)
	}
}
