package offcache

import (
	"errors"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/testkit"
)

// squeeze has another owner take most of the budget and give it back.
func squeeze(t *testing.T, budget *memyard.Budget) {
	must(t, budget.TryReserve(budget.Limit()*3/4))
	budget.Release(budget.Limit() * 3 / 4)
}

func TestASlowOnEvictHoldsBackWritesAndLosesNothing(t *testing.T) {
	const limit, size = 4 << 20, 1000
	synctest.Test(t, func(t *testing.T) {
		var heard atomic.Uint64
		budget := memyard.NewBudget(limit)
		c := open(t, Options{MaxBytes: 2 * limit, Budget: budget, OnEvict: func(_, _ []byte, _ Reason) {
			time.Sleep(time.Millisecond)
			heard.Add(1)
		}})
		const perRound = limit / size / 2 // so that only the other owner causes evictions
		for round := range 12 {
			setRange(t, c, round*perRound, (round+1)*perRound, size)
			squeeze(t, budget)
			if unheard := (c.Counts().Evictions - heard.Load()) * size; unheard > limit+longBacklogBytes {
				t.Errorf("in round %d, %d bytes wait for OnEvict", round, unheard)
			}
		}
		if time.Sleep(time.Hour); heard.Load() != c.Counts().Evictions || heard.Load() < 10*perRound {
			t.Errorf("OnEvict heard of %d evictions of %d", heard.Load(), c.Counts().Evictions)
		}
	})
}

func TestOnEvictThatEndsBadlyForAnotherOwnerIsReportedAndGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var heard, reported atomic.Uint64
		budget := memyard.NewBudget(4 << 20)
		c := open(t, Options{
			MaxBytes: 4 << 20, Budget: budget,
			Debug: memyard.Debug{Report: func(err error) {
				if errors.Is(err, errTest) {
					reported.Add(1)
				}
			}},
			OnEvict: func(_, _ []byte, _ Reason) {
				switch heard.Add(1) {
				case 2, 3:
					panic(errTest)
				case 5:
					runtime.Goexit()
				}
			},
		})
		setRange(t, c, 0, 2000, 1000)
		squeeze(t, budget)
		if synctest.Wait(); reported.Load() != 2 || heard.Load() != c.Counts().Evictions {
			t.Errorf("%d reports; OnEvict heard of %d evictions of %d", reported.Load(), heard.Load(), c.Counts().Evictions)
		}
	})
}

func TestAPanicInOnEvictLosesNoOtherNotice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var heard atomic.Uint64
		c := open(t, Options{MaxBytes: 1 << 20, OnEvict: func(_, _ []byte, _ Reason) {
			if heard.Add(1) == 1 {
				panic(errTest)
			}
		}})
		setRange(t, c, 0, 700, 1000)
		testkit.PanicsWith(t, errTest, func() { _ = c.Set(nil, make([]byte, 400_000)) })
		if synctest.Wait(); heard.Load() != c.Counts().Evictions {
			t.Errorf("OnEvict heard of %d evictions of %d", heard.Load(), c.Counts().Evictions)
		}
	})
}

func TestOnEvictThatWritesDoesNotRecurseThroughTheBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget, start := memyard.NewBudget(8<<20), make(chan struct{})
		var c *Cache
		var depth, deepest int // only the backlog's goroutine runs OnEvict
		c = open(t, Options{MaxBytes: 8 << 20, Budget: budget, OnEvict: func(_, _ []byte, _ Reason) {
			<-start
			depth++
			deepest = max(deepest, depth)
			_, _ = c.SetIfAbsent(nil, nil, 0)
			depth--
		}})
		setRange(t, c, 0, 6000, 1000)
		squeeze(t, budget)
		close(start)
		if synctest.Wait(); deepest != 1 {
			t.Errorf("OnEvict ran %d deep", deepest)
		}
	})
}

func TestAReportHookThatExitsOrIsSlowLosesNoNotice(t *testing.T) {
	for name, end := range map[string]func(){"Goexit": runtime.Goexit, "slow": func() { time.Sleep(time.Hour) }} {
		synctest.Test(t, func(t *testing.T) {
			var heard atomic.Uint64
			budget := memyard.NewBudget(4 << 20)
			c := open(t, Options{
				MaxBytes: 4 << 20, Budget: budget, Debug: memyard.Debug{Report: func(error) { end() }},
				OnEvict: func(_, _ []byte, _ Reason) {
					if heard.Add(1) == 1 {
						panic(errTest)
					}
				},
			})
			setRange(t, c, 0, 2000, 1000)
			squeeze(t, budget)
			if time.Sleep(2 * time.Hour); heard.Load() != c.Counts().Evictions {
				t.Errorf("%s: OnEvict heard of %d evictions of %d", name, heard.Load(), c.Counts().Evictions)
			}
		})
	}
}
