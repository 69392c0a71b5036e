package malloc

import (
	"errors"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/internal/testkit"
)

// These tests hold one goroutine in a pinned section while another works on the heap.

// withoutStops runs body in a process where nothing stops the world unless body does:
// there is no collection and no tick. It has two processors.
func withoutStops(t *testing.T, body func()) {
	t.Helper()
	testkit.Isolate(t, func() {
		runtime.GOMAXPROCS(2)
		debug.SetGCPercent(-1)
		ticker.running = true
		body()
	})
}

// tickAll does what the timer does, for every heap that is due.
func tickAll() {
	xunsafe.HideSync()
	defer xunsafe.ShowSync()
	tickDueHeaps()
}

// pinWithCache returns pinned to a processor that has an active cache, with a block
// of 16 bytes in it.
//
//go:norace
func pinWithCache(h *Heap) (processor int, c *cache) {
	for {
		warm(h)
		xunsafe.HideSync()
		processor = xunsafe.Pin()
		if c = h.cacheOf(processor); c != nil && c.peek(1).addr != 0 {
			xunsafe.ShowSync()
			return processor, c
		}
		xunsafe.Unpin(processor)
		xunsafe.ShowSync()
	}
}

func unpin(processor int) {
	xunsafe.HideSync()
	xunsafe.Unpin(processor)
	xunsafe.ShowSync()
}

// stayPinnedDuring runs work while another goroutine is pinned, as if in the middle
// of a fast path. That goroutine unpins only when work begins to wait for it, or has
// returned without waiting. It reports which, and calls lastStep just before.
func stayPinnedDuring(h *Heap, work func(), lastStep func(cached smallBlock)) (waited bool) {
	var isPinned, workIsDone atomic.Bool
	var group sync.WaitGroup
	stops := xunsafe.Quiesces()
	group.Go(func() {
		processor, c := pinWithCache(h)
		cached := peekUnseen(c)
		isPinned.Store(true)
		for !waited && !workIsDone.Load() {
			waited = xunsafe.Quiesces() != stops
		}
		lastStep(cached)
		unpin(processor)
	})
	for !isPinned.Load() {
		runtime.Gosched()
	}
	work()
	workIsDone.Store(true)
	group.Wait()
	return waited
}

//go:norace
func peekUnseen(c *cache) smallBlock { return c.peek(1) }

// isInItsSpan reports whether a cached block has been taken from the cache.
//
//go:norace
func isInItsSpan(block smallBlock) bool {
	seg := segmentOf(block.addr)
	if seg == &unmapped {
		return true
	}
	index := (block.stateAddr - seg.states) / 4
	return !seg.pageAt(block.addr).isSmall() || *seg.freeBits(int(index / unitBlocks))>>(index%unitBlocks)&1 != 0
}

func TestACacheIsNotTakenFromAPinnedSection(t *testing.T) {
	for name, take := range map[string]func(*Heap){
		"Trim":  (*Heap).Trim,
		"ticks": func(h *Heap) { tickNow(h); tickNow(h) },
		"a spent budget": func(h *Heap) {
			if all := h.Budget().Limit() - 1024; h.Budget().TryReserve(all) == nil {
				h.Budget().Release(all)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			withoutStops(t, func() {
				h, wasTaken := newTestHeap(t, Options{Budget: memyard.NewBudget(8 << 20)}), false
				waited := stayPinnedDuring(h, func() { take(h) }, func(cached smallBlock) { wasTaken = isInItsSpan(cached) })
				if !waited || wasTaken || h.hasCaches() {
					t.Errorf("waited: %t; taken too soon: %t; a cache is left: %t", waited, wasTaken, h.hasCaches())
				}
			})
		})
	}
}

// Reading a state that was unmapped would end the process.
func TestStatesOutlastAFreeThatOverlapsClose(t *testing.T) {
	for name, wantsWait := range map[string]bool{"Close does not wait": false, "the next tick does": true} {
		t.Run(name, func(t *testing.T) {
			withoutStops(t, func() {
				h := newTestHeap(t, Options{})
				waited := stayPinnedDuring(h, func() {
					if h.Close(); wantsWait {
						tickAll()
					}
				}, func(cached smallBlock) { cached.state().Load() })
				if left := vmem.ReleaseDeferred(); waited != wantsWait || left == wantsWait {
					t.Errorf("waited: %t; states still mapped: %t", waited, left)
				}
			})
		})
	}
}

// replaceSpanDuring calls late with a block, and holds it in a gap of its pinned section.
// Meanwhile the block is freed, and its address becomes a block of another class that
// has the same state but for the class. The late call is thus a double free, or the
// like, that comes too late to be caught.
func replaceSpanDuring(t *testing.T, at gap, late func(h *Heap, b []byte)) *Heap {
	h := newTestHeap(t, Options{Debug: memyard.Debug{ProfileRate: -1}})
	b := h.Alloc(oldSize)
	var isArmed, isHeld, mayGoOn atomic.Bool
	inGap = func(g gap) {
		if g == at && isArmed.CompareAndSwap(true, false) {
			for isHeld.Store(true); !mayGoOn.Load(); { //nolint:revive // a pinned goroutine can only spin
			}
		}
	}
	// Every processor gets a cache with room for the block, wherever late runs. Without
	// the runtime's help there are 16.
	xunsafe.HideSync()
	for processor := range 16 {
		h.activate(processor, nil)
		h.widen(h.cacheOf(processor), classOf(oldSize))
	}
	xunsafe.ShowSync()

	var group sync.WaitGroup
	isArmed.Store(true)
	group.Go(func() { late(h, b) })
	for !isHeld.Load() {
		runtime.Gosched()
	}
	// The block goes straight back to its span, which is then empty and is retired.
	xunsafe.HideSync()
	held, err := h.lockBlock(startOf(b))
	if err == nil {
		block := held.seg.blockAt(held.page, startOf(b))
		block.state().Store(0)
		held.tally.countFree(oldSize)
		held.unlock()
		h.putBlocks([]smallBlock{block})
		h.sweepNow(false)
	}
	xunsafe.ShowSync()
	if again := h.Alloc(newSize); &again[0] != &b[0] {
		mayGoOn.Store(true)
		t.Fatal("the address was not handed out again")
	}
	mayGoOn.Store(true)
	group.Wait()
	return h
}

const oldSize, newSize = 1024, 2048

func TestASpanIsReplacedUnderAPinnedCall(t *testing.T) {
	if !invariant.Enabled {
		t.Skip("needs the tag invariants")
	}
	for name, c := range map[string]struct {
		at    gap
		late  func(h *Heap, b []byte) error
		lives int
	}{
		"the fast free": {afterPageRead, func(h *Heap, b []byte) error { return h.TryFree(b) }, 0},
		"the slow free": {afterStateRead, func(h *Heap, b []byte) error { return h.freeSlow(startOf(b), 0) }, 0},
		"a Local's free": {afterPageRead, func(h *Heap, b []byte) error {
			l := h.NewLocal()
			defer l.Close()
			l.cache = h.newLocalCache()
			l.widen(classOf(oldSize))
			err := l.TryFree(b)
			if len(l.cache.bin(classOf(oldSize))) > 0 {
				return errors.New("the block is in the bin of its old class")
			}
			return err
		}, 0},
		"SizeOf": {afterPageRead, func(h *Heap, b []byte) error {
			if n, _ := h.SizeOf(b); n != newSize {
				return errors.New("the size is that of the old class")
			}
			return nil
		}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			withoutStops(t, func() {
				h := replaceSpanDuring(t, c.at, func(h *Heap, b []byte) {
					if err := c.late(h, b); err != nil {
						t.Error(err)
					}
				})
				for processor := range 16 {
					if c := h.cacheOf(processor); len(c.bin(classOf(oldSize))) > 0 {
						t.Error("the block is in the bin of its old class")
					}
				}
				if live := h.Stats().Live; live != int64(c.lives*newSize) {
					t.Errorf("%d bytes are live", live)
				}
				checkMetadata(t, h, c.lives)
			})
		})
	}
}

func TestFreesMayOverlapClose(t *testing.T) {
	step := 1
	if testing.Short() {
		step = 13
	}
	for round := 0; round < 120; round += step {
		budget := memyard.NewBudget(1 << 30)
		h := newTestHeap(t, Options{Budget: budget, Debug: []memyard.Debug{{}, {GuardEvery: 5}, {GuardEvery: 1, GuardMemory: 1 << 16}}[round%3]})
		var freed atomic.Int64
		var group sync.WaitGroup
		for range 2 {
			blocks := make([][]byte, 150)
			for i := range blocks {
				blocks[i] = h.AllocUninit(sizesOfEachKind[i%4+i/149*4*(round%2)])
			}
			if round%20 == 0 && vmem.IsMapped {
				for i := range 2 * mostIdleHuge { // so that frees unmap some
					blocks = append(blocks, h.AllocUninit(segmentSize+1))
					blocks[i*2], blocks[len(blocks)-1] = blocks[len(blocks)-1], blocks[i*2]
				}
			}
			group.Go(func() {
				for _, b := range blocks {
					if err := h.TryFree(b); err != nil && !errors.Is(err, memyard.ErrClosed) {
						t.Error(err)
					}
					freed.Add(1)
				}
			})
		}
		for freed.Load() < int64(round/2) {
			runtime.Gosched()
		}
		_ = h.Close()
		if group.Wait(); budget.Used() != 0 {
			t.Fatalf("%d bytes are still charged", budget.Used())
		}
	}
}
