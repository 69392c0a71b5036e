package malloc

import (
	"math/bits"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Trim gives all idle memory back to the OS at once, address space included. The
// heap does that for the pages by itself within about a second. Trim stops the
// world for some microseconds if processors hold cached blocks.
func (h *Heap) Trim() { h.trim(0) }

func (h *Heap) trimUnderPressure() {
	h.watcher().Drain(pressedSource{(*source)(h)})
	h.trim(2)
}

//go:norace
func (h *Heap) trim(ticksWithoutCaches int) {
	xunsafe.HideSync()
	defer xunsafe.ShowSync()
	h.sweeping.Lock()
	defer h.sweeping.Unlock()
	if h.closed.Load() {
		return
	}
	h.barCaches()
	h.sweep(true)
	h.unmapEmptySegments()
	h.unbarCaches(ticksWithoutCaches)
}

// noteLeftovers has a new span or large block swept, if its last user left
// committed pages in the part that it may not need.
//
//go:norace
func (h *Heap) noteLeftovers(seg *segment, firstPage, start, end int) {
	if start = xunsafe.AlignUp(start, h.grain); start < end && h.memoryOf(seg).count(start, end) > 0 {
		seg.markUnswept(firstPage)
		h.scheduleTick()
	}
}

// The methods below need h.sweeping.

// A tick that has swept for this long gets help, since one core gives back only
// some GiB a second. Trim never does: it may run because the OS is refusing
// memory, and failing to start a thread ends the process.
var longestSweepAlone = 50 * time.Millisecond

// A sweeper is one pass over the segments, which goroutines can share.
type sweeper struct {
	*Heap
	everything bool
	next       *segment // guarded by Heap.mu
	more       atomic.Bool
}

// sweep gives back everything that is idle, or only what was idle at the last
// sweep too. It reports whether any is left.
//
//go:norace
func (h *Heap) sweep(everything bool) (more bool) {
	more = h.sweepHuge(everything)
	h.mu.Lock()
	s := sweeper{Heap: h, everything: everything, next: h.segments}
	h.mu.Unlock()
	alone := everything || !vmem.IsMapped
	for start := time.Now(); s.sweepNext(); {
		if !alone && time.Since(start) >= longestSweepAlone {
			s.finishTogether()
		}
	}
	return more || s.more.Load()
}

// finishTogether uses a quarter of the processors, and two if there are so many.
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
	s.next = seg.next
	s.mu.Unlock()
	moreInUse := s.sweepPagesInUse(seg, s.everything)
	if moreFree := s.sweepFreePages(seg, s.everything); moreInUse || moreFree {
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
		case w.firstPage() != first: // what was marked is gone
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

// sweepFreePages claims the pages while the OS takes them, so that it need not
// hold h.mu for that long.
//
//go:norace
func (h *Heap) sweepFreePages(seg *segment, everything bool) (more bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if everything {
		seg.aged = seg.idle
	}
	if seg.aged != 0 {
		// Pages that were swept before count too: a huge page can go only as a whole.
		due := seg.free &^ (seg.idle &^ seg.aged)
		h.claimPages(seg, due)
		h.mu.Unlock()
		for left := due; left != 0; {
			first, count := lowestRun(left)
			left &^= runMask(first, count)
			h.memoryOf(seg).release(first*pageSize, (first+count)*pageSize, vmem.Decommit)
		}
		h.mu.Lock()
		seg.free |= due
		h.reindex(seg)
		h.sweepUnits(seg)
	}
	seg.aged = seg.idle
	return seg.idle != 0
}

// unmapEmptySegments needs the caches barred.
//
//go:norace
func (h *Heap) unmapEmptySegments() {
	var empty *segment
	h.mu.Lock()
	for link := &h.segments; *link != nil; {
		if seg := *link; seg.free == runMask(0, segmentPages) {
			h.claimPages(seg, seg.free)
			*link, seg.next, empty = seg.next, empty, seg
		} else {
			link = &seg.next
		}
	}
	h.mu.Unlock()
	for ; empty != nil; empty = empty.next {
		h.unmapSegment(empty)
	}
}
