package arena_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/arena"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/internal/testkit"
)

// fillConcurrently has eight goroutines allocate and checks what they get.
func fillConcurrently(t *testing.T, c *arena.Concurrent, seed uint64) {
	var blocks [8][][]byte
	var wg sync.WaitGroup
	for g := range blocks {
		wg.Go(func() {
			random := rand.New(rand.NewPCG(seed, uint64(g)))
			for range 2000 {
				n := random.IntN(1 << random.IntN(12))
				b := c.Alloc(n)
				if len(b) != n || cap(b) != n || !testkit.IsFilled(b, 0) || n > 0 && xunsafe.Padding(b, 8) != 0 {
					t.Errorf("asked for %d bytes and got %d at %p, or dirty ones", n, len(b), b)
				}
				testkit.Fill(b, byte(g+1))
				blocks[g] = append(blocks[g], b)
			}
			c.Stats()
		})
	}
	wg.Wait()
	for g := range blocks {
		if slices.ContainsFunc(blocks[g], func(b []byte) bool { return !testkit.IsFilled(b, byte(g+1)) }) {
			t.Fatal("blocks overlap")
		}
	}
}

func TestConcurrentAllocationsAreDisjointAndZero(t *testing.T) {
	arenas := []*arena.Concurrent{
		new(arena.Concurrent),
		arena.NewConcurrent(arena.Options{ChunkSize: 5, Backing: newAwkward(t), MaxRetained: 100_000}),
		arena.NewConcurrent(arena.Options{Backing: offHeap(t)}),
	}
	// Some processors now have no lane.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(runtime.NumCPU() + 2))
	for _, c := range arenas {
		for seed := range uint64(4) {
			fillConcurrently(t, c, seed)
			if c.Reset(); c.Stats().Used != 0 || c.Stats().Committed == 0 || c.Stats().Committed > 4<<20 {
				t.Errorf("after Reset: %+v", c.Stats())
			}
		}
		c.Alloc(1)
		if err := errors.Join(c.Close(), c.Close()); err != nil || c.Stats() != (arena.Stats{}) {
			t.Errorf("after Close: %v, %+v", err, c.Stats())
		}
		testkit.PanicsWith(t, memyard.ErrClosed, func() { c.Alloc(1) })
		testkit.PanicsWith(t, memyard.ErrClosed, c.Reset)
	}
}

func TestConcurrentTypedCalls(t *testing.T) {
	var c arena.Concurrent
	text := c.CloneString("abc")
	s := arena.ConcurrentMakeSlice[int32](&c, 2, 5)
	if arena.ConcurrentNew[atomic.Int64](&c).Add(1) != 1 || len(s) != 2 || cap(s) != 5 || text != "abc" ||
		arena.ConcurrentNew[struct{}](&c) == nil || len(arena.ConcurrentMakeSlice[struct{}](&c, 3, 3)) != 3 {
		t.Error("wrong result")
	}
	if err := testkit.PanicsWith(t, memyard.ErrHasPointers, func() { arena.ConcurrentNew[holder](&c) }); !strings.Contains(err.Error(), "holder.name") {
		t.Errorf("the field is not named: %v", err)
	}
	testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { c.Alloc(-1) })
	testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { arena.ConcurrentMakeSlice[int](&c, 2, 1) })
	testkit.PanicsWith(t, memyard.ErrOutOfMemory, func() { c.Alloc(math.MaxInt) })
	testkit.PanicsWith(t, memyard.ErrOutOfMemory, func() { c.Alloc(math.MaxInt - 100) })
	testkit.PanicsWith(t, memyard.ErrOutOfMemory, func() { arena.ConcurrentMakeSlice[int](&c, 0, math.MaxInt) })
}

//memvet:ignore a strict arena keeps old memory intact
func TestConcurrentLimitAndStrict(t *testing.T) {
	budget := memyard.NewBudget(1 << 20)
	c := arena.NewConcurrent(arena.Options{MaxBytes: 100_000, Strict: true, Budget: budget})
	first, count := c.CloneString("first"), 0
	for errorOf(c.TryAlloc(32)) == nil {
		count++
	}
	if s := c.Stats(); count*32 < 80_000 || s.Committed > 100_000 || s.Committed != budget.Used() {
		t.Errorf("%d blocks, %+v, %d charged", count, s, budget.Used())
	}
	if c.Reset(); budget.Used() != 0 || c.CloneString("other") != "other" || first != "first" {
		t.Errorf("the old string is %q", first)
	}
}

// collecting is a Backing that gives cleanups their chance in the middle of a call.
type collecting struct{ memyard.GoHeap }

func (collecting) collect() {
	for range 3 {
		runtime.GC()
		time.Sleep(time.Millisecond)
	}
}

func (c collecting) Free([]byte) { c.collect() }

func TestAnArenaIsNotTakenForDroppedDuringItsLastCall(t *testing.T) {
	for name, use := range map[string]func(arena.Options){
		"Arena": func(o arena.Options) {
			a := arena.NewArena(o)
			a.Alloc(100)
			a.Reset()
		},
		"Concurrent": func(o arena.Options) {
			c := arena.NewConcurrent(o)
			c.Alloc(100)
			c.Reset()
		},
	} {
		var reported atomic.Bool
		use(arena.Options{Backing: collecting{}, MaxRetained: 1, Debug: memyard.Debug{Report: func(error) { reported.Store(true) }}})
		if (collecting{}).collect(); reported.Load() {
			t.Errorf("%s: a leak was reported, though Reset gave back every chunk", name)
		}
	}
}
