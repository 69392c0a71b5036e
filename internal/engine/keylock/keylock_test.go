package keylock

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/memyard/memyard/internal/sys/gid"
)

// A shard is a Table with its lock, as a container has them.
type shard struct {
	sync.Mutex
	Table
}

// with runs body while it holds key. It returns a panic as an error.
func (s *shard) with(key string, body func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = value.(error)
		}
	}()
	var l Lock
	s.Lock()
	s.Await(s, []byte(key), nil)
	s.Acquire(&l, []byte(key), gid.Current())
	s.Unlock()
	defer func() {
		s.Lock()
		defer s.Unlock()
		s.Release(&l)
	}()
	return body()
}

func succeed() error { return nil }

func after(delay time.Duration, then func() error) func() error {
	return func() error {
		time.Sleep(delay)
		return then()
	}
}

func TestWaitersTakeAKeyInTheOrderThatTheyCame(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s shard
		var order []int
		var wg sync.WaitGroup
		for i := range 50 {
			wg.Go(func() {
				_ = s.with("key", after(time.Second, func() error { order = append(order, i); return nil }))
			})
			synctest.Wait()
		}
		if wg.Wait(); len(order) != 50 || !slices.IsSorted(order) || len(s.queues) != 0 || !s.IsEmpty() {
			t.Errorf("the order was %v, and %d queues are left", order, len(s.queues))
		}
	})
}

func TestACycleThroughAKeyThatChangedHandsIsFound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var first, second shard
		errs := make(chan error, 3)
		for _, call := range []func() error{
			func() error { return first.with("a", after(time.Second, succeed)) },
			func() error { return first.with("a", func() error { return second.with("b", succeed) }) },
			func() error { return second.with("b", func() error { return first.with("a", succeed) }) },
		} {
			go func() { errs <- call() }()
			synctest.Wait()
		}
		if err := errors.Join(<-errs, <-errs, <-errs); err == nil || err.Error() != errCycle.Error() {
			t.Errorf("the calls gave %v, and one should have met the cycle", err)
		}
	})
}

func TestACancelledWaiterLetsTheNextOneOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s shard
		go func() { _ = s.with("key", after(time.Hour, succeed)) }()
		synctest.Wait()
		for _, timeout := range []time.Duration{time.Minute, time.Second} { // at the front, and behind it
			go func() {
				ctx, cancel := context.WithTimeout(t.Context(), timeout)
				defer cancel()
				s.Lock()
				defer s.Unlock()
				if s.Await(&s, []byte("key"), ctx.Done()); !s.IsLocked([]byte("key")) {
					t.Error("a waiter outlasted its context")
				}
			}()
			synctest.Wait()
		}
		if err := s.with("key", succeed); err != nil {
			t.Error(err)
		}
	})
}

// Goroutines that take their keys in one order form no cycle, however they interleave.
func TestConcurrentWaitsInOneOrderAreNoCycle(t *testing.T) {
	const keys, goroutines, rounds = 6, 8, 500
	var shards [2]shard
	var counts [keys]int // each guarded by its key
	var total atomic.Int64
	var wg sync.WaitGroup
	for seed := range uint64(goroutines) {
		random := rand.New(rand.NewPCG(seed, 0))
		var from func(key int) error
		from = func(key int) error {
			if key += random.IntN(3); key >= keys {
				return nil
			}
			return shards[key%2].with(strconv.Itoa(key), func() error {
				seen := counts[key]
				runtime.Gosched()
				counts[key] = seen + 1
				total.Add(1)
				return from(key + 1)
			})
		}
		wg.Go(func() {
			for range rounds {
				if err := from(0); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	for _, n := range counts {
		total.Add(int64(-n))
	}
	if total.Load() != 0 || len(waits.of) != 0 {
		t.Errorf("%d increments are lost, and %d waits are left", total.Load(), len(waits.of))
	}
}
