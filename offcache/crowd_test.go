package offcache

import (
	"context"
	"errors"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/internal/testkit"
)

// A record says which key it belongs to, so that any goroutine can check it.
type record struct {
	Key, Number int64
	Text        string
}

// A crowd is goroutines that share one cache. Its keys below 0 are counters, whose every
// increment must end up in the cache or in OnEvict. The others cache the versions of a
// source, and no read may give a version that a Delete had invalidated before it began.
type crowd struct {
	*testing.T
	cache               *Typed[int64, record]
	budget              *memyard.Budget
	path                string
	added, evicted      atomic.Int64
	source, invalidated [16]atomic.Int64
}

func (c *crowd) allow(err error, causes ...error) {
	for _, cause := range append(causes, nil, memyard.ErrClosed, memyard.ErrOutOfMemory) {
		if errors.Is(err, cause) {
			return
		}
	}
	c.Error(err)
}

func (c *crowd) increment(random *rand.Rand) {
	key := -1 - random.Int64N(8)
	err := c.cache.Update(key, func(r *record, _ bool) bool {
		*r = record{key, r.Number + 1, padding[:random.IntN(3000)]}
		if random.IntN(20) == 0 {
			panic(errTest)
		}
		return true
	})
	if c.allow(err); err == nil {
		c.added.Add(1)
	}
}

func (c *crowd) read(random *rand.Rand) {
	key, text, fate := random.Int64N(int64(len(c.source))), someText(random), random.IntN(10)
	ctx, cancel := context.WithCancel(c.Context())
	defer cancel()
	least := c.invalidated[key].Load()
	got, err := c.cache.GetOrLoad(ctx, key, func(context.Context, int64) (record, time.Duration, error) {
		r := record{key, c.source[key].Load(), text}
		switch time.Sleep(time.Microsecond); fate {
		case 0:
			panic(errTest)
		case 1:
			cancel()
		}
		return r, 0, nil
	})
	if c.allow(err, errTest, ctx.Err()); err == nil && (got.Key != key || got.Number < least || !strings.Contains(padding[:len(got.Text)+21], got.Text)) {
		c.Errorf("key %d gave version %d of key %d, after version %d", key, got.Number, got.Key, least)
	}
}

func (c *crowd) step(random *rand.Rand) {
	defer func() {
		err, _ := recover().(error)
		c.allow(err, errTest)
	}()
	switch op := random.IntN(1000); {
	case op == 0:
		c.allow(c.cache.Save(c.path))
	case op < 3:
		c.allow(c.cache.SetMaxBytes(1 << (20 + random.IntN(4))))
	case op < 6:
		if n := c.budget.Limit() - 64<<10<<random.IntN(7); c.budget.TryReserve(n) == nil {
			time.Sleep(time.Millisecond)
			c.budget.Release(n)
		}
	case op < 100:
		key := random.IntN(len(c.source))
		version := c.source[key].Add(1)
		c.cache.Delete(int64(key))
		c.invalidated[key].Store(version)
	case op < 400:
		c.read(random)
	case op < 700:
		c.increment(random)
	default:
		c.allow(c.cache.Set(100+random.Int64N(10_000), record{Text: someText(random)}))
	}
}

func (c *crowd) run(steps int, meanwhile func()) {
	var wg sync.WaitGroup
	for worker := range 6 {
		wg.Go(func() {
			random := rand.New(rand.NewPCG(uint64(worker), uint64(steps)))
			for step := 0; step < steps && !c.Failed(); step++ {
				if c.step(random); worker == 0 && step == steps/2 {
					meanwhile()
				}
			}
		})
	}
	wg.Wait()
}

func TestCrowdWithPanicsBudgetsAndClose(t *testing.T) {
	c := &crowd{T: t, budget: memyard.NewBudget(8 << 20), path: filepath.Join(t.TempDir(), "cache")}
	c.cache = openTyped[int64, record](t, Options{MaxBytes: 8 << 20, Budget: c.budget})
	// An entry that is evicted during its own Update comes back with its count, so the
	// sum could count it twice. It can never count too few.
	c.cache.OnEvict(func(key int64, r record, why Reason) {
		if key < 0 && why == Evicted {
			c.evicted.Add(r.Number)
		}
	})
	steps := max(shortened(3000), 1000)
	if xunsafe.RaceEnabled {
		steps = 600
	}
	c.run(steps, c.cache.Trim)
	var held int64
	for key, r := range c.cache.All() {
		if key < 0 {
			held += r.Number
		}
	}
	testkit.Eventually(t, "every increment is accounted for", func() bool { return held+c.evicted.Load() >= c.added.Load() })
	if c.run(steps/4, func() { _ = c.cache.Close() }); c.budget.Used() != 0 {
		t.Errorf("%d bytes stay charged", c.budget.Used())
	}
}

func TestRacingUpdatesLoseNothing(t *testing.T) {
	c := openTyped[string, []int](t, Options{MaxBytes: 8 << 20})
	var wg sync.WaitGroup
	var firsts atomic.Int64
	for range 4 {
		wg.Go(func() {
			for i := range 500 {
				err := c.Update("list", func(list *[]int, _ bool) bool {
					*list = append(*list, i)
					runtime.Gosched()
					return true
				})
				if isFirst, _ := c.SetIfAbsent(padding[:i], nil, 0); isFirst && err == nil {
					firsts.Add(1)
				}
			}
		})
	}
	wg.Wait()
	if list, _ := c.Get("list"); len(list) != 2000 || firsts.Load() != 500 {
		t.Errorf("%d of 2000 updates, and %d first writers of 500 keys", len(list), firsts.Load())
	}
}
