package offmap

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A record's text follows from its number, so a torn one shows.
type record struct {
	Number int
	Text   string
	Tags   []string
}

func recordOf(number int) record {
	length := number % 150
	if number%61 == 0 {
		length += 3000
	}
	return record{number, strings.Repeat(string(rune('a'+number%26)), length), []string{fmt.Sprint(number)}}
}

func (r record) isWhole() bool { return reflect.DeepEqual(r, recordOf(r.Number)) }

var errPlanned = errors.New("planned panic")

// recovered returns the error that f returns or panics with.
func recovered(f func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = p.(error)
		}
	}()
	return f()
}

// A shadower makes random calls on keys that no other goroutine writes, and holds the
// results against a Go map.
type shadower struct {
	m        *Concurrent[string, record]
	model    map[string]record
	random   *rand.Rand
	isClosed func() bool // whether Close has been called; every later read may miss
}

// step returns errors for a spent budget and a closed map too.
func (s *shadower) step(key string) error {
	want, had := s.model[key]
	if got, ok := s.m.Get(key); (ok != had || !reflect.DeepEqual(got, want)) && (ok || !s.isClosed()) {
		return fmt.Errorf("Get(%q) gave %v and %v, want %v and %v", key, got.Number, ok, want.Number, had)
	}
	next, choice := recordOf(s.random.IntN(1<<20)), s.random.IntN(10)
	keep := choice > 1
	var err error
	switch {
	case choice == 0:
		if s.m.Delete(key) != had && !s.isClosed() {
			return fmt.Errorf("Delete(%q) did not say %v", key, had)
		}
	case choice > 5:
		err = s.m.Set(key, next)
	default:
		err = recovered(func() error {
			return s.m.Update(key, func(value *record, found bool) bool {
				if found != had || !reflect.DeepEqual(*value, want) {
					panic(fmt.Errorf("Update(%q) got %v and %v, want %v and %v", key, value.Number, found, want.Number, had))
				}
				if *value = next; choice == 2 {
					panic(errPlanned)
				}
				return keep
			})
		})
	}
	switch {
	case err == nil && keep:
		s.model[key] = next
	case err == nil:
		delete(s.model, key)
	case errors.Is(err, errPlanned):
		return nil
	}
	return err
}

func TestConcurrentShadowsAMap(t *testing.T) {
	eachTrace(t, func(t *testing.T, tr trace, o Options, random *rand.Rand) {
		m := NewConcurrent[string, record](o)
		defer m.Close()
		m.set.hasher.Drop(tr.drop)
		s, steps := shadower{m, map[string]record{}, random, func() bool { return false }}, min(tr.steps/3, 20_000)
		for step := 1; step <= steps; step++ {
			tr.stored(t, s.step(fmt.Sprint(random.IntN(tr.keys))))
			if step%(steps/3) != 0 {
				continue
			}
			unseen := maps.Clone(s.model)
			for key, value := range m.All() {
				if !reflect.DeepEqual(unseen[key], value) {
					t.Fatalf("step %d: %q is repeated, deleted or wrong", step, key)
				}
				other := fmt.Sprint(random.IntN(tr.keys))
				if tr.drop != 0 {
					other = key // entries with one hash are copied together, so a deleted one might come
				}
				m.Delete(other)
				delete(s.model, other)
				delete(unseen, other)
				delete(unseen, key)
			}
			if m.Trim(); len(unseen) > 0 || m.Len() != len(s.model) {
				t.Fatalf("step %d: %d entries unseen, and %d held of %d", step, len(unseen), m.Len(), len(s.model))
			}
		}
	})
}

// A crowd is goroutines that use one map until it is closed.
type crowd struct {
	t       *testing.T
	m       *Concurrent[string, record]
	closing atomic.Bool
	steps   atomic.Int64
	sum     atomic.Int64 // of the additions to the shared key that succeeded
}

const (
	lastingKeys = 300
	adders      = 2
)

// goOn reports whether a goroutine goes on after err.
func (c *crowd) goOn(err error) bool {
	if err == nil || errors.Is(err, memyard.ErrOutOfMemory) {
		return !c.t.Failed()
	}
	if !errors.Is(err, memyard.ErrClosed) || !c.closing.Load() {
		c.t.Error(err)
	}
	return false
}

func (c *crowd) shadow(id int, random *rand.Rand) {
	s := shadower{c.m, map[string]record{}, random, c.closing.Load}
	for c.goOn(s.step(fmt.Sprint(id, "/", random.IntN(4000)))) {
		if c.steps.Add(1)%16 == 0 {
			runtime.Gosched()
		}
	}
}

// add finds a lost or doubled update: the number may be ahead of the sum only by the
// additions of others that have yet to be counted.
func (c *crowd) add() {
	for {
		before := c.sum.Load()
		err := c.m.Update("shared", func(value *record, _ bool) bool {
			if n := int64(value.Number); n < before || n >= c.sum.Load()+adders {
				c.t.Errorf("the shared number is %d after %d additions", n, before)
			}
			runtime.Gosched()
			*value = recordOf(value.Number + 1)
			return true
		})
		if err == nil {
			c.sum.Add(1)
		} else if !c.goOn(err) {
			return
		}
	}
}

func (c *crowd) read() {
	for i := 0; !c.closing.Load(); i++ {
		least := c.sum.Load()
		if value, ok := c.m.Get("shared"); ok && (int64(value.Number) < least || !value.isWhole()) {
			c.t.Errorf("read %d after %d additions", value.Number, least)
		}
		if i%100 == 0 {
			c.m.GetMany([]string{"lasting1", "0/1", "shared"}, func(_ int, value record) {
				if !value.isWhole() {
					c.t.Errorf("record %d is torn", value.Number)
				}
			})
			runtime.Gosched()
		}
	}
}

func (c *crowd) walk(path string) {
	for !c.closing.Load() {
		seen, lasting := map[string]bool{}, 0
		for key, value := range c.m.All() {
			if seen[key] || !value.isWhole() {
				c.t.Errorf("%q is repeated or torn", key)
			}
			if seen[key] = true; strings.HasPrefix(key, "lasting") {
				lasting++
			}
		}
		if lasting != lastingKeys && !c.closing.Load() {
			c.t.Errorf("All saw %d of the lasting keys", lasting)
		}
		c.m.Trim()
		c.m.Stats()
		c.goOn(c.m.Save(path))
	}
}

func TestCrowdWithBudgetsPanicsAndClose(t *testing.T) {
	steps := int64(8000)
	if xunsafe.RaceEnabled || testing.Short() {
		steps /= 5
	}
	for seed, limit := range []int64{1 << 30, 4 << 20, 1 << 20, 1 << 30} {
		budget, reserved := memyard.NewBudget(limit*int64(max(1, vmem.PageSize()/(16<<10)))), vmem.Reserved()
		c := crowd{t: t, m: NewConcurrent[string, record](Options{Budget: budget})}
		for i := range lastingKeys {
			must(t, c.m.Set(fmt.Sprint("lasting", i), recordOf(i)))
		}
		var wg sync.WaitGroup
		for id := range 3 {
			wg.Go(func() { c.shadow(id, rand.New(rand.NewPCG(uint64(seed), uint64(id)))) })
		}
		for range adders {
			wg.Go(c.add)
			wg.Go(c.read)
		}
		path := filepath.Join(t.TempDir(), "map")
		wg.Go(func() { c.walk(path) })
		for c.steps.Load() < steps && !t.Failed() {
			runtime.Gosched()
		}
		c.closing.Store(true)
		wg.Go(func() { _ = c.m.Close() })
		must(t, c.m.Close())
		if wg.Wait(); budget.Used() != 0 || vmem.Reserved() != reserved {
			t.Errorf("%d bytes stay charged and %d mapped", budget.Used(), vmem.Reserved()-reserved)
		}
	}
}

// Clear unmaps everything, so a reader that it failed to wait for would fault.
func TestReadersAndWritersSurviveClear(t *testing.T) {
	budget := memyard.NewBudget(1 << 30)
	m := NewConcurrent[int, record](Options{Budget: budget})
	var done atomic.Bool
	var wg sync.WaitGroup
	for id := range 3 {
		wg.Go(func() {
			for i := id; !done.Load(); i++ {
				if value, ok := m.Get(i % 4); ok && !value.isWhole() {
					t.Errorf("record %d is torn", value.Number)
				} else if !ok {
					_ = m.Update(i%4, func(value *record, _ bool) bool { *value = recordOf(i % 4 * 61); return true })
				}
				if i%300 == 0 {
					runtime.Gosched()
				}
			}
		})
	}
	for range 60 {
		m.Clear()
		runtime.Gosched()
	}
	wg.Go(m.Clear)
	must(t, m.Close())
	done.Store(true)
	if wg.Wait(); budget.Used() != 0 {
		t.Errorf("%d bytes stay charged", budget.Used())
	}
}
