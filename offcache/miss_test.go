package offcache

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/internal/testkit"
)

type loader = func(context.Context, []byte) ([]byte, time.Duration, error)

// A timedSource's load number n takes takes(n), unless its context ends first.
type timedSource struct {
	cache *Cache
	takes func(n int32) time.Duration

	started, running, mostRunning atomic.Int32
}

const hangs = 1000 * time.Hour

func withTimedSource(t *testing.T, o Options, takes func(n int32) time.Duration, test func(*testing.T, *timedSource)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		o.MaxBytes = 1 << 20
		s := &timedSource{cache: open(t, o), takes: takes}
		test(t, s)
		if synctest.Wait(); s.running.Load() != 0 || len(s.cache.shards[0].misses) != 0 {
			t.Errorf("%d loads run on with no caller", s.running.Load())
		}
	})
}

func (s *timedSource) load(ctx context.Context, _ []byte) ([]byte, time.Duration, error) {
	s.mostRunning.Store(max(s.mostRunning.Load(), s.running.Add(1)))
	defer s.running.Add(-1)
	select {
	case <-time.After(s.takes(s.started.Add(1) - 1)):
		return []byte("v"), 0, nil
	case <-ctx.Done():
		return nil, 0, ctx.Err()
	}
}

// ask starts a call with a timeout, or with none for 0.
func (s *timedSource) ask(timeout time.Duration) <-chan error {
	result := make(chan error, 1)
	go func() {
		ctx := context.Background()
		if timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, timeout)
			defer cancel()
		}
		value, err := s.cache.GetOrLoad(ctx, nil, nil, s.load)
		if err == nil && string(value) != "v" {
			err = fmt.Errorf("got the value %q", value)
		}
		result <- err
	}()
	synctest.Wait()
	return result
}

// serveTraffic sends a caller with a deadline of a second every 0.3 seconds, until the value is
// cached. It returns how long that took by the bubble's clock.
func (s *timedSource) serveTraffic(t *testing.T) time.Duration {
	start := time.Now()
	for ; s.cache.Len() == 0; time.Sleep(300 * time.Millisecond) {
		if s.ask(time.Second); time.Since(start) > time.Hour {
			time.Sleep(time.Second)
			t.Fatal("the key did not recover")
		}
	}
	return time.Since(start)
}

func firstHangs(others time.Duration) func(int32) time.Duration {
	return func(n int32) time.Duration {
		if n == 0 {
			return hangs
		}
		return others
	}
}

func TestAKeyRecoversFromAHungLoadByItsCallersDeadlines(t *testing.T) {
	withTimedSource(t, Options{}, firstHangs(time.Millisecond), func(t *testing.T, s *timedSource) {
		if took := s.serveTraffic(t); took > 2*time.Second || s.started.Load() != 2 {
			t.Errorf("it took %v and %d loads", took, s.started.Load())
		}
	})
}

func TestAKeyRecoversFromAHungLoadWithoutDeadlines(t *testing.T) {
	withTimedSource(t, Options{}, firstHangs(time.Millisecond), func(t *testing.T, s *timedSource) {
		start, first, second, third := time.Now(), s.ask(0), s.ask(0), s.ask(0)
		if must(t, errors.Join(<-first, <-second, <-third)); time.Since(start) > 30*time.Second || s.started.Load() != 2 {
			t.Errorf("it took %v and %d loads", time.Since(start), s.started.Load())
		}
	})
}

func TestALoadThatIsSlowerThanEveryDeadlineStillFinishes(t *testing.T) {
	for _, first := range []time.Duration{5 * time.Minute, hangs} {
		takes := func(n int32) time.Duration { return max(first*time.Duration(1-min(n, 1)), 5*time.Minute) }
		withTimedSource(t, Options{}, takes, func(t *testing.T, s *timedSource) {
			took := s.serveTraffic(t)
			if loads := s.started.Load(); s.mostRunning.Load() > 8 || time.Duration(loads-8)*defaultRetryLoadAfter > took {
				t.Errorf("in %v, %d loads began and up to %d ran at once", took, loads, s.mostRunning.Load())
			}
		})
	}
}

func TestPatientCallersGetASlowValue(t *testing.T) {
	slow := func(int32) time.Duration { return 4 * time.Minute }
	withTimedSource(t, Options{}, slow, func(t *testing.T, s *timedSource) {
		first, second := s.ask(0), s.ask(0)
		time.Sleep(time.Minute)
		late, lateWithDeadline := s.ask(0), s.ask(2*time.Hour)
		if err := <-late; xunsafe.CanInherit {
			must(t, err)
		}
		must(t, errors.Join(<-first, <-second, <-lateWithDeadline))
	})
	slow = func(int32) time.Duration { return time.Hour }
	withTimedSource(t, Options{}, slow, func(t *testing.T, s *timedSource) {
		first := s.ask(0)
		time.Sleep(time.Minute)
		must(t, errors.Join(<-s.ask(2*time.Hour), <-first))
	})
	withTimedSource(t, Options{RetryLoadAfter: Forever}, slow, func(t *testing.T, s *timedSource) {
		first := s.ask(0)
		time.Sleep(time.Minute)
		if must(t, errors.Join(<-s.ask(0), <-first)); s.started.Load() != 1 {
			t.Errorf("%d loads began", s.started.Load())
		}
	})
}

func TestAKeyRecoversAfterItsLoadsHaveHungForLong(t *testing.T) {
	var recovered time.Time
	takes := func(int32) time.Duration {
		if time.Now().Before(recovered) {
			return hangs
		}
		return time.Second
	}
	withTimedSource(t, Options{}, takes, func(t *testing.T, s *timedSource) {
		recovered = time.Now().Add(20 * time.Minute)
		for ; s.cache.Len() == 0; time.Sleep(4 * time.Second) {
			if s.ask(time.Minute); time.Since(recovered) > 30*time.Second {
				t.Fatal("the key did not recover")
			}
		}
	})
}

func TestARetryThatFailsLeavesTheFirstLoadAlone(t *testing.T) {
	withTimedSource(t, Options{}, func(int32) time.Duration { return time.Minute }, func(t *testing.T, s *timedSource) {
		first := s.ask(0)
		time.Sleep(defaultRetryLoadAfter)
		_, err := s.cache.GetOrLoad(t.Context(), nil, nil, func(context.Context, []byte) ([]byte, time.Duration, error) { return nil, 0, errTest })
		if must(t, <-first); !errors.Is(err, errTest) || s.cache.Len() != 1 {
			t.Errorf("the retry gave %v, and %d entries are left", err, s.cache.Len())
		}
	})
}

func TestEveryCallerHearsFromASourceThatFailsSlowly(t *testing.T) {
	for _, takes := range []time.Duration{20 * time.Second, 50 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			c := open(t, Options{MaxBytes: 1 << 20})
			var wg sync.WaitGroup
			for range 100 {
				wg.Go(func() {
					began := time.Now()
					_, err := c.GetOrLoad(t.Context(), nil, nil, func(context.Context, []byte) ([]byte, time.Duration, error) {
						time.Sleep(takes)
						return nil, 0, errTest
					})
					if xunsafe.CanInherit && !errors.Is(err, errTest) || time.Since(began) > takes+2*defaultRetryLoadAfter {
						t.Errorf("with loads of %v, a call gave %v after %v", takes, err, time.Since(began))
					}
				})
				time.Sleep(time.Second)
			}
			wg.Wait()
			time.Sleep(takes)
		})
	}
}

func TestAPrefetchThatNeedsItsLoadsKeyIsNoCycle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, prefetched := open(t, Options{MaxBytes: 1 << 20}), make(chan error, 1)
		var first loader
		first = func(ctx context.Context, _ []byte) ([]byte, time.Duration, error) { //nolint:unparam // a loader has these results
			go func() {
				_, err := c.GetOrLoad(context.WithoutCancel(ctx), nil, keyOf(2), func(ctx context.Context, _ []byte) ([]byte, time.Duration, error) {
					value, err := c.GetOrLoad(ctx, nil, keyOf(1), first)
					return value, 0, err
				})
				prefetched <- err
			}()
			time.Sleep(time.Second)
			return []byte("v"), 0, nil
		}
		_, err := c.GetOrLoad(t.Context(), nil, keyOf(1), first)
		if must(t, errors.Join(err, <-prefetched)); hitsInRange(c, 1, 3) != 2 {
			t.Error("a value is missing")
		}
	})
}

func TestACycleOfLoadsThroughOtherGoroutinesEnds(t *testing.T) {
	for _, length := range []byte{1, 2, 3} {
		synctest.Test(t, func(t *testing.T) {
			c, start := open(t, Options{MaxBytes: 1 << 20}), time.Now()
			var load loader
			load = func(_ context.Context, key []byte) ([]byte, time.Duration, error) { //nolint:unparam // a loader has these results
				if time.Since(start) > time.Hour {
					return nil, 0, errTest
				}
				result := make(chan error)
				go func() {
					_, err := c.GetOrLoad(context.Background(), nil, []byte{(key[0] + 1) % length}, load)
					result <- err
				}()
				return nil, 0, <-result
			}
			_, err := c.GetOrLoad(t.Context(), nil, []byte{0}, load)
			if !errors.Is(err, context.DeadlineExceeded) || time.Since(start) > 30*time.Second {
				t.Errorf("a cycle of %d gave %v after %v", length, err, time.Since(start))
			}
		})
	}
}

func TestACycleOfLoadsThatLeavesNoTraceEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, start, jobs := open(t, Options{MaxBytes: 1 << 20}), time.Now(), make(chan func())
		defer close(jobs)
		for range 100 {
			go func() {
				for job := range jobs {
					job()
				}
			}()
		}
		var load loader
		load = func(context.Context, []byte) ([]byte, time.Duration, error) { //nolint:unparam // a loader has these results
			result := make(chan error)
			jobs <- func() {
				_, err := c.GetOrLoad(context.Background(), nil, nil, load)
				result <- err
			}
			return nil, 0, <-result
		}
		_, err := c.GetOrLoad(t.Context(), nil, nil, load)
		if !errors.Is(err, context.DeadlineExceeded) || time.Since(start) > 6*time.Minute {
			t.Errorf("the call gave %v after %v", err, time.Since(start))
		}
		time.Sleep(time.Hour) // so that the loads without callers end
	})
}

// The loads begin apart, hand their calls to older goroutines, and have other callers all the time.
func TestACycleOfLoadsThroughWorkersEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, start, jobs := open(t, Options{MaxBytes: 1 << 20}), time.Now(), olderWorker(t)
		var wg sync.WaitGroup
		defer wg.Wait()
		var load loader
		load = func(ctx context.Context, key []byte) ([]byte, time.Duration, error) { //nolint:unparam // a loader has these results
			if time.Sleep(time.Millisecond); time.Since(start) > 2*time.Minute {
				return nil, 0, errTest
			}
			result := make(chan error)
			jobs <- func() {
				_, err := c.GetOrLoad(context.WithoutCancel(ctx), nil, []byte{1 - key[0]}, load)
				result <- err
			}
			return nil, 0, <-result
		}
		for i := range byte(80) {
			wg.Go(func() {
				began := time.Now()
				_, err := c.GetOrLoad(t.Context(), nil, []byte{i % 2}, load)
				if !errors.Is(err, context.DeadlineExceeded) || time.Since(began) > 31*time.Second {
					t.Errorf("call %d gave %v after %v", i, err, time.Since(began))
				}
			})
			time.Sleep(time.Duration(i%2) * time.Second)
		}
		time.Sleep(5 * time.Minute) // so that the loads without callers end
	})
}

// One waits for an Update, and one for a load whose helper comes late to the slow key.
func TestCallersThatASlowLoadCannotBeWaitingForAreServed(t *testing.T) {
	if !xunsafe.CanInherit {
		t.Skip("any caller may be a load's helper")
	}
	withTimedSource(t, Options{}, func(int32) time.Duration { return 4 * time.Minute }, func(t *testing.T, s *timedSource) {
		results := make(chan error)
		go func() {
			results <- s.cache.Update(keyOf(1), func([]byte, bool) ([]byte, bool) {
				value, err := s.cache.GetOrLoad(t.Context(), nil, nil, s.load)
				results <- err
				return value, true
			})
		}()
		time.Sleep(time.Second)
		go func() { results <- s.cache.Set(keyOf(1), nil) }()
		time.Sleep(time.Minute)
		_, err := s.cache.GetOrLoad(t.Context(), nil, keyOf(2), func(context.Context, []byte) ([]byte, time.Duration, error) {
			return nil, 0, <-s.ask(0)
		})
		must(t, errors.Join(err, <-results, <-results, <-results))
	})
}

func TestACycleThroughAnUpdateALoadAndAnotherGoroutineEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, written := open(t, Options{MaxBytes: 1 << 20}), make(chan error)
		must(t, c.Update(keyOf(1), func(value []byte, _ bool) ([]byte, bool) {
			ctx, cancel := context.WithCancel(t.Context())
			defer time.AfterFunc(time.Hour, cancel).Stop()
			_, err := c.GetOrLoad(ctx, nil, keyOf(2), func(context.Context, []byte) ([]byte, time.Duration, error) {
				go func() { written <- c.Set(keyOf(1), nil) }()
				return nil, 0, <-written
			})
			testkit.WantError(t, err, context.DeadlineExceeded, "RetryLoadAfter")
			return value, true
		}))
		synctest.Wait()
	})
}

func TestASlowLoadInsideAnUpdateOrALoadFinishes(t *testing.T) {
	withTimedSource(t, Options{}, func(int32) time.Duration { return time.Hour }, func(t *testing.T, s *timedSource) {
		must(t, s.cache.Update(keyOf(1), func([]byte, bool) ([]byte, bool) {
			value, err := s.cache.GetOrLoad(t.Context(), nil, keyOf(2), func(ctx context.Context, _ []byte) ([]byte, time.Duration, error) {
				value, err := s.cache.GetOrLoad(ctx, nil, nil, s.load)
				return value, 0, err
			})
			must(t, err)
			return value, true
		}))
	})
}

func TestACycleOfLoadsInTwoCachesFailsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		caches := []*Cache{open(t, Options{MaxBytes: 1 << 20}), open(t, Options{MaxBytes: 1 << 20})}
		var ask func(i int) error
		ask = func(i int) error {
			_, err := caches[i%2].GetOrLoad(t.Context(), nil, nil, func(context.Context, []byte) ([]byte, time.Duration, error) {
				return nil, 0, ask(i + 1)
			})
			return err
		}
		testkit.WantError(t, ask(0), memyard.ErrInvalidArgument, "waits for that call")
	})
}

// Callers with random deadlines meet loads that are quick, slow, hung or failing, and writes.
func TestRandomLoadsServeNothingStaleAndStrandNobody(t *testing.T) {
	for seed := range uint64(shortened(40)) {
		synctest.Test(t, func(t *testing.T) {
			c, random := open(t, Options{MaxBytes: 1 << 20}), rand.New(rand.NewPCG(seed, 0))
			var version atomic.Int64
			var wg sync.WaitGroup
			for range 200 {
				timeout, takes, fails := time.Second<<random.IntN(8), time.Second<<random.IntN(12)/4, random.IntN(4) == 0
				least := version.Load()
				wg.Go(func() {
					ctx, cancel := context.WithTimeout(t.Context(), timeout)
					defer cancel()
					value, err := c.GetOrLoad(ctx, nil, nil, func(ctx context.Context, _ []byte) ([]byte, time.Duration, error) {
						value := keyOf(int(version.Load()))
						select {
						case <-time.After(takes):
						case <-ctx.Done():
							return nil, 0, ctx.Err()
						}
						if fails {
							return nil, 0, errTest
						}
						return value, 0, nil
					})
					if err == nil && int64(binary.LittleEndian.Uint64(value)) < least || err != nil && !errors.Is(err, errTest) && ctx.Err() == nil {
						t.Errorf("seed %d: a caller at version %d got %v and %v", seed, least, value, err)
					}
				})
				if time.Sleep(time.Duration(random.Int64N(int64(5 * time.Second)))); random.IntN(8) == 0 {
					version.Add(1)
					c.Delete(nil)
				}
			}
			wg.Wait()
			if synctest.Wait(); len(c.shards[0].misses) != 0 {
				t.Errorf("seed %d: a miss is left", seed)
			}
		})
	}
}

// Its callers are about to wake, so a wait of that load for one of them would be no cycle.
func TestALoadThatIsServedBeforeItBeginsDoesNotRun(t *testing.T) {
	withTimedSource(t, Options{}, firstHangs(0), func(t *testing.T, s *timedSource) {
		hash, shard := s.cache.locate(nil)
		shard.mu.Lock()
		l, _ := shard.missOf(hash, nil).join(t.Context(), func(ctx context.Context) ([]byte, time.Duration, error) { return s.load(ctx, nil) }, 0)
		l.settle(loadResult{})
		shard.mu.Unlock()
		if synctest.Wait(); s.started.Load() != 0 {
			t.Error("the load ran")
		}
	})
}

// Each call starts a load, which makes the next call, before its own deadline has come.
func TestACycleOfLoadsWhoseCallsHaveDeadlinesDiesOut(t *testing.T) {
	for _, timeout := range []time.Duration{time.Second, 20 * time.Second, time.Minute, time.Hour} {
		for _, leavesTrace := range []bool{true, false} {
			synctest.Test(t, func(t *testing.T) {
				c, start, jobs := open(t, Options{MaxBytes: 1 << 20}), time.Now(), olderWorker(t)
				var running atomic.Int32
				var load loader
				load = func(ctx context.Context, _ []byte) ([]byte, time.Duration, error) {
					if time.Since(start) > 3*time.Hour {
						return nil, 0, errTest
					}
					running.Add(1)
					defer running.Add(-1)
					if !leavesTrace {
						ctx = context.Background()
					}
					ctx, cancel := context.WithTimeout(ctx, timeout)
					defer cancel()
					result := make(chan error)
					jobs <- func() {
						_, err := c.GetOrLoad(ctx, nil, nil, load)
						result <- err
					}
					return nil, 0, <-result
				}
				_, err := c.GetOrLoad(t.Context(), nil, nil, load)
				if !errors.Is(err, context.DeadlineExceeded) || leavesTrace && xunsafe.CanInherit && time.Since(start) > 31*time.Second {
					t.Errorf("with a timeout of %v, the call gave %v after %v", timeout, err, time.Since(start))
				}
				if time.Sleep(10 * time.Minute); running.Load() != 0 {
					t.Errorf("with a timeout of %v, %d loads run on for each other", timeout, running.Load())
				}
				time.Sleep(4 * time.Hour)
			})
		}
	}
}

// Each load is stuck by the time the call that it leads to comes back to its key.
func TestACycleOfSlowLoadsThatLeavesNoTraceDiesOut(t *testing.T) {
	for keys := byte(1); keys <= 3; keys++ {
		for _, work := range []time.Duration{11 * time.Second, 23 * time.Second, time.Minute} {
			synctest.Test(t, func(t *testing.T) {
				c, start, jobs := open(t, Options{MaxBytes: 1 << 20}), time.Now(), olderWorker(t)
				var isStillGoing atomic.Bool
				var load loader
				ask := func(key byte, timeout time.Duration) error {
					ctx, cancel := context.WithTimeout(context.Background(), timeout)
					defer cancel()
					_, err := c.GetOrLoad(ctx, nil, []byte{key % keys}, load)
					return err
				}
				load = func(_ context.Context, key []byte) ([]byte, time.Duration, error) {
					if time.Since(start) > 15*time.Minute {
						isStillGoing.Store(true)
						return nil, 0, errTest
					}
					time.Sleep(work)
					result := make(chan error)
					jobs <- func() { result <- ask(key[0]+1, time.Hour) }
					return key, work, <-result
				}
				testkit.WantError(t, ask(0, time.Minute), context.DeadlineExceeded, "")
				if time.Sleep(3 * time.Hour); isStillGoing.Load() {
					t.Errorf("%d keys whose loads work for %v keep each other going", keys, work)
				}
			})
		}
	}
}

// Such callers look like a slow cycle, but only while the last of them still waits for its own load.
func TestAKeyWithFewCallersRecoversAfterItsLoadsHaveHungForLong(t *testing.T) {
	for name, tr := range map[string]struct {
		hungLoads int32
		timeout   time.Duration
		mostCalls int
	}{
		"one hung load":          {1, 2 * time.Hour, 1},
		"callers that have left": {3, time.Minute, 3},
		"callers that wait":      {2, 2 * time.Hour, 3},
	} {
		takes := func(n int32) time.Duration {
			if n < tr.hungLoads {
				return hangs
			}
			return time.Second
		}
		withTimedSource(t, Options{}, takes, func(t *testing.T, s *timedSource) {
			first := s.ask(hangs / 2)
			for range tr.mostCalls {
				time.Sleep(10 * time.Minute)
				s.ask(tr.timeout)
			}
			lastCall := time.Now()
			if err := <-first; err != nil || time.Since(lastCall) > time.Second {
				t.Errorf("%s: got %v after %v", name, err, time.Since(lastCall))
			}
		})
	}
}

// olderWorker runs each job on a goroutine that no load has started, so a cycle through it leaves no trace.
func olderWorker(t *testing.T) chan<- func() {
	jobs := make(chan func())
	t.Cleanup(func() { jobs <- nil })
	go func() {
		for job := <-jobs; job != nil; job = <-jobs {
			go job()
		}
	}()
	return jobs
}
