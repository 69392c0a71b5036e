package bytepool_test

import (
	"errors"
	"sync"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/bytepool"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/testkit"
)

// countingBacking hands out dirty slabs that lie edge to edge.
type countingBacking struct {
	memory       []byte
	allocs, held int
}

func (c *countingBacking) TryAlloc(int) ([]byte, error) { return nil, errors.ErrUnsupported }

func (c *countingBacking) TryAllocUninit(n int) ([]byte, error) {
	if n > len(c.memory) {
		return nil, memyard.ErrOutOfMemory
	}
	b := c.memory[:n:n]
	testkit.Fill(b, 0xff)
	c.memory, c.allocs, c.held = c.memory[n:], c.allocs+1, c.held+n
	return b, nil
}

func (c *countingBacking) Free(b []byte) { c.held -= cap(b) }

func TestPairsAtTheEdgeOfASlabReuseTheSpare(t *testing.T) {
	memory := make([]byte, 1<<20)
	backing := &countingBacking{memory: memory}
	p := newPool(t, bytepool.Options{Backing: backing})
	p.Alloc(1)
	first := backing.held
	p.Alloc(first - 1)
	for range 1000 {
		b := p.Alloc(64)
		if !testkit.IsFilled(b, 0) {
			t.Fatal("the backing's old bytes show")
		}
		p.Free(b)
	}
	if backing.allocs != 2 {
		t.Fatalf("%d slabs were fetched, want 2", backing.allocs)
	}
	p.Alloc(64)
	_ = testkit.PanicsWith(t, memyard.ErrInvalidFree, func() { p.FreePart(memory[first-1 : first+1]) })
	if p.Close(); backing.held != 0 {
		t.Fatalf("%d bytes were not given back", backing.held)
	}
}

func TestEmptySlabsGoBack(t *testing.T) {
	before := vmem.Reserved()
	p := newPool(t, bytepool.Options{})
	if vmem.Reserved() != before {
		t.Fatal("a new pool maps memory")
	}
	for range 2 {
		var live [][]byte
		for range 5000 {
			live = append(live, p.AllocUninit(8000))
		}
		live = append(live, p.AllocUninit(9<<20))
		for _, b := range live {
			p.Free(b)
		}
		if held := vmem.Reserved() - before; held > 2<<20 {
			t.Fatalf("an empty pool maps %d bytes", held)
		}
	}
}

func TestLargeZeroedBufferStaysUntouched(t *testing.T) {
	before := testkit.RSS(t)
	newPool(t, bytepool.Options{}).Alloc(256 << 20)
	if grown := testkit.RSS(t) - before; grown > 64<<20 {
		t.Fatalf("RSS grew by %d bytes", grown)
	}
}

func TestBudgetIsUsedUpAndNeverPassed(t *testing.T) {
	const limit = 3<<20 + 300<<10
	budget := memyard.NewBudget(limit)
	p := newPool(t, bytepool.Options{Budget: budget})
	var last []byte
	for {
		b, err := p.TryAlloc(1000)
		if errors.Is(err, memyard.ErrOutOfMemory) {
			break
		}
		last = b
	}
	if s := p.Stats(); s.Committed != budget.Used() || s.Live < limit*9/10 {
		t.Fatalf("stats are %+v with %d charged", s, budget.Used())
	}
	p.Free(last)
	p.Alloc(1000)
}

func TestSpentBudgetTakesAnotherPoolsSpare(t *testing.T) {
	o := bytepool.Options{Budget: memyard.NewBudget(1 << 20)}
	idle, busy := newPool(t, o), newPool(t, o)
	idle.Free(idle.Alloc(1 << 20))
	busy.Alloc(1 << 20)
	if s := idle.Stats(); s.Committed != 0 {
		t.Fatalf("the idle pool holds %+v", s)
	}
}

func TestBackingIsChargedOnce(t *testing.T) {
	budget := memyard.NewBudget(1 << 30)
	backing := newPool(t, bytepool.Options{Budget: budget})
	newPool(t, bytepool.Options{Budget: budget, Backing: backing}).Alloc(1 << 20)
	if want := backing.Stats().Committed; budget.Used() != want {
		t.Fatalf("%d bytes are charged, want %d", budget.Used(), want)
	}
}

// Pools that grow make each other trim, into the backing that they all wait for.
func TestPoolsComeAndGoUnderASpentBudget(t *testing.T) {
	budget := memyard.NewBudget(1 << 20)
	backing := bytepool.New(bytepool.Options{Budget: budget})
	var wg sync.WaitGroup
	for range 6 {
		wg.Go(func() {
			for range 60 {
				p := bytepool.New(bytepool.Options{Budget: budget.Child(600 << 10), Backing: backing})
				for n := 1; n < 1<<20; n *= 7 {
					b, _ := p.TryAllocUninit(n)
					p.Free(b)
				}
				p.Close()
			}
		})
	}
	wg.Wait()
	wantLive(t, backing, 0)
	if backing.Close(); budget.Used() != 0 {
		t.Fatalf("%d bytes stay charged", budget.Used())
	}
}

func TestRefusalByTheOSLeavesThePoolUsable(t *testing.T) {
	p := newPool(t, bytepool.Options{})
	kept := p.Alloc(10)
	restore := vmem.FailWhen(func() bool { return true })
	_, err := p.TryAlloc(1 << 20)
	restore()
	if !errors.Is(err, memyard.ErrOutOfMemory) || !p.Owns(kept) {
		t.Fatalf("got %v", err)
	}
	p.Alloc(1 << 20)
	wantLive(t, p, 10+1<<20)
}

// The pool is not locked while it fetches a slab, so another goroutine may make
// room in an older one. The refusal hook runs at that moment.
func TestFreeWhileASlabIsFetched(t *testing.T) {
	for _, size := range []int{100, 300 << 10, 1 << 20} {
		p := newPool(t, bytepool.Options{})
		dirty := p.Alloc(5 << 20)
		testkit.Fill(dirty, 0xff)
		free := sync.OnceFunc(func() { p.FreePart(dirty[1 : 2<<20]) })
		p.FreePart(dirty[:1])
		restore := vmem.FailWhen(func() bool { free(); return false })
		b := p.Alloc(size)
		restore()
		if !testkit.IsFilled(b, 0) {
			t.Errorf("%d bytes are not zeroed", size)
		}
		p.Free(b)
		p.FreePart(dirty[2<<20:])
		if p.Trim(); p.Stats().Committed != 0 {
			t.Errorf("after %d bytes, an empty pool holds %+v", size, p.Stats())
		}
	}
}

func TestRepeatedBurstsSettleInOneSlab(t *testing.T) {
	for _, burst := range []struct{ count, size int }{{10, 16 << 10}, {40, 1500}, {100, 9000}, {3, 16 << 10}} {
		backing := &countingBacking{memory: make([]byte, 8<<20)}
		p := newPool(t, bytepool.Options{Backing: backing})
		buffers, warm := make([][]byte, burst.count), 0
		for round := range 6 {
			for i := range buffers {
				buffers[i] = p.AllocUninit(burst.size)
			}
			for _, b := range buffers {
				p.Free(b)
			}
			if round == 1 {
				warm = backing.allocs
			}
		}
		if backing.allocs != warm {
			t.Errorf("%+v: %d more slabs once warm", burst, backing.allocs-warm)
		}
	}
}
