package offmap

import (
	"encoding/json"
	"errors"
	"math"
	"reflect"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/arena"
	"github.com/memyard/memyard/internal/owner/registry"
	"github.com/memyard/memyard/internal/sys/gid"
	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/internal/testkit"
)

func newConcurrent[K comparable, V any](t testing.TB) *Concurrent[K, V] {
	m := NewConcurrent[K, V](Options{})
	t.Cleanup(func() { must(t, m.Close()) })
	return m
}

// newOneShard makes every key meet every other.
func newOneShard(t testing.TB) *Concurrent[int, int] {
	m := NewConcurrent[int, int](Options{Budget: memyard.NewBudget(leastShardBytes)})
	t.Cleanup(func() { must(t, m.Close()) })
	return m
}

// pauseUpdate starts an Update that adds 10 to key, and returns once its function runs.
func pauseUpdate(m *Concurrent[int, int], key int) (finish func() error) {
	in, leave, result := make(chan bool), make(chan bool), make(chan error)
	go func() {
		result <- m.Update(key, func(value *int, _ bool) bool {
			in <- true
			*value += 10
			return <-leave
		})
	}()
	<-in
	return func() error {
		leave <- true
		return <-result
	}
}

// startWaiter returns once write has parked. It runs in a synctest bubble.
func startWaiter(write func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- write() }()
	synctest.Wait()
	return result
}

func TestASlowUpdateDelaysOnlyWritersOfItsKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newOneShard(t)
		must(t, m.Set(1, 1))
		finish := pauseUpdate(m, 1)
		m.Trim()
		if value, _ := m.Get(1); value != 1 || m.Set(2, 2) != nil {
			t.Errorf("a reader sees %d", value)
		}
		waiter := startWaiter(func() error { return m.Update(1, func(value *int, _ bool) bool { *value *= 2; return true }) })
		must(t, errors.Join(finish(), <-waiter))
		if value, _ := m.Get(1); value != 22 {
			t.Errorf("the two updates gave %d", value)
		}
	})
}

func TestAnUpdateFollowsAnEntryThatMoves(t *testing.T) {
	const count, spacing = 3000, 100
	m, finishers := newOneShard(t), map[int]func() error{}
	for key := range count {
		must(t, m.Set(key, key))
	}
	for key := 0; key < count; key += spacing {
		finishers[key] = pauseUpdate(m, key)
	}
	for key := range count {
		if finishers[key] == nil {
			m.Delete(key)
		}
	}
	for key, finish := range finishers {
		must(t, finish())
		if value, _ := m.Get(key); value != key+10 {
			t.Errorf("key %d has %d", key, value)
		}
	}
}

func TestClearAndCloseDoNotWaitForAnUpdate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newOneShard(t)
		must(t, m.Set(1, 1))
		finish := pauseUpdate(m, 1)
		m.Clear()
		if must(t, finish()); m.Len() != 0 {
			t.Error("an update brought back a value from before Clear")
		}
		finish = pauseUpdate(m, 1)
		waiter := startWaiter(func() error { return m.Set(1, 2) })
		must(t, m.Close())
		for _, err := range []error{<-waiter, finish()} {
			if !errors.Is(err, memyard.ErrClosed) {
				t.Errorf("a write across Close gave %v", err)
			}
		}
	})
}

func TestAnUpdateThatEndsBadlyReleasesItsKey(t *testing.T) {
	m, exited := newOneShard(t), make(chan bool)
	must(t, m.Set(1, 1))
	go func() {
		defer close(exited)
		_ = m.Update(1, func(value *int, _ bool) bool { *value = 7; runtime.Goexit(); return true })
	}()
	<-exited
	if gid.Current() != gid.Unknown {
		for _, write := range []func(){func() { _ = m.Set(1, 7) }, func() { m.Delete(1) }, func() { _ = m.Update(1, keepInt) }} {
			testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() {
				_ = m.Update(1, func(*int, bool) bool { write(); return false })
			})
		}
	}
	must(t, m.Update(2, func(value *int, found bool) bool { return *value != 0 || found }))
	must(t, m.Update(1, func(value *int, _ bool) bool { return m.Set(3, *value) == nil }))
	if value, _ := m.Get(3); value != 1 || m.Len() != 2 {
		t.Errorf("the value is %d, of %d entries", value, m.Len())
	}
}

func TestConcurrentRefusesWhatItCannotStore(t *testing.T) {
	type withCallback struct{ Inner struct{ Done func() } }
	err := testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { NewConcurrent[int, withCallback](Options{}) })
	if !strings.Contains(err.Error(), ".Inner.Done") {
		t.Errorf("the field is not named: %v", err)
	}
	testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { NewConcurrent[*int, int](Options{}) })

	type node struct{ Next any }
	m, unstorable := newConcurrent[float64, node](t), node{func() {}}
	must(t, m.Set(0, node{}))
	for _, err := range []error{
		m.Set(0, unstorable), m.Update(0, func(value *node, _ bool) bool { *value = unstorable; return true }),
		m.Set(math.NaN(), node{}), m.Update(math.NaN(), func(*node, bool) bool { return true }),
	} {
		if !errors.Is(err, memyard.ErrInvalidArgument) {
			t.Errorf("got %v", err)
		}
	}
	if value, ok := m.Get(math.Copysign(0, -1)); !ok || value.Next != nil || m.Delete(math.NaN()) {
		t.Errorf("-0 gives %v and %v", value, ok)
	}
	testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { m.GetIn(nil, 0) })
}

func TestNilZeroAndClosedConcurrentMapsAreEmpty(t *testing.T) {
	closed, a := newConcurrent[string, string](t), arena.NewArena(arena.Options{})
	defer a.Close()
	must(t, errors.Join(closed.Set("key", "value"), closed.Close()))
	path := t.TempDir() + "/map"
	for i, m := range []*Concurrent[string, string]{nil, {}, closed} {
		for _, err := range []error{m.Set("key", ""), m.Update("key", func(*string, bool) bool { return true }), m.Save(path), m.Restore(path)} {
			if !errors.Is(err, memyard.ErrClosed) {
				t.Errorf("case %d: got %v", i, err)
			}
		}
		m.Clear()
		m.Trim()
		m.All()(nil)
		_, found := m.Get("key")
		_, foundIn := m.GetIn(a, "key")
		if must(t, m.Close()); found || foundIn || m.Delete("key") || m.Len() != 0 || m.Stats().Committed != 0 {
			t.Errorf("case %d: the map is not empty", i)
		}
	}
}

func TestADroppedConcurrentMapIsFreedWithoutAReport(t *testing.T) {
	testkit.Isolate(t, func() {
		var reports atomic.Int32
		memyard.SetReportHook(func(error) { reports.Add(1) })
		budget, reserved := memyard.NewBudget(1<<30), vmem.Reserved()
		m := NewConcurrent[int, record](Options{Budget: budget})
		for i := range 1000 {
			must(t, m.Set(i, recordOf(i)))
		}
		kept, _ := m.Get(61)
		testkit.Eventually(t, "the map is freed", func() bool {
			runtime.GC()
			return budget.Used() == 0 && vmem.Reserved() == reserved && len(registry.Owners()) == 0
		})
		if runtime.GC(); reports.Load() != 0 || !kept.isWhole() {
			t.Errorf("%d reports; the copy is whole: %v", reports.Load(), kept.isWhole())
		}
	})
}

func TestObserversCountEachByteOnce(t *testing.T) {
	m := NewConcurrent[int64, string](Options{Name: t.Name()})
	defer m.Close()
	must(t, errors.Join(m.Set(1, "short"), m.Set(2, strings.Repeat("x", 4088))))
	if own, seen := m.Stats(), registry.Snapshot()[t.Name()]; own.Live != 13+4096 || seen.Live != own.Live || seen.Committed != own.Committed {
		t.Errorf("the map says %+v, and observers see %+v", own, seen)
	}
}

func TestDeletesInOneShardMakeRoomForAnyOwner(t *testing.T) {
	budget := memyard.NewBudget(4 * leastShardBytes)
	m, count := NewConcurrent[int, [200]byte](Options{Budget: budget}), 0
	defer m.Close()
	for m.Set(count, [200]byte{}) == nil {
		count++
	}
	for key := range count {
		if key%20 != 0 {
			m.Delete(key)
		}
	}
	must(t, budget.TryReserve(budget.Limit()/2))
}

// jsonCodec calls before first, to fail or panic.
type jsonCodec struct{ before func() error }

func (c *jsonCodec) Append(dst []byte, v any) ([]byte, error) {
	text, err := json.Marshal(v)
	return append(dst, text...), errors.Join(err, c.before())
}

func (c *jsonCodec) Decode(src []byte) (v any, err error) {
	err = errors.Join(c.before(), json.Unmarshal(src, &v))
	return v, err
}

func TestACodecOfTheCallersMayFailAndPanic(t *testing.T) {
	succeed := func() error { return nil }
	c, want := &jsonCodec{succeed}, []any{"a", 1.5}
	m := NewConcurrentWithCodec[string, any](Options{}, c)
	defer m.Close()
	must(t, m.Set("key", want))
	for _, c.before = range []func() error{func() error { return errPlanned }, func() error { panic(errPlanned) }} {
		for i, call := range []func() error{
			func() error { return m.Set("key", 1) },
			func() error { return m.Update("key", func(*any, bool) bool { return false }) },
			func() error { return m.Update("new", func(*any, bool) bool { return true }) },
			func() error { m.Get("key"); return nil },
		} {
			if err := recovered(call); !errors.Is(err, errPlanned) {
				t.Errorf("call %d gave %v", i, err)
			}
		}
	}
	c.before = succeed
	path := t.TempDir() + "/map"
	must(t, m.Save(path))
	m.Clear()
	must(t, m.Restore(path))
	if got, _ := m.Get("key"); !reflect.DeepEqual(got, want) || m.Len() != 1 || !m.Delete("key") {
		t.Errorf("got %v", got)
	}
}

func TestConcurrentAllocatesOnlyWhatItReturns(t *testing.T) {
	if xunsafe.RaceEnabled || invariant.Enabled {
		t.Skip("these builds allocate, and drop what is pooled")
	}
	type key struct {
		Tenant string
		ID     int32
	}
	records, counts, a := newConcurrent[key, record](t), newConcurrent[string, int](t), arena.NewArena(arena.Options{})
	defer a.Close()
	k, value, word := key{"tenant", 1}, recordOf(100), []byte("word")
	for _, c := range []struct {
		name string
		most float64
		call func()
	}{
		{"Set", 0, func() { must(t, records.Set(k, value)) }},
		{"Get", 2, func() { records.Get(k) }},
		{"GetIn", 0, func() {
			if got, _ := records.GetIn(a, k); got.Text != value.Text || got.Tags[0] != "100" {
				t.Fatalf("got %v", got)
			}
			a.Reset()
		}},
		{"plain values", 0, func() {
			must(t, errors.Join(counts.Set(string(word), 1), counts.Update(string(word), keepInt)))
			counts.Get(string(word))
			counts.GetMany([]string{string(word)}, func(int, int) {})
			counts.Delete(string(word))
		}},
	} {
		if n := testing.AllocsPerRun(100, c.call); n > c.most {
			t.Errorf("%s makes %v allocations", c.name, n)
		}
	}
}

func TestACopyOfAConcurrentKeepsItsEntries(t *testing.T) {
	service := struct{ seen Concurrent[int, string] }{seen: *NewConcurrent[int, string](Options{})}
	defer service.seen.Close()
	must(t, service.seen.Set(1, "one"))
	for range 5 {
		runtime.GC()
		runtime.Gosched()
	}
	if got, _ := service.seen.Get(1); got != "one" {
		t.Errorf("the copy has %q", got)
	}
}

func TestUpdatesOfKeysWithOneHashAreNoCycle(t *testing.T) {
	m := newOneShard(t)
	m.set.hasher.Drop(math.MaxUint64)
	must(t, m.Update(1, func(*int, bool) bool { return m.Update(2, keepInt) == nil }))
	if m.Len() != 2 {
		t.Errorf("%d entries", m.Len())
	}
	testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { _ = m.Update(1, nil) })
}
