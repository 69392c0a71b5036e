package malloc

import (
	"math/bits"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Trim gives all idle memory back to the OS at once, address space included. The
// heap does that for the pages by itself within about a second. Trim stops the
// world for some microseconds if other processors hold cached blocks. It cannot take
// the cache of a [Local], and keeps the address space of blocks up to 4 MiB while there is one.
//
//go:norace
func (h *Heap) Trim() {
	if !h.isMade() {
		return
	}
	xunsafe.HideSync()
	defer xunsafe.ShowSync()
	// Waiting for the lock lets a tick finish with the caches that it has taken.
	h.sweeping.Lock()
	h.parkCaches()
	h.discardParked()
	if invariant.Enabled && !h.closed.Load() {
		h.eachShard((*shard).verify)
	}
	h.sweeping.Unlock()
	h.sweepNow(true)
}

// trimUnderPressure is the heap's account.Options.Trim. It leaves the caches alone.
func (h *Heap) trimUnderPressure() {
	h.sampler().Drain((*source)(h))
	xunsafe.HideSync()
	defer xunsafe.ShowSync()
	h.sweepNow(false)
}

// mostIdle is the heap's account.Options.Idle.
func (h *Heap) mostIdle() int64 {
	stats := h.Stats()
	return stats.Committed - stats.Live
}

// sweepNow gives back all that is idle outside the caches. Its time depends on how
// much that is, and not on the size of the heap. While processors have caches, it unmaps
// empty segments only with mayDefer, since their states then wait for a stop of the world.
//
//go:norace
func (h *Heap) sweepNow(mayDefer bool) {
	h.sweeping.Lock()
	defer h.sweeping.Unlock()
	if h.closed.Load() {
		return
	}
	h.sweep(true)
	for (mayDefer || !h.hasCaches()) && h.unmapEmptySegment() { //nolint:revive // the condition does the work
	}
}

// noteIdle tells the timer and the budget that the heap has memory to give back.
//
//go:norace
func (h *Heap) noteIdle() {
	h.scheduleTick()
	h.account.NoteIdle()
}

// noteIdleIn is noteIdle for OS pages of seg.
func (h *Heap) noteIdleIn(seg *segment) {
	h.listUnswept(seg)
	h.noteIdle()
}

// listUnswept pushes seg on h.unswept, unless it is there. The stack needs no lock,
// because it is only ever popped as a whole.
//
//go:norace
func (h *Heap) listUnswept(seg *segment) {
	if seg.isListed.Load() || seg.isListed.Swap(true) {
		return
	}
	for {
		if seg.nextUnswept = h.unswept.Load(); h.unswept.CompareAndSwap(seg.nextUnswept, seg) {
			return
		}
	}
}

// markUnswept has the span or large block that starts at firstPage swept.
//
//go:norace
func (h *Heap) markUnswept(seg *segment, firstPage int) {
	if seg.unswept.Load()&(1<<firstPage) == 0 {
		seg.unswept.Or(1 << firstPage)
	}
	h.noteIdleIn(seg)
}

// noteLeftovers has a new span or large block swept if its last user left committed
// OS pages between two offsets, which the new user may never need.
//
//go:norace
func (h *Heap) noteLeftovers(seg *segment, firstPage, start, end int) {
	if start = xunsafe.AlignUp(start, h.grain); start < end && h.memoryOf(seg).count(start, end) > 0 {
		h.markUnswept(seg, firstPage)
	}
}

// The methods below need h.sweeping.

// A tick that has swept for this long starts more goroutines, since one core gives
// back only a few GiB a second. Trim never does: it may run because the OS is
// refusing memory, and failing to start a thread ends the process.
var longestSweepAlone = 50 * time.Millisecond

// A sweeper is one pass over the listed segments, which goroutines can share.
type sweeper struct {
	*Heap
	everything bool
	next       *segment // guarded by Heap.mu
	more       atomic.Bool
}

// sweep gives back everything that is idle, or only what has been idle since the
// last sweep. It reports whether any is left.
//
//go:norace
func (h *Heap) sweep(everything bool) (more bool) {
	more = h.sweepHuge(everything)
	s := sweeper{Heap: h, everything: everything, next: h.unswept.Swap(nil)}
	alone := everything || !vmem.IsMapped
	for start := time.Now(); s.sweepNext(); {
		if !alone && time.Since(start) >= longestSweepAlone {
			s.finishTogether()
		}
	}
	return more || s.more.Load()
}

// finishTogether uses a quarter of the processors, but at least two if there are two.
func (s *sweeper) finishTogether() {
	processors := runtime.GOMAXPROCS(0)
	var workers sync.WaitGroup
	for range min(max(processors/4, 2), processors) {
		workers.Go(func() {
			for s.sweepNext() {
			}
		})
	}
	workers.Wait()
}

//go:norace
func (s *sweeper) sweepNext() (swept bool) {
	s.mu.Lock()
	seg := s.next
	if seg == nil {
		s.mu.Unlock()
		return false
	}
	s.next, seg.nextUnswept = seg.nextUnswept, nil
	s.mu.Unlock()
	seg.isListed.Store(false) // from here on, whoever makes pages idle lists it again
	moreInUse := s.sweepPagesInUse(seg, s.everything)
	if moreFree := s.sweepFreePages(seg, s.everything); moreInUse || moreFree {
		s.listUnswept(seg)
		s.more.Store(true)
	}
	return true
}

// sweepPagesInUse sweeps spans and the tails of large blocks.
//
//go:norace
func (h *Heap) sweepPagesInUse(seg *segment, everything bool) (more bool) {
	due := seg.unsweptAged
	if everything {
		due = seg.unswept.Load()
	}
	for ; due != 0; due &= due - 1 {
		first := bits.TrailingZeros64(due)
		w, mu, _ := h.lockPage(seg, seg.pageAddr(first))
		seg.unswept.And(^(uint64(1) << first))
		switch {
		case w.firstPage() != first: // the span or block that was marked is gone
		case w.isSmall():
			h.sweepSpan(seg, w)
		default:
			size := seg.spans[first].size
			h.memoryOf(seg).release(first*pageSize+size, (first+pagesFor(size))*pageSize, vmem.Decommit)
		}
		mu.Unlock()
	}
	seg.unsweptAged = seg.unswept.Load()
	return seg.unsweptAged != 0
}

// sweepFreePages gives back free pages. It marks them as in use while the OS takes
// them, so that it need not hold h.mu for that long.
//
//go:norace
func (h *Heap) sweepFreePages(seg *segment, everything bool) (more bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if invariant.Enabled {
		seg.verify()
	}
	if everything {
		seg.aged = seg.idle
	}
	if seg.aged != 0 {
		// Pages that were swept before count too: a huge page can go only as a whole.
		due := seg.free &^ (seg.idle &^ seg.aged)
		written := seg.written
		h.takePages(seg, due)
		h.mu.Unlock()
		if !everything {
			written |= h.memoryOf(seg).writtenPages(due)
		}
		for left := due; left != 0; {
			first, count := lowestRun(left)
			left &^= runMask(first, count)
			h.memoryOf(seg).release(first*pageSize, (first+count)*pageSize, vmem.Decommit)
		}
		h.mu.Lock()
		seg.free |= due
		seg.written |= written & due
		h.reindex(seg)
		h.sweepUnits(seg)
	}
	seg.aged = seg.idle
	return seg.idle != 0
}

// unmapEmptySegment gives back the address space of one segment with no page in use, if
// it can. The segment may still be listed for a sweep, which finds nothing to do in it.
//
//go:norace
func (h *Heap) unmapEmptySegment() bool {
	h.caches.mu.Lock() // so that no cache is made meanwhile
	defer h.caches.mu.Unlock()
	if h.caches.locals.newest != nil {
		return false // nothing can wait for a Local that is about to read a state
	}
	h.mu.Lock()
	seg := h.byFreeRun.find(segmentPages)
	if seg != nil {
		h.takePages(seg, allPages)
		h.segments.remove(seg, heapLink)
		h.grownInto = [3]*segment{}
	}
	h.mu.Unlock()
	if seg != nil {
		seg.unmap()
		seg.unmapStates(h.hasCaches())
	}
	return seg != nil
}
