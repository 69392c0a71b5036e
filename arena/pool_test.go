package arena_test

import (
	"errors"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/arena"
	"github.com/memyard/memyard/bytepool"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/internal/testkit"
	"github.com/memyard/memyard/malloc"
)

// eachPool runs test on pools of Go memory and of off-heap memory, and checks that
// Close leaves nothing charged.
func eachPool(t *testing.T, test func(*testing.T, *arena.Pool)) {
	for _, name := range []string{"go", "off-heap"} {
		t.Run(name, func(t *testing.T) {
			o := arena.Options{Budget: memyard.NewBudget(1 << 30)}
			if name == "off-heap" {
				o.Backing = offHeap(t)
			}
			p := arena.NewPool(o)
			test(t, p)
			p.Close()
			testkit.Eventually(t, "nothing is charged", func() bool { return o.Budget.Used() == 0 && p.Stats().Committed == 0 })
		})
	}
}

func TestPoolReusesArenasAndCounts(t *testing.T) {
	eachPool(t, func(t *testing.T, p *arena.Pool) {
		held := p.Get()
		for range 100 {
			p.Do(func(a *arena.Arena) {
				b := a.Alloc(100)
				if a == held || a.Stats().Used != 100 || !testkit.IsFilled(b, 0) {
					t.Fatal("the arena is not empty, or not the borrower's alone")
				}
				testkit.Fill(b, 1)
			})
		}
		if s := p.Stats(); s.Gets != 101 || s.InUse != 1 || s.Idle == 0 || s.Created > 70 || s.Committed != int64(s.Idle)<<10 {
			t.Errorf("%+v", s)
		}
		p.Put(held)
		if p.Trim(); p.Stats() != (arena.PoolStats{Gets: 101, Created: p.Stats().Created}) {
			t.Errorf("after Trim: %+v", p.Stats())
		}
		p.Do(func(a *arena.Arena) { a.Alloc(1) })
	})
}

func TestAWarmPoolMakesNoGoAllocation(t *testing.T) {
	if xunsafe.RaceEnabled {
		t.Skip("sync.Pool drops entries on purpose")
	}
	var p arena.Pool
	if n := testing.AllocsPerRun(100, func() { p.Do(func(a *arena.Arena) { arena.New[holder](a).name = a.CloneString("x") }) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestPoolRefusesMisuse(t *testing.T) {
	eachPool(t, func(t *testing.T, p *arena.Pool) {
		a := p.Get()
		arena.New[holder](a).name = a.CloneString("name")
		if err := a.Close(); !errors.Is(err, memyard.ErrInvalidArgument) {
			t.Errorf("Close of a pooled arena gave %v", err)
		}
		p.Put(a)
		checkRefusesUse(t, a)
		testkit.PanicsWith(t, memyard.ErrDoubleFree, func() { p.Put(a) })
		testkit.PanicsWith(t, memyard.ErrDoubleFree, func() { p.Abandon(a) })
		for _, foreign := range []*arena.Arena{nil, new(arena.Arena), new(arena.Pool).Get()} {
			testkit.PanicsWith(t, memyard.ErrInvalidFree, func() { p.Put(foreign) })
		}
		x, y := p.Get(), p.Get()
		if x == y {
			t.Error("one arena was lent twice")
		}
		p.Put(x)
		p.Put(y)
	})
}

func TestAHugeRequestDoesNotStayInThePool(t *testing.T) {
	eachPool(t, func(t *testing.T, p *arena.Pool) {
		p.Do(func(a *arena.Arena) { a.AllocUninit(100 << 20) })
		if s := p.Stats(); s.Committed > 4<<20 {
			t.Errorf("%+v", s)
		}
	})
}

func TestNoChunkIsLostWhateverTheCollectorDoes(t *testing.T) {
	eachPool(t, func(t *testing.T, p *arena.Pool) {
		arenas := []*arena.Arena{p.Get(), p.Get(), p.Get(), p.Get()}
		var texts []string
		for _, a := range arenas {
			texts = append(texts, a.CloneString("still here"))
		}
		p.Put(arenas[0])
		p.Abandon(arenas[1])
		stillLent := arenas[2]
		clear(arenas) // the last is never put back
		testkit.Eventually(t, "the lost arena is noticed", func() bool { runtime.GC(); return p.Stats().Abandoned == 2 })
		if texts[1] != "still here" || texts[3] != "still here" || p.Stats().InUse != 1 {
			t.Errorf("%q, %+v", texts[1:], p.Stats())
		}
		p.Close()
		testkit.PanicsWith(t, memyard.ErrClosed, func() { p.Get() })
		if stillLent.Alloc(5000); texts[2] != "still here" {
			t.Error("Close took an arena that was in use")
		}
		p.Put(stillLent)
	})
}

func TestTheCollectorTakesIdleArenasOfGoMemory(t *testing.T) {
	budget := memyard.NewBudget(1 << 20)
	p := arena.NewPool(arena.Options{Budget: budget})
	p.Do(func(a *arena.Arena) { a.Alloc(1000) })
	testkit.Eventually(t, "the pool is empty", func() bool {
		runtime.GC()
		return budget.Used() == 0 && p.Stats() == arena.PoolStats{Gets: 1, Created: 1}
	})
}

func TestASpentBudgetEmptiesThePool(t *testing.T) {
	const limit = 8 << 20
	type owner interface {
		memyard.Allocator
		Close() error
	}
	for name, newBacking := range map[string]func(*memyard.Budget) owner{
		"go":       func(*memyard.Budget) owner { return nil },
		"malloc":   func(b *memyard.Budget) owner { return malloc.NewHeap(malloc.Options{Budget: b}) },
		"bytepool": func(b *memyard.Budget) owner { return bytepool.New(bytepool.Options{Budget: b}) },
	} {
		budget := memyard.NewBudget(limit)
		o := arena.Options{Budget: budget}
		if backing := newBacking(budget); backing != nil {
			defer backing.Close()
			o.Backing = backing
		}
		p := arena.NewPool(o)
		defer p.Close()
		a := p.Get()
		p.Do(func(idle *arena.Arena) { idle.AllocUninit(limit / 2) })
		if _, err := a.TryAllocUninit(limit * 5 / 8); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		p.Put(a)
	}
}

func TestAStragglerKeepsItsArena(t *testing.T) {
	budget := memyard.NewBudget(1 << 20)
	usual, strict := arena.NewPool(arena.Options{Budget: budget}), arena.NewPool(arena.Options{Budget: budget, Strict: true})
	var kept []*arena.Arena
	var texts []string
	use := func(a *arena.Arena) { kept, texts = append(kept, a), append(texts, a.CloneString("mine")) }
	strict.Do(use)
	testkit.PanicsWith(t, memyard.ErrClosed, func() { usual.Do(func(a *arena.Arena) { use(a); panic(memyard.ErrClosed) }) })
	for i, p := range []*arena.Pool{strict, usual} {
		next := p.Get()
		next.CloneString("next")
		p.Abandon(next)
		if kept[i].Alloc(100_000); next == kept[i] || texts[i] != "mine" || budget.Used() != 0 {
			t.Errorf("pool %d: the text is %q, with %d charged", i, texts[i], budget.Used())
		}
		testkit.PanicsWith(t, memyard.ErrDoubleFree, func() { p.Put(kept[i]) })
	}
}

func TestPoolUnderContention(t *testing.T) {
	eachPool(t, func(t *testing.T, p *arena.Pool) {
		var done atomic.Bool
		var workers, trimmer sync.WaitGroup
		trimmer.Go(func() {
			for ; !done.Load(); runtime.GC() {
				p.Trim()
				p.Stats()
			}
		})
		for g := range 8 {
			workers.Go(func() {
				for i := range 2000 {
					a := p.Get()
					b := a.Alloc(1 + i)
					testkit.Fill(b, byte(g+1))
					if runtime.Gosched(); !testkit.IsFilled(b, byte(g+1)) {
						t.Error("two goroutines share an arena")
					}
					if i%100 == 0 {
						p.Abandon(a)
					} else {
						p.Put(a)
					}
				}
			})
		}
		workers.Wait()
		done.Store(true)
		trimmer.Wait()
		if s := p.Stats(); s.Gets != 16_000 || s.Abandoned != 160 || s.InUse != 0 {
			t.Errorf("%+v", s)
		}
	})
}

func TestAStragglerGetsNoOffHeapChunkAfterClose(t *testing.T) {
	budget := memyard.NewBudget(1 << 20)
	p := arena.NewPool(arena.Options{Backing: offHeap(t), Budget: budget})
	a := p.Get()
	a.Alloc(10)
	p.Abandon(a)
	p.Close()
	if _, err := a.TryAlloc(5000); !errors.Is(err, memyard.ErrClosed) || budget.Used() != 0 {
		t.Errorf("TryAlloc gave %v, with %d charged", err, budget.Used())
	}
}

func TestCommittedLeavesOutWhatIsAbandonedToTheCollector(t *testing.T) {
	for _, backing := range []memyard.Allocator{nil, offHeap(t)} {
		budget := memyard.NewBudget(1 << 20)
		p := arena.NewPool(arena.Options{Backing: backing, Budget: budget})
		a := p.Get() //memvet:ignore the first turn abandons it
		for range 2 {
			arena.MakeSlice[holder](a, 100, 100)
			a.Alloc(5000)
			if p.Stats().InUse == 1 {
				p.Abandon(a)
			}
			if s := p.Stats(); s.Committed != budget.Used() {
				t.Errorf("%+v with %d charged", s, budget.Used())
			}
		}
		p.Close()
	}
}

//go:noinline
func loseAnArena(p *arena.Pool) { p.Get() }

//go:noinline
func borrowProperly(p *arena.Pool) *arena.Arena { return p.Get() }

func TestLeaksAreBlamedOnTheirOwnGet(t *testing.T) {
	const lost = 200
	var report string
	p := arena.NewPool(arena.Options{Debug: memyard.Debug{TrackLeaks: true, Report: func(err error) { report += err.Error() }}})
	for range lost {
		loseAnArena(p)
	}
	testkit.Eventually(t, "the lost arenas are noticed", func() bool { runtime.GC(); return p.Stats().Abandoned == lost })
	runtime.GC() // later arenas may now get the same addresses
	var borrowed []*arena.Arena
	for range 10 * lost {
		borrowed = append(borrowed, borrowProperly(p))
	}
	for _, a := range borrowed {
		p.Put(a)
	}
	p.Close()
	if !strings.Contains(report, "200 arenas") || !strings.Contains(report, "loseAnArena") || strings.Contains(report, "borrowProperly") {
		t.Error(report)
	}
}
