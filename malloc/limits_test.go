package malloc

import (
	"errors"
	"math"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/meminfo"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/internal/testkit"
)

// giveIdleCache gives the heap a cache on a processor that never runs, so that taking
// it needs a stop of the world.
func giveIdleCache(h *Heap) {
	xunsafe.HideSync()
	defer xunsafe.ShowSync()
	h.activate(maxProcessors-1, nil)
}

func TestAHopelessRequestDisturbsNobody(t *testing.T) {
	withoutStops(t, func() {
		budget := memyard.NewBudget(16 << 20)
		sibling, stranger := newTestHeap(t, Options{Budget: budget}), newTestHeap(t, Options{})
		for _, h := range []*Heap{sibling, stranger} {
			h.Alloc(8 << 20)
			h.Free(h.Alloc(1 << 20))
			giveIdleCache(h)
		}
		requests := map[*Heap][]int{newTestHeap(t, Options{Budget: budget}): {12 << 20, 1 << 30, min(1<<40, maxSize)}}
		if runtime.GOOS == "linux" && math.MaxInt > 1<<32 {
			requests[newTestHeap(t, Options{})] = []int{maxSize / 2}
		}
		for h, sizes := range requests {
			for _, b := range [][]byte{nil, h.Alloc(100), h.Alloc(5 << 20)} {
				before := [...]memyard.Stats{h.Stats(), sibling.Stats(), stranger.Stats()}
				for _, n := range sizes {
					if _, err := h.TryRealloc(b, n); !errors.Is(err, memyard.ErrOutOfMemory) {
						t.Errorf("from %d to %d bytes: %v", len(b), n, err)
					}
				}
				if after := [...]memyard.Stats{h.Stats(), sibling.Stats(), stranger.Stats()}; after != before || xunsafe.Quiesces() != 0 {
					t.Errorf("%d stops of the world, and the heaps went from %+v to %+v", xunsafe.Quiesces(), before, after)
				}
			}
		}
	})
}

func TestOneRequestStopsTheWorldOnceAtMost(t *testing.T) {
	needsMappings(t)
	withoutStops(t, func() {
		heaps := min(500, math.MaxInt>>24)
		budget := memyard.NewBudget(256 << 20)
		for range heaps {
			h := newTestHeap(t, Options{Budget: budget})
			h.Free(h.Alloc(100))
			giveIdleCache(h)
		}
		asker := newTestHeap(t, Options{Budget: budget})
		// Free pages cover the first request, and only the caches cover the second.
		first := budget.Limit() - budget.Used() + 1<<19
		for stops, n := range []int64{first, budget.Limit() - first - 1<<20} {
			if _, err := asker.TryAlloc(int(n)); err != nil || xunsafe.Quiesces() != uint64(stops) {
				t.Errorf("got %v after %d stops of the world, want %d", err, xunsafe.Quiesces(), stops)
			}
		}
	})
}

func TestHeapsShareTheStopsOfTicksAndClose(t *testing.T) {
	needsMappings(t)
	withoutStops(t, func() {
		newHeap := func() *Heap {
			h := NewHeap(Options{})
			h.Alloc(100)
			giveIdleCache(h)
			return h
		}
		for range 50 {
			defer newHeap().Close()
		}
		tickAll()
		_ = newHeap().Close()
		if tickAll(); xunsafe.Quiesces() != 1 {
			t.Errorf("a tick stopped the world %d times", xunsafe.Quiesces())
		}
		for range 1000 {
			_ = newHeap().Close()
		}
		if xunsafe.Quiesces() > 20 {
			t.Errorf("closing 1,000 heaps stopped the world %d times", xunsafe.Quiesces())
		}
	})
}

func TestAHeapWithoutCachesNeverStopsTheWorld(t *testing.T) {
	withoutStops(t, func() {
		h := newTestHeap(t, Options{NoCaches: true})
		thinOut(h)
		if h.hasCaches() {
			t.Error("it has a cache")
		}
		h.Trim()
		if _ = h.Close(); xunsafe.Quiesces() != 0 || vmem.ReleaseDeferred() {
			t.Error("it stopped the world, or left that to the next tick")
		}
	})
}

// markSegments sets a bit in each segment that the next sweep of it clears, and
// returns how many still had it.
//
//go:norace
func markSegments(h *Heap) (marked int) {
	const mark = 1 << (segmentPages - 1)
	for seg := h.segments.head; seg != nil; seg = seg.links[heapLink].next {
		if seg.unsweptAged == mark {
			marked++
		}
		seg.unsweptAged = mark
	}
	return marked
}

func TestARefusalVisitsNoBusySegment(t *testing.T) {
	withoutStops(t, func() {
		budget := memyard.NewBudget(64 << 20)
		h := newTestHeap(t, Options{Budget: budget})
		for _, n := range []int{1 << 20, 100_000, 5000} {
			for _, err := h.TryAlloc(n); err == nil; _, err = h.TryAlloc(n) { //nolint:revive // the loop fills the budget
			}
		}
		h.Trim()
		markSegments(h)
		segments := markSegments(h)
		before, stops := h.Stats(), xunsafe.Quiesces()
		for _, n := range []int{20_000, 100_000, 1 << 20, segmentSize + 1} {
			if _, err := h.TryAlloc(n); !errors.Is(err, memyard.ErrOutOfMemory) {
				t.Fatalf("%d bytes: %v", n, err)
			}
			h.Trim()
		}
		if visited := segments - markSegments(h); visited > 1 || h.Stats() != before || xunsafe.Quiesces() != stops {
			t.Errorf("%d of %d segments were swept, and the heap went from %+v to %+v", visited, segments, before, h.Stats())
		}
	})
}

// Left counts the overhead of each heap that a refusal would visit as perhaps idle.
func TestARefusalVisitsAHeapOnlyWhileItHasIdleMemory(t *testing.T) {
	withoutStops(t, func() {
		budget := memyard.NewBudget(64 << 20)
		h, asker := newTestHeap(t, Options{Budget: budget}), newTestHeap(t, Options{Budget: budget})
		check := func(when string, want bool) {
			if visited := asker.account.Left() > budget.Limit()-budget.Used(); visited != want {
				t.Errorf("%s, visited is %t", when, visited)
			}
		}
		kept := h.Alloc(100_000)
		check("before any free", false)
		h.Free(h.Alloc(1 << 20))
		tickAll()
		check("after a free and one tick", true)
		tickAll()
		check("once the pages have gone back", false)
		h.Free(kept)
		tickAll()
		tickAll()
		check("with an empty segment", true)
	})
}

func TestCachesAreCappedInTotal(t *testing.T) {
	skipIfShort(t)
	needsMappings(t)
	if vmem.PageSize() > 4<<10 {
		t.Skip("the figure is for OS pages of 4 KiB")
	}
	testkit.Isolate(t, func() {
		const processors = 64
		runtime.GOMAXPROCS(processors)
		h := newTestHeap(t, Options{})
		var peak atomic.Int64
		var stop atomic.Bool
		var group sync.WaitGroup
		for seed := range uint64(processors) {
			group.Go(func() {
				random := rand.New(rand.NewPCG(seed, 5))
				for !stop.Load() {
					h.Free(h.AllocUninit(1 + random.IntN(maxSmall)))
					if now := h.account.Committed(); now > peak.Load() {
						peak.Store(now)
					}
				}
			})
		}
		time.Sleep(5 * tickInterval / 2) // for every processor to run, and the caches to be emptied and refilled
		stop.Store(true)
		group.Wait()
		t.Logf("%d caches, and at most %d KiB committed", h.caches.count.Load(), peak.Load()>>10)
		if peak.Load() > 48<<20 {
			t.Error("that is more than 48 MiB")
		}
	})
}

// Here every processor is sure to have a cache, and to ask for all the room it can get.
func TestBinsShareOneAllowance(t *testing.T) {
	withoutStops(t, func() {
		h := newTestHeap(t, Options{})
		xunsafe.HideSync()
		defer xunsafe.ShowSync()
		for round, isFair := range []bool{false, true} { // the first caches are there before the others
			var sum int64
			for processor := range 64 {
				h.activate(processor, nil)
				c := h.cacheOf(processor)
				for class := 1; class < classCount; class++ {
					for h.widen(c, class) {
					}
				}
				if sum += c.granted; isFair && c.granted < leastAllowance/64/2 {
					t.Errorf("processor %d has room for only %d bytes", processor, c.granted)
				}
			}
			if sum > leastAllowance+h.account.Committed()/allowanceShare {
				t.Errorf("in round %d the bins have room for %d bytes", round, sum)
			}
			for processor := range 64 {
				h.drain(h.cacheOf(processor))
			}
		}
	})
}

func TestGrowingAHugeBlockNeedsOnlyTheNewSize(t *testing.T) {
	if !vmem.CanGrow() {
		t.Skip("mappings cannot grow here")
	}
	testkit.Isolate(t, func() {
		budget := memyard.NewBudget(64 << 20)
		h, other := newTestHeap(t, Options{Budget: budget, Debug: memyard.Debug{TrackLeaks: true}}), newTestHeap(t, Options{Budget: budget})
		before := meminfo.Read().PeakRSS
		b := h.Alloc(32 << 20)
		testkit.Fill(b, 7)
		other.Free(other.Alloc(30 << 20))
		old := startOf(b)

		restore := vmem.FailWhen(func() bool { return true })
		_, err := h.TryRealloc(b, 33<<20)
		if restore(); err == nil || len(h.sampler().Holdings()) != 1 {
			t.Fatalf("with a failing OS: %v, and the records are %+v", err, h.sampler().Holdings())
		}
		other.Free(other.Alloc(30 << 20))

		b, err = h.TryRealloc(b, 40<<20)
		if err != nil || !testkit.IsFilled(b[:32<<20], 7) || !testkit.IsFilled(b[32<<20:], 0) {
			t.Fatalf("got %v, or the wrong contents", err)
		}
		if grown := meminfo.Read().PeakRSS - before; grown > 48<<20 && !testkit.IsEmulated() {
			t.Errorf("RSS grew by %d", grown)
		}
		if held := h.sampler().Holdings(); len(held) != 1 || held[0].Bytes != 40<<20 || h.Stats().Live != 40<<20 {
			t.Errorf("the records are %+v, and Stats %+v", held, h.Stats())
		}
		if old != startOf(b) && !errors.Is(h.free(old, 0), memyard.ErrInvalidFree) {
			t.Error("the old address could be freed")
		}
		checkMetadata(t, h, 1)
	})
}

func TestADroppedHeapIsReportedOnlyIfItHasBlocks(t *testing.T) {
	testkit.Isolate(t, func() {
		var reports atomic.Int32
		budget, mapped := memyard.NewBudget(1<<30), vmem.Reserved()
		drop := func(free bool) {
			h := NewHeap(Options{Budget: budget, Debug: memyard.Debug{Report: func(err error) {
				if reports.Add(1); free || strings.Contains(err.Error(), "(0 bytes") {
					t.Error(err)
				}
			}}})
			for _, n := range sizesOfEachKind {
				if b := h.Alloc(n); free {
					h.Free(b)
				}
			}
		}
		drop(true)
		testkit.Eventually(t, "the empty heap is gone", func() bool { runtime.GC(); return budget.Used() == 0 && vmem.Reserved() == mapped })
		drop(false)
		testkit.Eventually(t, "the other is reported", func() bool { runtime.GC(); return reports.Load() > 0 })
	})
}

// pausingSource reads the heap's figures in the middle of a drain.
type pausingSource struct {
	*source
	check func()
}

func (s pausingSource) FreeWatched(b []byte) error {
	s.check()
	defer s.check()
	return s.source.FreeWatched(b)
}

func TestStatsStayExactWhileAnotherOwnerDrainsTheQuarantine(t *testing.T) {
	h := newTestHeap(t, Options{Debug: memyard.Debug{GuardEvery: 1, GuardMemory: 1}})
	h.Alloc(10)
	h.Free(h.Alloc(5000))
	checks := 0
	h.sampler().Drain(pausingSource{(*source)(h), func() {
		if checks++; h.Stats().Live != 10 || h.Stats().Frees != 1 {
			t.Errorf("got %+v", h.Stats())
		}
	}})
	if checks == 0 {
		t.Error("nothing was in quarantine")
	}
}

func TestAllocsNeverRunAhead(t *testing.T) {
	h := newTestHeap(t, Options{Debug: memyard.Debug{GuardEvery: 3, GuardMemory: 1}})
	var begun atomic.Uint64
	var group sync.WaitGroup
	const allocs = 20_000
	group.Go(func() {
		for range allocs {
			begun.Add(1)
			h.Free(h.Alloc(16))
		}
	})
	for begun.Load() < allocs {
		if counted := h.Stats().Allocs; counted > begun.Load() {
			t.Errorf("%d allocations were counted", counted)
			break
		}
		runtime.Gosched()
	}
	group.Wait()
}
