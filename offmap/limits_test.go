package offmap

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"runtime/metrics"
	"slices"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/internal/testkit"
)

// intMap is any kind of map, with numbers for keys.
type intMap struct {
	add    func(key int) error
	remove func(key int) bool
	keys   func(yield func(key int) bool)
	stats  func() memyard.Stats
}

func eachKind(t *testing.T, run func(*testing.T, intMap)) {
	t.Run("Map", func(t *testing.T) {
		m := New[int, int](Options{})
		defer m.Close()
		keys := func(yield func(int) bool) { m.All()(func(key, _ int) bool { return yield(key) }) }
		run(t, intMap{func(key int) error { return m.Set(key, key) }, m.Delete, keys, m.Stats})
	})
	t.Run("Bytes", func(t *testing.T) {
		m := NewBytes(Options{})
		defer m.Close()
		values := ValuesOf[int](m)
		keys := func(yield func(int) bool) { values.All()(func(_ []byte, key int) bool { return yield(key) }) }
		run(t, intMap{func(key int) error { return values.Set(keyOf(key), key) }, func(key int) bool { return m.Delete(keyOf(key)) }, keys, m.Stats})
	})
	t.Run("Concurrent", func(t *testing.T) {
		m := NewConcurrent[int, int](Options{Budget: memyard.NewBudget(2 * leastShardBytes)})
		defer m.Close()
		keys := func(yield func(int) bool) { m.All()(func(key, _ int) bool { return yield(key) }) }
		run(t, intMap{func(key int) error { return m.Set(key, key) }, m.Delete, keys, m.Stats})
	})
}

func firstKeys(m intMap, n int) (keys []int) {
	m.keys(func(key int) bool {
		keys = append(keys, key)
		return len(keys) < n
	})
	return keys
}

func TestSteadySizeKeepsASteadyFootprint(t *testing.T) {
	if xunsafe.RaceEnabled && testing.Short() {
		t.Skip("it is about scale, and has one goroutine")
	}
	size, turnovers := 18_000, 3
	if xunsafe.RaceEnabled || testing.Short() {
		turnovers = 1
	}
	for name, leavers := range map[string]func(m intMap, oldest int) []int{
		"the first":      func(m intMap, _ int) []int { return firstKeys(m, 1) },
		"the first half": func(m intMap, _ int) []int { return firstKeys(m, size/2) },
		"the last tenth": func(m intMap, _ int) []int { return firstKeys(m, size)[size-size/10:] },
		"the oldest":     func(_ intMap, oldest int) []int { return []int{oldest} },
	} {
		t.Run(name, func(t *testing.T) {
			eachKind(t, func(t *testing.T, m intMap) {
				next := 0
				for ; next < size; next++ {
					must(t, m.add(next))
				}
				full := m.stats().Committed
				for next < size*(1+turnovers) {
					keys := leavers(m, next-size)
					for _, key := range keys {
						m.remove(key)
					}
					for range keys {
						must(t, m.add(next))
						next++
					}
				}
				// Buckets are now less evenly filled, and memory is committed some OS pages at a time.
				if now := m.stats().Committed; now > full*8/5+4*int64(vmem.PageSize()) {
					t.Errorf("the footprint grew from %d to %d bytes", full, now)
				}
			})
		})
	}
}

func TestRoomOfDeletedEntriesServesOneThatIsRefused(t *testing.T) {
	m := NewBytes(Options{Budget: memyard.NewBudget(4 << 20)})
	defer m.Close()
	count, value := 0, make([]byte, 100)
	for m.Set(keyOf(count), value) == nil {
		count++
	}
	for id := range count {
		if id%50 != 0 {
			m.Delete(keyOf(id))
		}
	}
	for key := range m.All() {
		own := bytes.Clone(key)
		must(t, m.Set(key, make([]byte, 500<<10)))
		if got, _ := m.Get(nil, own); len(got) != 500<<10 {
			t.Errorf("a key that was a view has %d bytes", len(got))
		}
		break
	}
}

// Past 32 MiB a map commits huge pages ahead of need, which no refusal may be due to.
func TestALargeMapUsesAllOfItsBudget(t *testing.T) {
	const limit, valueSize = 39 << 20, 2000
	budget, reserved := memyard.NewBudget(limit), vmem.Reserved()
	m, count := NewBytes(Options{Budget: budget}), 0
	for m.Set(keyOf(count), bytes.Repeat([]byte{byte(count)}, valueSize)) == nil {
		count++
	}
	if count*valueSize < limit/100*96 {
		t.Errorf("refused after %d entries, with %+v", count, m.Stats())
	}
	for key, value := range m.All() {
		if !testkit.IsFilled(value, key[0]) {
			t.Fatalf("key %v has lost its value", key)
		}
	}
	if must(t, m.Close()); budget.Used() != 0 || vmem.Reserved() != reserved {
		t.Errorf("%d bytes stay charged and %d mapped", budget.Used(), vmem.Reserved()-reserved)
	}
}

func TestAFailedCallChangesNothing(t *testing.T) {
	budget := memyard.NewBudget(1 << 20)
	m := NewBytes(Options{Budget: budget})
	defer m.Close()
	for id := range 3000 {
		must(t, m.Set(keyOf(id), bytes.Repeat([]byte{byte(id)}, 40)))
	}
	for id := range 1500 {
		m.Delete(keyOf(2 * id)) // so that there are cells to move
	}
	stats, used, huge, seen := m.Stats(), budget.Used(), make([]byte, 2<<20), 0
	for key, value := range m.All() {
		id := key[0]
		for _, err := range []error{
			m.Set(key, huge), m.Set(keyOf(-1), huge), m.Grow(1 << 20), m.Grow(math.MaxInt),
			m.Update(key, func([]byte, bool) ([]byte, bool) { return huge, true }),
		} {
			if !errors.Is(err, memyard.ErrOutOfMemory) {
				t.Fatalf("got %v", err)
			}
		}
		if seen++; key[0] != id || !testkit.IsFilled(value, id) {
			t.Fatal("a view has changed")
		}
	}
	if seen != 1500 || m.Stats() != stats || budget.Used() != used {
		t.Errorf("saw %d entries; %+v became %+v, and %d bytes charged became %d", seen, stats, m.Stats(), used, budget.Used())
	}
}

func TestGrowMakesRoomUntilTrim(t *testing.T) {
	m := filledMap(t, 100)
	must(t, m.Grow(50_000))
	grown := m.Stats().Committed
	for _, key := range rand.New(rand.NewPCG(1, 2)).Perm(50_000) {
		m.Delete(key % 100) // thins the buckets
		must(t, m.Set(100+key, key))
	}
	if now := m.Stats().Committed; now != grown {
		t.Errorf("the footprint went from %d to %d bytes", grown, now)
	}
	for _, key := range slices.Collect(func(yield func(int) bool) { m.All()(func(key, _ int) bool { return yield(key) }) }) {
		m.Delete(key)
	}
	if m.Trim(); m.Stats().Committed != 0 {
		t.Errorf("Trim leaves %+v", m.Stats())
	}
	if err := m.Grow(-1); !errors.Is(err, memyard.ErrInvalidArgument) {
		t.Errorf("a negative count gives %v", err)
	}
}

func TestGrowThatTheOSRefusesHalfwayIsUndone(t *testing.T) {
	m, calls := filledMap(t, 2000), 0
	m.Trim()
	before := m.Stats().Committed
	defer vmem.FailWhen(func() bool { calls++; return calls > 10 })()
	if err := m.Grow(1 << 20); !errors.Is(err, memyard.ErrOutOfMemory) {
		t.Fatal(err)
	}
	if value, _ := m.Get(77); value != 77 || m.Len() != 2000 || m.Stats().Committed > before+4*int64(vmem.PageSize()) {
		t.Errorf("%d entries take %d bytes, from %d", m.Len(), m.Stats().Committed, before)
	}
}

func stopsOfTheWorld() (stops uint64) {
	sample := []metrics.Sample{{Name: "/sched/pauses/total/other:seconds"}}
	metrics.Read(sample)
	for _, n := range sample[0].Value.Float64Histogram().Counts {
		stops += n
	}
	return stops
}

func TestLargeValuesNeverStopTheWorld(t *testing.T) {
	testkit.Isolate(t, func() {
		m, value, before := NewBytes(Options{}), make([]byte, 3000), stopsOfTheWorld()
		for _, giveBack := range []func(){m.Clear, m.Trim, m.Clear, func() { must(t, m.Close()) }} {
			for id := range 2000 {
				must(t, m.Set(keyOf(id), value))
				m.Delete(keyOf(id / 2))
			}
			giveBack()
		}
		if stops := stopsOfTheWorld() - before; stops != 0 {
			t.Errorf("the world stopped %d times", stops)
		}
	})
}
