package offcache

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/testkit"
	"github.com/memyard/memyard/malloc"
)

func TestCachesShareABudget(t *testing.T) {
	skipUnderRace(t)
	const limit = 16 << 20
	for _, size := range []int{1000, 300_000} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			o := Options{MaxBytes: 2 * limit, Budget: memyard.NewBudget(limit)}
			first, second := open(t, o), open(t, o)
			defer first.Close() // before the cleanup of second looks at the process's mappings
			setRange(t, first, 0, limit/size*5/4, size)
			setRange(t, second, 0, limit/size, size)
			for _, c := range []*Cache{first, second} {
				if held := c.Stats().Committed; held < limit*2/5 || held > limit*3/5 {
					t.Errorf("a cache holds %d bytes of %d", held, limit)
				}
			}
		})
	}
}

func TestBusyCacheYieldsToAHeap(t *testing.T) {
	const limit, blockSize = 16 << 20, 64 << 10
	budget := memyard.NewBudget(limit)
	var evicted atomic.Uint64
	c := open(t, Options{MaxBytes: 2 * limit, Budget: budget, OnEvict: func(_, _ []byte, _ Reason) { evicted.Add(1) }})
	setRange(t, c, 0, limit/4000, 4000)
	h := malloc.NewHeap(malloc.Options{Budget: budget})
	defer h.Close()

	var wg sync.WaitGroup
	var stop atomic.Bool
	wg.Go(func() {
		value := make([]byte, 20_000)
		for id := 1 << 20; !stop.Load() && !t.Failed(); id++ {
			if err := c.Set(keyOf(id), value[:id%20*1000]); err != nil {
				t.Error(err)
			}
		}
	})
	var blocks [limit / 2 / blockSize][]byte
	for i := 0; i < 4*len(blocks) && !t.Failed(); i++ {
		b := &blocks[i%len(blocks)]
		if *b != nil {
			h.Free(*b)
		}
		var err error
		if *b, err = h.TryAlloc(blockSize); err != nil {
			t.Errorf("block %d: %v", i, err)
		}
	}
	stop.Store(true)
	wg.Wait()
	testkit.Eventually(t, "OnEvict has heard of every eviction", func() bool { return evicted.Load() == c.Counts().Evictions })
}

func TestFailedSetChangesNothing(t *testing.T) {
	for name, squeeze := range map[string]func(*testing.T, *memyard.Budget){
		"budget": func(t *testing.T, b *memyard.Budget) { must(t, b.TryReserve(10<<20)) },
		"OS":     func(t *testing.T, _ *memyard.Budget) { t.Cleanup(vmem.FailWhen(func() bool { return true })) },
	} {
		t.Run(name, func(t *testing.T) {
			budget := memyard.NewBudget(16 << 20)
			c := open(t, Options{MaxBytes: 32 << 20, Budget: budget})
			old, large := bytes.Repeat([]byte{7}, 100_000), make([]byte, 7<<20)
			must(t, c.Set(nil, old))
			setRange(t, c, 0, 4000, 1000)
			squeeze(t, budget)
			before := c.Stats()
			for _, err := range []error{c.Set(nil, large), c.Update(nil, func([]byte, bool) ([]byte, bool) { return large, true })} {
				if !errors.Is(err, memyard.ErrOutOfMemory) {
					t.Errorf("got %v", err)
				}
			}
			after := c.Stats()
			if got, _ := c.Get(nil, nil); !bytes.Equal(got, old) || after.Live != before.Live || after.Committed > before.Committed {
				t.Errorf("%+v became %+v, and the old value has %d bytes", before, after, len(got))
			}
			must(t, c.Set(nil, large[:3<<20])) // which fits by evicting
		})
	}
}

func TestSetThatHasEvictedSucceedsWhateverOthersTake(t *testing.T) {
	t.Run("its own entries", func(t *testing.T) { testSetThatHasEvictedSucceeds(t, false) })
	t.Run("another cache's", func(t *testing.T) { testSetThatHasEvictedSucceeds(t, true) })
}

func testSetThatHasEvictedSucceeds(t *testing.T, fromOther bool) {
	o, large := Options{MaxBytes: 8 << 20, Budget: memyard.NewBudget(8 << 20)}, make([]byte, 2<<20)
	c, budget := open(t, o), o.Budget
	victim, room := c, int64(len(large))+256<<10
	if fromOther { // which yields only while it is the larger
		victim, room = open(t, o), 2*room
		defer c.Close() // before the cleanup of victim looks at the process's mappings
	}
	must(t, budget.TryReserve(budget.Limit()-room))
	for range shortened(4) {
		c.Clear()
		victim.Clear()
		setRange(t, victim, 0, int(room/330), 300)
		before := victim.Counts().Evictions
		var wg sync.WaitGroup
		wg.Go(func() {
			if err := c.Set(nil, large); err != nil {
				t.Error(err)
			}
		})
		for victim.Counts().Evictions == before && !t.Failed() {
			runtime.Gosched()
		}
		testkit.Eventually(t, "the other owner gets its memory", func() bool { return budget.TryReserve(room-1<<20) == nil })
		wg.Wait()
		budget.Release(room - 1<<20)
	}
}

func TestTinyBudgetRefusesWithoutSpinning(t *testing.T) {
	for left := int64(0); left < 48<<10; left += 4 << 10 {
		budget := memyard.NewBudget(1 << 20)
		c := open(t, Options{MaxBytes: 1 << 20, Budget: budget})
		must(t, budget.TryReserve(budget.Limit()-budget.Used()-left))
		for id, size := range []int{10, 3000, 10, 9000, 10} {
			err := c.Set(keyOf(id), make([]byte, size))
			mustFit := left >= max(32<<10, int64(vmem.PageSize()))
			if (err == nil) != (hitsInRange(c, id, id+1) == 1) || err != nil && (mustFit || !errors.Is(err, memyard.ErrOutOfMemory)) {
				t.Errorf("%d bytes with %d left: %v", size, left, err)
			}
		}
		must(t, c.Close())
	}
}

// Each hold of a shard's lock makes one batch of notices, which shows the work done in it.
func TestLargeSetHoldsNoShardForLong(t *testing.T) {
	skipUnderRace(t)
	for _, policy := range []Policy{ScanResistant, LRU} {
		c := open(t, Options{MaxBytes: 8 << 20, Policy: policy, OnEvict: func(_, _ []byte, _ Reason) {}})
		setRange(t, c, 0, 70_000, 90)
		w, ev := write{hash: c.hasher.Bytes(nil), value: make([]byte, 4<<20), expiry: never}, evictionState{}
		_, err := c.store(&w, &ev)
		must(t, err)
		evicted := 0
		for n := ev.notices.first; n != nil; n = n.next {
			if evicted += len(n.list); len(n.list) > mostSteps {
				t.Fatalf("%d entries were evicted in one hold", len(n.list))
			}
		}
		if evicted < 20_000 {
			t.Errorf("only %d entries were evicted", evicted)
		}
	}
}

func TestLargeSetAsksForMemoryWithNoShardLocked(t *testing.T) {
	const wholePageRequests = 2<<20/(64<<10) - 1 // at least, with any size of OS page
	c, asked := open(t, Options{MaxBytes: 8 << 20}), 0
	setRange(t, c, 0, 100, 10)
	defer vmem.FailWhen(func() bool {
		if asked < wholePageRequests {
			mustEnd(t, "a read of the key's shard", func() { c.Get(nil, nil) })
			asked++
		}
		return false
	})()
	if must(t, c.Set(nil, make([]byte, 2<<20))); asked < wholePageRequests {
		t.Errorf("the shard was free for only %d requests to the OS", asked)
	}
}

func TestReplacingALargeValueEvictsNoOther(t *testing.T) {
	c := open(t, Options{MaxBytes: 8 << 20})
	setRange(t, c, 0, 4000, 1000)
	for range 3 {
		must(t, c.Set(nil, make([]byte, 3<<20)))
	}
	if n := c.Counts().Evictions; n != 0 {
		t.Errorf("%d evictions", n)
	}
}

func TestRacingLargeWritesAllFitASqueezedBudget(t *testing.T) {
	budget := memyard.NewBudget(32 << 20)
	c := open(t, Options{MaxBytes: 32 << 20, Budget: budget})
	must(t, budget.TryReserve(31<<20))
	var wg sync.WaitGroup
	for worker := range 6 {
		wg.Go(func() {
			random, value := rand.New(rand.NewPCG(uint64(worker), 2)), make([]byte, 800_000)
			for range 200 {
				if err := c.Set(keyOf(random.Int()), value[:random.IntN(len(value))>>random.IntN(2)>>(random.IntN(2)*12)]); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	wg.Wait()
}

func TestSetMaxBytes(t *testing.T) {
	var heard uint64
	c := open(t, Options{MaxBytes: 16 << 20, OnEvict: func(_, _ []byte, _ Reason) { heard++ }})
	setRange(t, c, 0, 14_000, 1000)
	hitsInRange(c, 5000, 6000)
	must(t, c.SetMaxBytes(4<<20))
	if s := c.Stats(); s.Committed > 4<<20 || s.Live < 3<<20 || hitsInRange(c, 5000, 6000) != 1000 || heard != c.Counts().Evictions {
		t.Errorf("%+v, with %d of the hot entries and %d notices", s, hitsInRange(c, 5000, 6000), heard)
	}
	if err := c.Set(nil, make([]byte, 3<<20)); !errors.Is(err, ErrTooLarge) || c.MaxBytes() != 4<<20 {
		t.Errorf("got %v", err)
	}
	if err := c.SetMaxBytes(1); !errors.Is(err, memyard.ErrInvalidArgument) {
		t.Errorf("got %v", err)
	}
	must(t, c.SetMaxBytes(24<<20))
	evictions := c.Counts().Evictions
	if setRange(t, c, 20_000, 20_180, 100_000); c.Counts().Evictions != evictions {
		t.Errorf("it evicts with %+v", c.Stats())
	}
}

// Where the OS takes memory back in larger units than the cache's pages, entries must move.
func TestShrinkingHugePagesEvictsLittleMoreThanItMust(t *testing.T) {
	skipUnderRace(t)
	c, random := open(t, Options{MaxBytes: 34 << 20, HugePages: true}), rand.New(rand.NewPCG(9, 9))
	buffer := make([]byte, 200_000)
	for c.Counts().Evictions < 3000 { // rewrites scatter the entries of each age over all the memory
		key := keyOf(random.IntN(5000))
		must(t, c.SetWithTTL(key, stamp(buffer, key, 13+random.IntN(len(buffer)-13)>>random.IntN(12), key[0]), time.Duration(key[1]%2)*time.Hour))
	}
	for _, maxBytes := range []int64{27 << 20, 17 << 20} {
		must(t, c.SetMaxBytes(maxBytes))
		if s := c.Stats(); s.Committed > maxBytes || s.Live < maxBytes*3/4 {
			t.Errorf("%+v under a limit of %d", s, maxBytes)
		}
		for key, value := range c.All() {
			if !isWhole(key, value) {
				t.Fatalf("key %v has a torn or foreign value", key)
			}
		}
	}
}
