package arena_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/arena"
	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/internal/testkit"
)

func TestARefusalDoesNotVisitLentArenas(t *testing.T) {
	count := 100_000
	if xunsafe.RaceEnabled || invariant.Enabled || testkit.IsEmulated() {
		count = 2000
	}
	budget := memyard.NewBudget(int64(count)*8 + 1000)
	p := arena.NewPool(arena.Options{Budget: budget, ChunkSize: 8})
	lent := make([]*arena.Arena, count)
	for i := range lent {
		if i%10 == 0 {
			p.Do(func(a *arena.Arena) { a.Alloc(8) }) // so that some have been idle
		}
		lent[i] = p.Get()
		lent[i].Alloc(8)
	}
	p.Put(lent[0])
	if got := arena.LeasesToTrim(p); got == 0 || got > count/10+1 {
		t.Fatalf("a trim would visit %d arenas", got)
	}
	if err := budget.TryReserve(1009); !errors.Is(err, memyard.ErrOutOfMemory) {
		t.Fatal(err)
	}
	if got := arena.LeasesToTrim(p); got != 0 {
		t.Fatalf("the next refusal would visit %d arenas", got)
	}
	p.Put(lent[1])
	if got := arena.LeasesToTrim(p); got != 1 {
		t.Fatalf("with one idle, a trim would visit %d arenas", got)
	}
	if err := budget.TryReserve(1016); err != nil {
		t.Errorf("the idle arena was not taken: %v", err)
	}
	for _, a := range lent[2:] {
		p.Put(a)
	}
	p.Close()
}

func TestAHopelessRequestDisturbsNobody(t *testing.T) {
	const limit = 8 << 20
	for _, backing := range []memyard.Allocator{nil, offHeap(t)} {
		budget := memyard.NewBudget(limit)
		o := arena.Options{Budget: budget, Backing: backing}
		a, c, p := arena.NewArena(o), arena.NewConcurrent(o), arena.NewPool(o)
		p.Do(func(idle *arena.Arena) { idle.Alloc(1 << 20) })
		borrowed := p.Get()
		for range 1000 {
			arena.New[holder](a).name = a.CloneToString(c.Alloc(1000))
		}
		p.Put(borrowed)
		a.Reset()
		c.Reset()
		before := [...]arena.Stats{a.Stats(), c.Stats()}
		for _, n := range []int{limit + 1, math.MaxInt / 32} {
			for _, err := range []error{errorOf(a.TryAlloc(n)), errorOf(arena.TryMakeSlice[string](a, 0, n)), errorOf(c.TryAlloc(n))} {
				if !errors.Is(err, memyard.ErrOutOfMemory) {
					t.Fatalf("%d bytes: %v", n, err)
				}
			}
		}
		if after := [...]arena.Stats{a.Stats(), c.Stats()}; after != before || budget.Used() != after[0].Committed+after[1].Committed+p.Stats().Committed {
			t.Errorf("%+v became %+v, with %d charged", before, after, budget.Used())
		}
		if backing != nil && p.Stats().Idle != 1 {
			t.Errorf("the pool was trimmed: %+v", p.Stats())
		}
		_ = errors.Join(a.Close(), c.Close(), p.Close())
	}
}

// spareChunks returns a concurrent arena that holds 1 MiB, nearly all of it spare.
func spareChunks(budget *memyard.Budget) *arena.Concurrent {
	c := arena.NewConcurrent(arena.Options{Budget: budget, ChunkSize: 4 << 10})
	c.Alloc(4 << 10)
	c.Alloc(1<<20 - 4<<10 - 8<<10)
	c.Reset()
	return c
}

func TestOthersGiveUpMemoryOnlyForWhatIsNeeded(t *testing.T) {
	budget := memyard.NewBudget(1<<20 + 256<<10)
	c := spareChunks(budget)
	held := c.Stats().Committed
	a := arena.NewArena(arena.Options{Budget: budget, ChunkSize: 1 << 20})
	defer a.Close()
	if a.Alloc(100); c.Stats().Committed != held {
		t.Error("another owner was trimmed for a chunk that could be smaller")
	}
	if _, err := a.TryAlloc(512 << 10); err != nil || c.Stats().Committed != 4<<10 {
		t.Errorf("%v, while the concurrent arena has %+v", err, c.Stats())
	}
	if b := c.Alloc(8 << 10); !testkit.IsFilled(b, 0) || c.Close() != nil || budget.Used() != a.Stats().Committed {
		t.Errorf("%d bytes are charged", budget.Used())
	}
}

func TestArenasOnOneTightBudgetAreNeverRefusedWhatFits(t *testing.T) {
	const workers, mostEach = 4, 64 << 10
	// An owner in use holds a chunk that it kept and one for its request.
	o := arena.Options{Budget: memyard.NewBudget(workers * 2 * mostEach), ChunkSize: 256, MaxRetained: mostEach}
	var wg sync.WaitGroup
	for g := range uint64(workers) {
		wg.Go(func() {
			random := rand.New(rand.NewPCG(g, 0))
			var pools [6]*arena.Pool
			for i := range pools {
				pools[i] = arena.NewPool(o)
				defer pools[i].Close()
			}
			c := arena.NewConcurrent(o)
			defer c.Close()
			for range 500 {
				p, n := pools[random.IntN(len(pools))], 1+random.IntN(mostEach/2)
				a := p.Get()
				x, errX := a.TryAlloc(n)
				y, errY := c.TryAlloc(n)
				if errX != nil || errY != nil || !testkit.IsFilled(x, 0) || !testkit.IsFilled(y, 0) {
					t.Errorf("%d bytes: %v, %v, or not zero", n, errX, errY)
				}
				testkit.Fill(x, 1)
				testkit.Fill(y, 1)
				p.Put(a)
				c.Reset()
			}
		})
	}
	if wg.Wait(); o.Budget.Used() != 0 {
		testkit.Eventually(t, "nothing is charged", func() bool { return o.Budget.Used() == 0 })
	}
}
