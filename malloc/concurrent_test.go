package malloc

import (
	"errors"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/internal/testkit"
)

// meanwhile keeps changing GOMAXPROCS, trimming and ticking until stop is called.
func meanwhile(h *Heap) (stop func()) {
	var stopped atomic.Bool
	var group sync.WaitGroup
	group.Go(func() {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
		for i := 0; !stopped.Load(); i++ {
			switch i % 8 {
			case 0:
				h.Trim()
			case 1:
				runtime.GOMAXPROCS([]int{4, 1, 2, maxShards + 2, 3}[i/8%5])
			case 2:
				h.Stats()
			default:
				tickNow(h)
			}
			time.Sleep(200 * time.Microsecond)
		}
	})
	return func() {
		stopped.Store(true)
		group.Wait()
	}
}

func TestStress(t *testing.T) {
	for name, o := range map[string]Options{
		"plain":      {},
		"huge pages": {HugePages: true},
		"budget":     {Budget: memyard.NewBudget(16 << 20)},
		"watched":    {Debug: memyard.Debug{ProfileRate: 4096, GuardEvery: 50}},
		"checked":    {Debug: memyard.Debug{GuardEvery: 1, GuardMemory: 1 << 18}},
		"failing OS": {Name: "failing"},
	} {
		t.Run(name, func(t *testing.T) {
			workers := max(uint64(scaled(6)), 3)
			h := newTestHeap(t, o)
			if o.Name == "failing" {
				defer vmem.FailWhen(func() bool { return rand.IntN(50) == 0 })()
			}
			stop := meanwhile(h)
			swapped := make(chan []stampedBlock, workers+1)
			swapped <- nil
			var group sync.WaitGroup
			for seed := range workers {
				group.Go(func() {
					m := &model{t: t, heap: h, random: rand.New(rand.NewPCG(seed, 3)), mayFail: o.Budget != nil || o.Name == "failing"}
					for range max(scaled(3), 2) {
						m.run(scaled(2000))
						swapped <- m.blocks
						m.blocks = <-swapped
					}
					m.freeAll()
				})
			}
			group.Wait()
			stop()
			last := &model{t: t, heap: h, random: rand.New(rand.NewPCG(0, 0)), blocks: <-swapped}
			h.sampler().Drain((*source)(h))
			checkMetadata(t, h, len(last.blocks))
			last.freeAll()
			if s := h.Stats(); s.Live != 0 || s.Allocs != s.Frees {
				t.Errorf("with everything freed: %+v", s)
			}
		})
	}
}

func TestOneOfRacingFreesWins(t *testing.T) {
	h := newTestHeap(t, Options{Debug: memyard.Debug{ProfileRate: 64 << 10, GuardEvery: 100}})
	defer meanwhile(h)()
	for round := range scaled(60) {
		n := sizesOfEachKind[round%len(sizesOfEachKind)]
		blocks := make([][]byte, min(2000, 1+(8<<20)/n))
		for i := range blocks {
			blocks[i] = h.AllocUninit(n)
		}
		var freed, ready atomic.Int64
		var group sync.WaitGroup
		for range 2 {
			group.Go(func() {
				for ready.Add(1); ready.Load() < 2; {
					runtime.Gosched()
				}
				for _, b := range blocks {
					if err := h.TryFree(b); err == nil {
						freed.Add(1)
					} else if !errors.Is(err, memyard.ErrDoubleFree) {
						t.Errorf("the losing free gave %v", err)
					}
				}
			})
		}
		group.Wait()
		if freed.Load() != int64(len(blocks)) {
			t.Fatalf("%d frees of %d blocks succeeded", freed.Load(), len(blocks))
		}
		checkMetadata(t, h, 0)
	}
}

// Bad frees read page words and states with no lock, while spans are replaced
// and segments unmapped under them.
func TestBadFreesDuringChurn(t *testing.T) {
	h := newTestHeap(t, Options{})
	stop := meanwhile(h)
	var target atomic.Uintptr
	var done atomic.Bool
	var group sync.WaitGroup
	group.Go(func() {
		for i := uintptr(0); !done.Load(); i++ {
			// Every size here is a multiple of 32, so no block starts at these addresses.
			if h.free(target.Load()+16+i%4096*32, 0) == nil {
				t.Error("a free of the inside of a block succeeded")
			}
			h.Free(h.Alloc(32))
		}
	})
	blocks := make([][]byte, 300)
	for round := range scaled(300) {
		for i := range blocks {
			blocks[i] = h.AllocUninit(32 << (round % 10))
		}
		target.Store(xunsafe.Address(blocks[0]))
		for _, b := range blocks {
			h.Free(b)
		}
	}
	done.Store(true)
	group.Wait()
	stop()
	checkMetadata(t, h, 0)
}

var racedOn int

func TestRaceDetectorStillSeesUsersRaces(t *testing.T) {
	if !xunsafe.RaceEnabled {
		t.Skip("needs -race")
	}
	if !testkit.IsChild(t) {
		if out, _ := testkit.RunChild(t); strings.Count(out, "WARNING: DATA RACE") != 1 || strings.Contains(out, "(*Heap)") {
			t.Fatalf("want one report, of the test's own race:\n%s", out)
		}
		return
	}
	h := newTestHeap(t, Options{})
	var group sync.WaitGroup
	group.Go(func() {
		racedOn++
		for range 200 {
			h.Free(h.Alloc(64))
		}
	})
	group.Go(func() {
		time.Sleep(50 * time.Millisecond)
		for range 200 {
			h.Free(h.Alloc(1024))
		}
		racedOn++
	})
	group.Wait()
}
