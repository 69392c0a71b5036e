package malloc

import (
	"fmt"
	"runtime"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Close releases all of the heap's memory, live blocks too; touching one
// afterwards may fault. Later calls that allocate or free fail with
// [memyard.ErrClosed], and a free that overlaps Close succeeds or fails with that.
// Close may be repeated. The [Default] heap refuses it.
//
//go:norace
func (h *Heap) Close() error {
	if !h.isMade() {
		return nil
	}
	if h.isDefault {
		return fmt.Errorf("malloc: %w: the default heap is shared and cannot be closed", memyard.ErrInvalidArgument)
	}
	xunsafe.HideSync()
	h.closing.Store(true)
	xunsafe.ShowSync()
	h.sampler().Close()
	h.releaseAll()
	h.account.Close()
	return nil
}

func (h *Heap) isClosing() bool {
	xunsafe.HideSync()
	closing := h.closing.Load()
	xunsafe.ShowSync()
	return closing
}

func (h *Heap) isClosed() bool {
	xunsafe.HideSync()
	closed := h.closed.Load()
	xunsafe.ShowSync()
	return closed
}

// releaseAll has to allow for frees that are under way. One that takes a lock checks
// closed under it, so it is enough to pass through each lock. One that is pinned
// touches no mapping but the states, which outlast it.
//
//go:norace
func (h *Heap) releaseAll() {
	xunsafe.HideSync()
	defer xunsafe.ShowSync()
	h.sweeping.Lock()
	defer h.sweeping.Unlock()
	if h.closed.Swap(true) {
		return
	}
	statesMayBeRead := h.dropCaches()
	h.eachShard(func(sh *shard) {
		if invariant.Enabled {
			sh.verify()
		}
	})

	h.mu.Lock()
	segments, liveHuge, idleHuge := *h.segments, h.liveHuge, h.idleHuge
	*h.segments, h.liveHuge, h.idleHuge = segmentList{}, segmentList{}, segmentList{}
	h.byFreeRun, h.byIdleRun, h.grownInto = runIndex{}, runIndex{}, [3]*segment{}
	h.mu.Unlock()
	h.unswept.Store(nil)
	for seg := segments.head; seg != nil; seg = seg.links[heapLink].next {
		seg.unmap()
		seg.unmapStates(statesMayBeRead)
	}
	unmapHuge(liveHuge)
	unmapHuge(idleHuge)
	for h.unmapping.Load() > 0 { // their refunds must come before the account closes
		runtime.Gosched()
	}
}

// unmapEmpty runs when a heap was collected without Close. Segments with blocks stay
// for good, since a block does not keep its heap alive. There is no idle memory
// elsewhere: the timer would have kept the heap alive for that.
//
//go:norace
func unmapEmpty(segments *segmentList) {
	xunsafe.HideSync()
	defer xunsafe.ShowSync()
	for seg := segments.head; seg != nil; seg = seg.links[heapLink].next {
		if seg.free == allPages {
			seg.unmap()
			seg.unmapStates(false)
		}
	}
}
