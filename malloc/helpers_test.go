package malloc

import (
	"math/bits"
	"testing"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// sizesOfEachKind has small blocks with one and with several pages to a span, a
// large one and a huge one.
var sizesOfEachKind = []int{1, 48, 1000, 20_000, 100_000, segmentSize + 1}

func newTestHeap(t testing.TB, o Options) *Heap {
	h := NewHeap(o)
	t.Cleanup(func() {
		if err := h.Close(); err != nil {
			t.Error(err)
		}
		if s := h.Stats(); s.Live != 0 || s.Committed != 0 || s.Reserved != 0 {
			t.Errorf("after Close: %+v", s)
		}
	})
	return h
}

// scaled returns how much work a test does: n, or a tenth of it with -short.
func scaled(n int) int {
	if testing.Short() {
		return n / 10
	}
	return n
}

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("this is about scale or RSS")
	}
}

// warm gives the calling processor a cache.
func warm(h *Heap) {
	for range operationsWorthACache {
		h.Free(h.Alloc(16))
	}
}

// onBothPaths runs a test on a fresh heap, which takes locks, and on a warm one,
// which does not.
func onBothPaths(t *testing.T, test func(t *testing.T, h *Heap)) {
	t.Run("cold", func(t *testing.T) { test(t, newTestHeap(t, Options{})) })
	t.Run("warm", func(t *testing.T) {
		h := newTestHeap(t, Options{})
		warm(h)
		test(t, h)
	})
}

// checkMetadata recounts a quiet heap's structures, after taking its caches.
//
//go:norace
func checkMetadata(t testing.TB, h *Heap, liveBlocks int) {
	t.Helper()
	xunsafe.HideSync()
	h.sweeping.Lock()
	h.parkCaches()
	h.discardParked()
	blocks, committed, problem := recount(h)
	charged := h.account.Committed()
	h.sweeping.Unlock()
	xunsafe.ShowSync()
	if problem != "" || blocks != liveBlocks || committed != charged {
		t.Fatalf("problem %q; %d live blocks, want %d; %d bytes committed, %d charged", problem, blocks, liveBlocks, committed, charged)
	}
}

//go:norace
func recount(h *Heap) (blocks int, committed int64, problem string) {
	for seg := h.segments.head; seg != nil; seg = seg.links[heapLink].next {
		committed += segmentHeaderSize + int64(h.memoryOf(seg).committed()+seg.stateMemory().committed())
		if seg.idle&^seg.free != 0 || seg.aged&^seg.idle != 0 ||
			seg.links[freeLink].run != longestRun(seg.free) || seg.links[idleLink].run != longestRun(seg.idle) {
			return 0, 0, "page masks disagree"
		}
		for page := 0; page < segmentPages; {
			w := seg.pageAt(seg.pageAddr(page))
			pages := 1
			switch {
			case seg.free>>page&1 != 0:
				if w.isSmall() {
					return 0, 0, "a free page is in a span"
				}
			case w.isSmall():
				live, ok := recountSpan(seg, w)
				if !ok {
					return 0, 0, "a span's states, bits and count disagree"
				}
				blocks, pages = blocks+live, classes[w.class()].pages
			case seg.spans[page].size == 0:
				return 0, 0, "a page is lost"
			default:
				blocks, pages = blocks+1, pagesFor(seg.spans[page].size)
			}
			page += pages
		}
	}
	for _, list := range []segmentList{h.liveHuge, h.idleHuge} {
		for seg := list.head; seg != nil; seg = seg.links[heapLink].next {
			committed += segmentHeaderSize + int64(seg.hugeCommitted)
			blocks += min(seg.spans[0].size, 1)
		}
	}
	return blocks, committed, ""
}

//go:norace
func recountSpan(seg *segment, w pageWord) (live int, ok bool) {
	c, free := &classes[w.class()], 0
	for i := range c.units {
		free += bits.OnesCount64(*seg.freeBits(w.firstUnit() + i))
	}
	for i := range c.blocks {
		isFree := *seg.freeBits(w.firstUnit() + i<<c.spread/unitBlocks)>>(i<<c.spread%unitBlocks)&1 != 0
		state := seg.blockAt(w, seg.pageAddr(w.firstPage())+uintptr(i*c.size)).state().Load()
		if isFree != (state == 0) {
			return 0, false
		}
	}
	return c.blocks - free, free == int(seg.spans[w.firstPage()].freeBlocks) && (free < c.blocks || seg.unswept.Load()>>w.firstPage()&1 != 0)
}
