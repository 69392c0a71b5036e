package offcache

import (
	"bytes"
	"encoding/binary"
	"errors"
	"maps"
	"math"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/vmem"
)

func must(t *testing.T, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

func keyOf(id int) []byte { return binary.LittleEndian.AppendUint64(nil, uint64(id)) }

// shortened returns a count or a size, or a quarter of it with -short.
func shortened(n int) int {
	if testing.Short() {
		return n / 4
	}
	return n
}

// open checks at the end that Close gives everything back.
func open(t *testing.T, o Options) *Cache {
	reserved := vmem.Reserved()
	c, err := New(o)
	must(t, err)
	t.Cleanup(func() {
		if must(t, c.Close()); c.Stats().Committed != 0 || vmem.Reserved() != reserved {
			t.Errorf("Close left %+v and %d bytes mapped", c.Stats(), vmem.Reserved()-reserved)
		}
	})
	return c
}

func setRange(t *testing.T, c *Cache, from, to, size int) {
	value := make([]byte, size)
	for id := from; id < to; id++ {
		must(t, c.Set(keyOf(id), value))
	}
}

func hitsInRange(c *Cache, from, to int) (hits int) {
	for id := from; id < to; id++ {
		if _, ok := c.Get(nil, keyOf(id)); ok {
			hits++
		}
	}
	return hits
}

func TestBadArguments(t *testing.T) {
	for _, o := range []Options{{}, {MaxBytes: 1<<20 - 1}, {MaxBytes: math.MaxInt64}, {MaxBytes: 1 << 20, Policy: 9}} {
		if _, err := New(o); !errors.Is(err, memyard.ErrInvalidArgument) {
			t.Errorf("%+v gives %v", o, err)
		}
	}
	c := open(t, Options{MaxBytes: 500 << 30})
	if err := c.SetWithTTL(nil, nil, -1); !errors.Is(err, memyard.ErrInvalidArgument) {
		t.Error(err)
	}
	must(t, c.SetWithTTL(keyOf(0), nil, math.MaxInt64))
	if hitsInRange(c, 0, 1) != 1 || c.Stats().Committed > 1<<20 {
		t.Errorf("one entry is lost or takes %+v", c.Stats())
	}
}

func TestEverySizeRoundTrips(t *testing.T) {
	maxBytes := max(shortened(64<<20), 32<<20)
	c, noise := open(t, Options{MaxBytes: int64(maxBytes)}), make([]byte, maxBytes/2)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise[:maxBytes/7])
	sizes := []int{0, 65_535, 65_536, 512_000, maxBytes / 16, maxBytes/2 - 8}
	for size := 1900; size < 4200; size++ {
		sizes = append(sizes, size)
	}
	for _, size := range sizes {
		must(t, c.Set(keyOf(size), noise[:size]))
	}
	if err := c.Set(keyOf(0), noise); !errors.Is(err, ErrTooLarge) {
		t.Errorf("8 bytes too many give %v", err)
	}
	for _, size := range sizes {
		if got, ok := c.Get(nil, keyOf(size)); !ok || !bytes.Equal(got, noise[:size]) {
			t.Fatalf("%d bytes came back as %d, %v", size, len(got), ok)
		}
	}
}

func TestLifetimesAndReasons(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c *Cache
		reasons, held := map[Reason]int{}, 0
		c = open(t, Options{MaxBytes: 1 << 20, OnEvict: func(_, _ []byte, why Reason) {
			reasons[why]++
			held = c.Len() // would hang under a lock
		}})
		for id := range 1000 {
			must(t, c.SetWithTTL(keyOf(id), nil, time.Duration(id%2)*time.Second))
		}
		time.Sleep(2 * time.Second)
		seen := 0
		for range c.All() {
			seen++
		}
		setRange(t, c, 1000, 5000, 1000)
		want := map[Reason]int{Expired: 500, Evicted: 4500 - held}
		if n := c.Counts(); seen != 500 || !maps.Equal(reasons, want) || n != (Counts{Evictions: uint64(want[Evicted]), Expirations: 500}) {
			t.Errorf("saw %d entries, %v and %+v; want 500 and %v", seen, reasons, n, want)
		}
	})
}

func TestRewritesAreReclaimed(t *testing.T) {
	skipUnderRace(t)
	c := open(t, Options{MaxBytes: 8 << 20})
	count := shortened(8000)
	setRange(t, c, 0, count, 56)
	first := c.Stats().Committed
	for round := range 40 {
		setRange(t, c, 0, count, 56-round%4/3*round)
	}
	if got := c.Stats().Committed; got > first*3/2 || c.Counts().Evictions > 0 {
		t.Errorf("grew from %d to %d bytes, with %+v", first, got, c.Counts())
	}
}

func TestMemoryFollowsTheSizes(t *testing.T) {
	skipUnderRace(t)
	maxBytes := int64(shortened(16 << 20))
	c, id := open(t, Options{MaxBytes: maxBytes}), 0
	for _, size := range []int{60, 1024, 100_000, 300, 3000} {
		count := int(maxBytes) / size * 5 / 4
		setRange(t, c, id, id+count, size)
		id += count
		if s := c.Stats(); s.Committed > maxBytes || size > 60 && s.Live < maxBytes*3/4 {
			t.Errorf("values of %d bytes leave %+v", size, s)
		}
	}
	for key := range c.All() {
		c.Delete(key)
	}
	if c.Trim(); c.Len() != 0 || c.Stats().Committed > 16<<10 {
		t.Errorf("an emptied cache has %d entries and %+v", c.Len(), c.Stats())
	}
}

func TestScanLeavesUsedEntries(t *testing.T) {
	skipUnderRace(t)
	c := open(t, Options{MaxBytes: 2 << 20})
	setRange(t, c, 0, 1000, 500)
	hitsInRange(c, 0, 1000)
	setRange(t, c, 1000, 20_000, 500)
	if hits := hitsInRange(c, 0, 1000); hits != 1000 {
		t.Errorf("%d of 1000 used entries are left", hits)
	}
}

func TestNewWorkingSetIsAdmitted(t *testing.T) {
	skipUnderRace(t)
	c, hits := open(t, Options{MaxBytes: 2 << 20}), 0
	for id := range 10_000 {
		setRange(t, c, id, id+1, 500)
		hitsInRange(c, id, id+1)
	}
	for range 10 {
		hits = 0
		for id := 10_000; id < 12_000; id++ {
			if hitsInRange(c, id, id+1) == 0 {
				setRange(t, c, id, id+1, 500)
			} else {
				hits++
			}
		}
	}
	if hits < 1900 {
		t.Errorf("%d of 2000 keys hit in the tenth round", hits)
	}
}

func TestLRUEvictsInOrderOfUse(t *testing.T) {
	next := 999
	c := open(t, Options{MaxBytes: 1 << 20, Policy: LRU, OnEvict: func(key, _ []byte, _ Reason) {
		if next >= 0 && !bytes.Equal(key, keyOf(next)) {
			t.Fatalf("evicted %v before %d", key, next)
		}
		next--
	}})
	setRange(t, c, 0, 1000, 500)
	for id := 999; id >= 0; id-- {
		c.Get(nil, keyOf(id))
	}
	if setRange(t, c, 1000, 4000, 500); next >= 0 {
		t.Errorf("%d was not evicted", next)
	}
}

func TestSpentBudget(t *testing.T) {
	budget := memyard.NewBudget(8 << 20)
	c := open(t, Options{MaxBytes: 64 << 20, Budget: budget})
	must(t, budget.TryReserve(7<<20))
	setRange(t, c, 0, 5000, 500)
	if err := c.Set(nil, make([]byte, 2<<20)); !errors.Is(err, memyard.ErrOutOfMemory) {
		t.Errorf("got %v", err)
	}
	budget.Release(7 << 20)
	must(t, c.Set(nil, make([]byte, 2<<20)))
	if must(t, c.Close()); budget.Used() != 0 {
		t.Errorf("%d bytes stay charged", budget.Used())
	}
}

func TestAllSeesSteadyKeysOnceWhileTheIndexChanges(t *testing.T) {
	skipUnderRace(t)
	c, seen, steps := open(t, Options{MaxBytes: 7 << 20}), map[string]int{}, 0
	setRange(t, c, 0, 30_000, 0)
	for key := range c.All() {
		seen[string(key)]++
		switch steps++; steps {
		case 700:
			for id := 3000; id < 30_000; id++ {
				c.Delete(keyOf(id))
			}
		case 2000:
			setRange(t, c, 30_000, 50_000, 0)
		}
	}
	for id := range 3000 {
		if n := seen[string(keyOf(id))]; n != 1 {
			t.Fatalf("key %d was seen %d times", id, n)
		}
	}
}

func TestEvictingDoesNotAllocate(t *testing.T) {
	t.Run("limit", func(t *testing.T) { testEvictingDoesNotAllocate(t, Options{MaxBytes: 1 << 20}) })
	t.Run("budget", func(t *testing.T) {
		testEvictingDoesNotAllocate(t, Options{MaxBytes: 64 << 20, Budget: memyard.NewBudget(1 << 20)})
	})
}

func testEvictingDoesNotAllocate(t *testing.T, o Options) {
	c, key, buffer := open(t, o), keyOf(1<<20), make([]byte, 3000)
	setRange(t, c, 0, 1000, len(buffer))
	if n := testing.AllocsPerRun(200, func() {
		key[0]++
		must(t, c.SetWithTTL(key, buffer, time.Hour))
		c.Get(buffer[:0], key)
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestNothingIsEvictedOnceTheBudgetHasRoomAgain(t *testing.T) {
	const size = 4000
	for name, makeRoom := range map[string]func(*Cache, *memyard.Budget){
		"released by another": func(_ *Cache, parent *memyard.Budget) { parent.Release(4 << 20) },
		"trimmed": func(c *Cache, _ *memyard.Budget) {
			for id := range 900 {
				c.Delete(keyOf(id))
			}
			c.Trim()
		},
	} {
		t.Run(name, func(t *testing.T) {
			parent := memyard.NewBudget(7 << 20)
			c := open(t, Options{MaxBytes: 64 << 20, Budget: parent.Child(7 << 20)})
			must(t, parent.TryReserve(4<<20))
			setRange(t, c, 0, 1000, size)
			makeRoom(c, parent)
			before := c.Counts().Evictions
			if setRange(t, c, 1000, 1500, size); before == 0 || c.Counts().Evictions != before {
				t.Errorf("evictions went from %d to %d, with %d bytes of the budget free", before, c.Counts().Evictions, parent.Limit()-parent.Used())
			}
		})
	}
}

func TestTrimLeavesAnEmptyCacheNoPage(t *testing.T) {
	skipUnderRace(t)
	for _, size := range []int{0, 5000, 300_000, 520_000} {
		c := open(t, Options{MaxBytes: 1 << 20})
		id := 0
		for ; c.Counts().Evictions < 3; id++ {
			setRange(t, c, id, id+1, size)
		}
		for id := range id {
			c.Delete(keyOf(id))
		}
		if c.Trim(); c.Stats().Reserved >= 1<<20 {
			t.Errorf("after values of %d bytes: %+v", size, c.Stats())
		}
		must(t, c.Close())
	}
}
