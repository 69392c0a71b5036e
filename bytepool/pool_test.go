package bytepool_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/bytepool"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/internal/testkit"
	"github.com/memyard/memyard/memtest"
)

func newPool(t *testing.T, o bytepool.Options) *bytepool.Pool {
	p := bytepool.New(o)
	t.Cleanup(func() { p.Close() })
	return p
}

func wantLive(t *testing.T, p *bytepool.Pool, want int) {
	t.Helper()
	if got := p.Stats().Live; got != int64(want) {
		t.Fatalf("%d bytes are live, want %d", got, want)
	}
}

func TestConformance(t *testing.T) {
	memtest.Conformance(t, func(t *testing.T) memyard.Allocator { return newPool(t, bytepool.Options{}) })
	t.Run("SingleGoroutine", func(t *testing.T) {
		memtest.ConformanceSingleGoroutine(t, func(t *testing.T) memyard.Allocator {
			return newPool(t, bytepool.Options{SingleGoroutine: true, Backing: memyard.GoHeap{}})
		})
	})
}

type part struct {
	b     []byte
	stamp byte
}

// shuffle allocates and frees parts at random, checks each byte's stamp before
// it is freed, and calls check after each step.
func shuffle(t *testing.T, p *bytepool.Pool, seed uint64, steps int, check func(live []part, freed []byte)) {
	rng := rand.New(rand.NewPCG(seed, 0))
	var live []part
	for step := 0; step < steps || len(live) > 0; step++ {
		if step < steps && (len(live) == 0 || (rng.IntN(4) > 0) == (step/500%2 == 0)) {
			n := 1 + rng.IntN(2<<rng.IntN(15))
			b := p.Alloc(n)
			if len(b) != n || cap(b) != n || !testkit.IsFilled(b, 0) {
				t.Errorf("seed %d: Alloc(%d) gave len %d, cap %d or old bytes", seed, n, len(b), cap(b))
			}
			live = append(live, part{b, byte(1 + rng.IntN(255))})
			testkit.Fill(b, live[len(live)-1].stamp)
			check(live, nil)
			continue
		}
		i := rng.IntN(2) * rng.IntN(len(live))
		b, stamp := live[i].b, live[i].stamp
		if !testkit.IsFilled(b, stamp) {
			t.Errorf("seed %d: a live buffer was overwritten", seed)
		}
		live = slices.Delete(live, i, i+1)
		from, to := 0, len(b)
		if rng.IntN(3) == 0 {
			from = rng.IntN(2) * rng.IntN(len(b))
			to = from + 1 + rng.IntN(len(b)-from)
		}
		p.FreePart(b[from:to])
		for _, rest := range [][]byte{b[to:], b[:from]} {
			if len(rest) > 0 {
				live = slices.Insert(live, i, part{rest, stamp})
			}
		}
		check(live, b[from:to])
	}
}

func TestAgainstAModel(t *testing.T) {
	for name, o := range map[string]bytepool.Options{
		"mapped":          {},
		"SingleGoroutine": {SingleGoroutine: true},
		"Go heap":         {Backing: memyard.GoHeap{}},
		"another pool":    {Backing: newPool(t, bytepool.Options{})},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPool(t, o)
			for seed := range uint64(3) {
				shuffle(t, p, seed, 4000, func(live []part, freed []byte) {
					if freed != nil && (p.Owns(freed) || p.TryFreePart(freed[len(freed)/2:]) == nil) {
						t.Fatalf("seed %d: freed bytes still count as live", seed)
					}
					total := 0
					for _, l := range live {
						total += len(l.b)
					}
					wantLive(t, p, total)
				})
				if p.Trim(); p.Stats().Committed != 0 {
					t.Fatalf("an empty pool holds %+v after Trim", p.Stats())
				}
			}
		})
	}
}

func TestBadFreesThenEightGoroutines(t *testing.T) {
	p := newPool(t, bytepool.Options{})
	b := p.Alloc(100)
	p.Free(nil)
	p.Free([]byte{})
	p.FreePart(b[:0])
	_ = testkit.PanicsWith(t, memyard.ErrInvalidFree, func() { p.Free(make([]byte, 10)) })
	p.FreePart(b[40:60])
	for _, overlap := range [][]byte{b[40:60], b[45:50], b[30:41], b[59:70], b} {
		_ = testkit.PanicsWith(t, memyard.ErrDoubleFree, func() { p.FreePart(overlap) })
	}
	_ = testkit.PanicsWith(t, memyard.ErrDoubleFree, func() { p.Free(b[:1]) })
	wantLive(t, p, 80)

	var wg sync.WaitGroup
	for seed := range uint64(8) {
		wg.Go(func() { shuffle(t, p, seed, 3000, func([]part, []byte) {}) })
	}
	wg.Wait()
	wantLive(t, p, 80)
}

func TestFreeFromAnotherGoroutine(t *testing.T) {
	p := newPool(t, bytepool.Options{})
	sent := make(chan []byte, 256)
	go func() {
		defer close(sent)
		for i := range 20000 {
			b := p.AllocUninit(1 + i%1500)
			testkit.Fill(b, byte(len(b)))
			sent <- b
		}
	}()
	for b := range sent {
		if !testkit.IsFilled(b, byte(len(b))) {
			t.Error("a buffer was overwritten on its way")
		}
		p.Free(b[:0])
	}
	if s := p.Stats(); s.Live != 0 || s.Allocs != 20000 || s.Frees != 20000 {
		t.Fatalf("stats are %+v", s)
	}
}

func TestOneOfTwoRacingFreesWins(t *testing.T) {
	if xunsafe.RaceEnabled {
		t.Skip("the detector rightly reports this")
	}
	p := newPool(t, bytepool.Options{})
	for range 2000 {
		b := p.Alloc(64)
		other := make(chan error)
		go func() { other <- p.TryFree(b) }()
		if mine, theirs := p.TryFree(b), <-other; (mine == nil) == (theirs == nil) {
			t.Fatalf("the frees gave %v and %v", mine, theirs)
		}
	}
}

func TestSizesAtTheEdges(t *testing.T) {
	p := newPool(t, bytepool.Options{})
	if b := p.Alloc(0); b == nil || cap(b) != 0 {
		t.Errorf("Alloc(0) = %#v", b)
	}
	_ = testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { p.Alloc(-1) })
	_ = testkit.PanicsWith(t, memyard.ErrOutOfMemory, func() { p.AllocUninit(math.MaxInt) })
	if s := p.Stats(); s != (memyard.Stats{}) {
		t.Errorf("stats are %+v", s)
	}
}

func TestClose(t *testing.T) {
	budget := memyard.NewBudget(1 << 30)
	p := bytepool.New(bytepool.Options{Budget: budget})
	var b []byte
	for range 100 {
		b = p.Alloc(10_000)
	}
	if err := errors.Join(p.Close(), p.Close()); err != nil {
		t.Fatal(err)
	}
	p.Trim()
	_ = testkit.PanicsWith(t, memyard.ErrClosed, func() { p.Alloc(1) })
	_ = testkit.PanicsWith(t, memyard.ErrClosed, func() { p.Alloc(0) })
	_ = testkit.PanicsWith(t, memyard.ErrClosed, func() { p.Free(b) })
	if s := p.Stats(); p.Owns(b) || s.Live != 0 || s.Committed != 0 || budget.Used() != 0 {
		t.Fatalf("stats are %+v with %d charged", s, budget.Used())
	}
}

func TestNoGoAllocationOnceWarm(t *testing.T) {
	p := newPool(t, bytepool.Options{})
	bodies := make([][]byte, 256)
	packets := func() {
		for i := range 10 * len(bodies) {
			p.FreePart(bodies[i%len(bodies)])
			b := p.Keep(p.Alloc(1600), 100+i%1000)
			p.FreePart(b[:12])
			bodies[i%len(bodies)] = b[12:]
		}
	}
	for range 10 {
		packets()
	}
	if n := testing.AllocsPerRun(10, packets); n != 0 {
		t.Fatalf("%v Go allocations a round", n)
	}
}
