package malloc

import (
	"errors"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/bytepool"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/internal/testkit"
)

// busyLocal returns a Local that has a cache, and is closed at the test's end.
func busyLocal(t *testing.T, h *Heap) *Local {
	l := h.NewLocal()
	t.Cleanup(func() { _ = l.Close() })
	for range operationsWorthACache {
		l.Free(l.Alloc(16))
	}
	if l.cache == nil {
		t.Fatal("a busy Local has no cache")
	}
	return l
}

func TestLocalsAgainstModelOnManyGoroutines(t *testing.T) {
	for name, o := range map[string]Options{
		"plain":   {},
		"budget":  {Budget: memyard.NewBudget(8 << 20)},
		"watched": {Debug: memyard.Debug{ProfileRate: 4096, GuardEvery: 50}},
		"checked": {Debug: memyard.Debug{GuardEvery: 1, GuardMemory: 1 << 18}},
	} {
		t.Run(name, func(t *testing.T) {
			const workers = 3
			h := newTestHeap(t, o)
			stop := meanwhile(h)
			swapped := make(chan []stampedBlock, workers+1)
			swapped <- nil
			var group sync.WaitGroup
			for seed := range uint64(workers) {
				group.Go(func() {
					m := &model{t: t, heap: h, random: rand.New(rand.NewPCG(seed, 6)), mayFail: o.Budget != nil}
					for range 2 {
						m.local = h.NewLocal()
						m.run(scaled(2200))
						swapped <- m.blocks
						m.blocks = <-swapped
						_ = m.local.Close()
					}
					m.local = nil
					m.freeAll()
				})
			}
			group.Wait()
			stop()
			last := &model{t: t, heap: h, random: rand.New(rand.NewPCG(0, 0)), blocks: <-swapped}
			h.sampler().Drain((*source)(h))
			checkMetadata(t, h, len(last.blocks))
			last.freeAll()
			if s := h.Stats(); s.Live != 0 || s.Allocs != s.Frees || len(h.sampler().Holdings()) > 0 {
				t.Errorf("with everything freed: %+v", s)
			}
		})
	}
}

func TestALocalCountsAndSamplesItsBlocks(t *testing.T) {
	h := newTestHeap(t, Options{Debug: memyard.Debug{ProfileRate: 1024}})
	l, before := busyLocal(t, h), h.Stats()
	const count, size = 10_000, 100
	for range count {
		l.Alloc(size)
	}
	var estimate int64
	for _, held := range h.sampler().Holdings() {
		estimate += held.Bytes
	}
	if s := h.Stats(); s.Live != count*size || s.Allocs-before.Allocs != count || estimate < s.Live*7/10 || estimate > s.Live*13/10 {
		t.Errorf("got %+v, and a profile of %d bytes", s, estimate)
	}
}

func TestBadFreesThroughALocal(t *testing.T) {
	for _, n := range sizesOfEachKind[1:] {
		h, other := newTestHeap(t, Options{}), newTestHeap(t, Options{})
		l, second := busyLocal(t, h), busyLocal(t, h)
		b := l.Alloc(n)
		for _, bad := range [][]byte{other.Alloc(n), make([]byte, n), b[1:], b[minAlign:]} {
			testkit.PanicsWith(t, memyard.ErrInvalidFree, func() { l.Free(bad) })
		}
		l.Free(b)
		for _, again := range []memyard.Allocator{l, second, h} {
			testkit.PanicsWith(t, memyard.ErrDoubleFree, func() { again.Free(b) })
		}
		_, _ = l.Close(), second.Close()
		checkMetadata(t, h, 0)
	}
}

func TestOneOfRacingFreesThroughLocalsWins(t *testing.T) {
	h := newTestHeap(t, Options{})
	locals := []*Local{busyLocal(t, h), busyLocal(t, h)}
	blocks := make([][]byte, 2000)
	for round := range scaled(30) {
		for i := range blocks {
			blocks[i] = locals[i%2].AllocUninit(16 << (round % 6))
		}
		var freed, ready atomic.Int64
		var group sync.WaitGroup
		for _, l := range locals {
			group.Go(func() {
				for ready.Add(1); ready.Load() < 2; {
					runtime.Gosched()
				}
				for _, b := range blocks {
					if err := l.TryFree(b); err == nil {
						freed.Add(1)
					} else if !errors.Is(err, memyard.ErrDoubleFree) {
						t.Errorf("the losing free gave %v", err)
					}
				}
			})
		}
		if group.Wait(); freed.Load() != int64(len(blocks)) {
			t.Fatalf("%d frees of %d blocks succeeded", freed.Load(), len(blocks))
		}
	}
}

// A Local is not pinned, so no stop of the world would wait for its read of a state.
func TestSegmentsStayMappedWhileALocalHasACache(t *testing.T) {
	h := newTestHeap(t, Options{})
	l := h.NewLocal()
	l.cache = h.newLocalCache()
	b := h.Alloc(1000)
	h.Free(b)
	if h.Trim(); h.Stats().Reserved == 0 || h.Stats().Committed > cacheSize+segmentHeaderSize {
		t.Errorf("with a Local: %+v", h.Stats())
	}
	_ = l.Close()
	if h.Trim(); h.Stats().Reserved != 0 {
		t.Errorf("without it: %+v", h.Stats())
	}
}

func TestAnIdleLocalHoldsLittleAndADroppedOneNothing(t *testing.T) {
	for limit, most := range map[int64]int64{1 << 30: mostLocalBytes, 8 << 20: 256 << 10} {
		h := newTestHeap(t, Options{Budget: memyard.NewBudget(limit)})
		l := h.NewLocal()
		for class := 1; class < classCount; class++ {
			blocks := make([][]byte, 4*classes[class].batch)
			for i := range blocks {
				blocks[i] = l.AllocUninit(classes[class].size)
			}
			for _, b := range blocks {
				l.Free(b)
			}
		}
		var held int64
		for class := 1; class < classCount; class++ {
			held += int64(len(l.cache.bin(class)) * classes[class].size)
		}
		if runtime.KeepAlive(l); held == 0 || held > most {
			t.Errorf("with a budget of %d, it holds %d bytes", limit, held)
		}
		testkit.Eventually(t, "the dropped Local's cache is gone", func() bool {
			runtime.GC()
			h.Trim()
			return h.Stats().Committed == 0
		})
	}
}

func TestIdleLocalsCannotSpendTheBudget(t *testing.T) {
	const limit = 8 << 20
	h := newTestHeap(t, Options{Budget: memyard.NewBudget(limit).Child(1 << 30)})
	locals := make([]*Local, 50)
	for i := range locals {
		locals[i] = h.NewLocal()
		for j := range operationsWorthACache {
			locals[i].Free(locals[i].AllocUninit(maxSmall >> (j % 4)))
		}
	}
	if b, err := h.TryAlloc(limit * 3 / 4); err != nil {
		t.Error(err)
	} else {
		h.Free(b)
	}
	for _, l := range locals {
		_ = l.Close()
	}
	if held := h.caches.locals.held.Load(); held != 0 {
		t.Errorf("closed Locals hold %d bytes", held)
	}
}

// A budget trims an owner on the asker's goroutine, which must not enter the Local.
func TestAnOwnerBackedByALocalCallsTheHeap(t *testing.T) {
	h := newTestHeap(t, Options{})
	l := h.NewLocal()
	pool := bytepool.New(bytepool.Options{Backing: l})
	defer pool.Close()
	pool.Free(pool.Alloc(100))
	if pool.Trim(); l.calls != 0 || h.Stats().Frees == 0 {
		t.Errorf("the Local had %d calls, and the heap %+v", l.calls, h.Stats())
	}
}

func TestALocalsRoomFollowsTheSizesInUse(t *testing.T) {
	l := busyLocal(t, newTestHeap(t, Options{Debug: memyard.Debug{ProfileRate: -1}}))
	xunsafe.HideSync()
	for class := 1; class < classCount-1; class++ {
		for l.widen(class) {
		}
	}
	xunsafe.ShowSync()
	for range denialsBeforeEmptying {
		l.Free(l.AllocUninit(maxSmall))
	}
	if len(l.cache.bin(classCount-1)) == 0 {
		t.Error("the one size in use is not cached")
	}
}

func TestALocalGivesUpItsCacheBeforeARefusal(t *testing.T) {
	const limit = 4 << 20
	h := newTestHeap(t, Options{Budget: memyard.NewBudget(limit)})
	l := busyLocal(t, h)
	if _, err := l.TryAlloc(2 * limit); !errors.Is(err, memyard.ErrOutOfMemory) || l.cache == nil {
		t.Errorf("a hopeless request gave %v, or cost the cache", err)
	}
	if _, err := l.TryAlloc(limit - pageSize); err != nil {
		t.Error(err)
	}
}

func TestALocalThatCannotBeUsed(t *testing.T) {
	open, closed := newTestHeap(t, Options{}), newTestHeap(t, Options{})
	closedLocal, orphan := busyLocal(t, open), busyLocal(t, closed)
	b, p := closedLocal.Alloc(16), LocalNew[int](closedLocal)
	_, _ = closedLocal.Close(), closed.Close()
	for l, want := range map[*Local]error{
		closedLocal: memyard.ErrClosed, orphan: memyard.ErrClosed,
		{}: memyard.ErrInvalidArgument, new(Heap).NewLocal(): memyard.ErrInvalidArgument, (*Heap)(nil).NewLocal(): memyard.ErrInvalidArgument,
	} {
		for range operationsWorthACache {
			testkit.PanicsWith(t, want, func() { l.Alloc(16) })
			testkit.PanicsWith(t, want, func() { l.Free(b) })
			testkit.PanicsWith(t, want, func() { LocalDelete(l, p) })
		}
		if l.Close() != nil || l.Budget() != nil {
			t.Error("Close or Budget failed")
		}
	}
	*p.Get() = 1 // blocks outlive their Local
	open.Free(b)
	checkMetadata(t, open, 1)
}

func TestTypedCallsThroughALocal(t *testing.T) {
	h := newTestHeap(t, Options{})
	l := busyLocal(t, h)
	p := LocalNew[[3]int64](l)
	*p.Get() = [3]int64{1, 2, 3}
	LocalDelete(l, p)
	//memvet:ignore it leaks only if the test fails
	if again, err := TryLocalNew[[3]int64](l); err != nil || *again.Get() != [3]int64{} || h.Stats().Live != 24 {
		t.Errorf("got %v, %v and %+v", *again.Get(), err, h.Stats())
	} else if first, second := TryLocalDelete(l, again), TryLocalDelete(l, again); first != nil || !errors.Is(second, memyard.ErrDoubleFree) {
		t.Errorf("deleting twice gave %v and %v", first, second)
	}
	testkit.PanicsWith(t, memyard.ErrHasPointers, func() { LocalNew[string](l) }) //memvet:ignore on purpose
	if _, err := TryLocalNew[*int](l); !errors.Is(err, memyard.ErrHasPointers) {  //memvet:ignore on purpose
		t.Error(err)
	}
}

func TestUsingALocalFromTwoGoroutinesIsReported(t *testing.T) {
	if !xunsafe.RaceEnabled {
		t.Skip("needs -race")
	}
	if !testkit.IsChild(t) {
		if out, _ := testkit.RunChild(t); !strings.Contains(out, "WARNING: DATA RACE") {
			t.Fatalf("no race was reported:\n%s", out)
		}
		return
	}
	l := busyLocal(t, newTestHeap(t, Options{}))
	var turn atomic.Int32
	var group sync.WaitGroup
	for i := range int32(2) {
		group.Go(func() {
			for xunsafe.HideSync(); turn.Load() != i; { // so that they take turns unseen
				runtime.Gosched()
			}
			xunsafe.ShowSync()
			l.Free(l.Alloc(16 << (8 * i)))
			xunsafe.HideSync()
			turn.Add(1)
			xunsafe.ShowSync()
		})
	}
	group.Wait()
}

func TestIdleLocalsKeepAnEighthOfTheBudgetInPages(t *testing.T) {
	const limit = 16 << 20
	for _, largest := range []int{16, 1024, 32 << 10} {
		budget, rng := memyard.NewBudget(limit), rand.New(rand.NewPCG(1, 0))
		h := NewHeap(Options{Budget: budget, Debug: memyard.Debug{GuardEvery: -1}})
		var blocks [][]byte
		for budget.Used() < limit*7/8 && len(blocks) < 200_000 {
			blocks = append(blocks, h.AllocUninit(1+rng.IntN(largest)))
		}
		locals := make([]*Local, 16)
		for i := range locals {
			locals[i] = h.NewLocal()
		}
		for n, i := range rng.Perm(len(blocks)) {
			locals[n%len(locals)].Free(blocks[i])
		}
		if h.Trim(); budget.Used() > limit/8 {
			t.Errorf("after blocks of up to %d bytes, idle Locals keep %d of %d", largest, budget.Used(), limit)
		}
		runtime.KeepAlive(locals)
		h.Close()
	}
}
