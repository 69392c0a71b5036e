package offcache

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/testkit"
)

var errTest = errors.New("the test's own error")

// A slowSource is a loader that waits to be told what to do.
type slowSource struct {
	cache *Cache
	loads []context.Context
	next  chan func() ([]byte, time.Duration, error)
}

type answer struct {
	value    string
	err      error
	panicked any
}

func withSlowSource(t *testing.T, name string, test func(*testing.T, *slowSource)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			test(t, &slowSource{cache: open(t, Options{MaxBytes: 1 << 20}), next: make(chan func() ([]byte, time.Duration, error))})
		})
	})
}

// ask starts a call of GetOrLoad, and returns once that is waiting or over.
func (s *slowSource) ask(ctx context.Context) <-chan answer {
	answers := make(chan answer, 1)
	go func() {
		var a answer
		defer func() {
			a.panicked = recover()
			answers <- a
		}()
		value, err := s.cache.GetOrLoad(ctx, nil, keyOf(1), func(ctx context.Context, _ []byte) ([]byte, time.Duration, error) {
			s.loads = append(s.loads, ctx)
			return (<-s.next)()
		})
		a.value, a.err = string(value), err
	}()
	synctest.Wait()
	return answers
}

// finish ends the load that began first.
func (s *slowSource) finish(value string, ttl time.Duration, err error) {
	s.next <- func() ([]byte, time.Duration, error) { return []byte(value), ttl, err }
	synctest.Wait()
}

func (s *slowSource) expect(t *testing.T, loads int, cached string) {
	t.Helper()
	if got, _ := s.cache.Get(nil, keyOf(1)); len(s.loads) != loads || string(got) != cached {
		t.Errorf("%d loads left %q, want %d and %q", len(s.loads), got, loads, cached)
	}
}

func expectAnswer(t *testing.T, answers <-chan answer, value string, err error) {
	t.Helper()
	if a := <-answers; a.value != value || !errors.Is(a.err, err) || a.panicked != nil {
		t.Errorf("got %+v, want %q and %v", a, value, err)
	}
}

func TestOneLoadServesAll(t *testing.T) {
	withSlowSource(t, "and keeps its lifetime", func(t *testing.T, s *slowSource) {
		first, second := s.ask(t.Context()), s.ask(t.Context())
		s.finish("v", time.Minute, nil)
		for _, answers := range []<-chan answer{first, second, s.ask(t.Context())} {
			expectAnswer(t, answers, "v", nil)
		}
		s.expect(t, 1, "v")
		time.Sleep(time.Minute)
		s.expect(t, 1, "")
	})
	withSlowSource(t, "though its starter leaves", func(t *testing.T, s *slowSource) {
		ctx, cancel := context.WithTimeout(context.WithValue(t.Context(), s, "trace"), time.Second)
		defer cancel()
		first, second := s.ask(ctx), s.ask(t.Context())
		expectAnswer(t, first, "", context.DeadlineExceeded)
		if s.loads[0].Err() != nil || s.loads[0].Value(s) != "trace" {
			t.Error("the load's context has ended or lost its values")
		}
		s.finish("v", 0, nil)
		expectAnswer(t, second, "v", nil)
		s.expect(t, 1, "v")
	})
	withSlowSource(t, "until all have left", func(t *testing.T, s *slowSource) {
		ctx, cancel := context.WithCancel(t.Context())
		first := s.ask(ctx)
		cancel()
		expectAnswer(t, first, "", context.Canceled)
		expectAnswer(t, s.ask(ctx), "", context.Canceled)
		late := s.ask(t.Context())
		s.finish("", 0, s.loads[0].Err())
		s.finish("v", 0, s.loads[1].Err())
		expectAnswer(t, late, "v", nil)
		if s.expect(t, 2, "v"); s.loads[0].Err() == nil {
			t.Error("the load that nobody wanted was not cancelled")
		}
	})
	withSlowSource(t, "even with a lifetime that has just passed", func(t *testing.T, s *slowSource) {
		first, second := s.ask(t.Context()), s.ask(t.Context())
		s.finish("v", -time.Millisecond, nil)
		expectAnswer(t, first, "v", nil)
		expectAnswer(t, second, "v", nil)
		if s.expect(t, 1, ""); s.cache.Len() != 0 {
			t.Error("the value was stored")
		}
	})
	withSlowSource(t, "even with a value that does not fit", func(t *testing.T, s *slowSource) {
		first, large := s.ask(t.Context()), string(make([]byte, 1<<20))
		if s.finish(large, 0, nil); (<-first).value != large {
			t.Error("the caller did not get the value")
		}
		s.expect(t, 1, "")
	})
}

func TestFailedLoadIsNotCachedAndStrandsNobody(t *testing.T) {
	for name, tr := range map[string]struct {
		end    func() ([]byte, time.Duration, error)
		want   error
		panics bool
	}{
		"error":  {end: func() ([]byte, time.Duration, error) { return []byte("x"), 0, errTest }, want: errTest},
		"panic":  {end: func() ([]byte, time.Duration, error) { panic(errTest) }, want: errTest, panics: true},
		"Goexit": {end: func() (_ []byte, _ time.Duration, _ error) { runtime.Goexit(); return }, want: errLoadExited},
	} {
		withSlowSource(t, name, func(t *testing.T, s *slowSource) {
			first, second := s.ask(t.Context()), s.ask(t.Context())
			s.next <- tr.end
			expectAnswer(t, second, "", tr.want)
			if !tr.panics {
				expectAnswer(t, first, "", tr.want)
			} else if err, _ := (<-first).panicked.(error); !errors.Is(err, errTest) {
				t.Errorf("the starter panicked with %v", err)
			}
			again := s.ask(t.Context())
			s.finish("v", 0, nil)
			expectAnswer(t, again, "v", nil)
			s.expect(t, 2, "v")
		})
	}
	withSlowSource(t, "panic after the starter has left", func(t *testing.T, s *slowSource) {
		var reported error
		defer memyard.SetReportHook(memyard.SetReportHook(func(err error) {
			if errors.Is(err, errTest) {
				reported = err
			}
		}))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		<-s.ask(ctx)
		s.next <- func() ([]byte, time.Duration, error) { panic(errTest) }
		if synctest.Wait(); reported == nil {
			t.Error("the panic was lost")
		}
	})
}

func TestStaleLoadUndoesNoWrite(t *testing.T) {
	key, value := keyOf(1), []byte("new")
	update := func(keep bool) func(*Cache) {
		return func(c *Cache) { _ = c.Update(key, func([]byte, bool) ([]byte, bool) { return value, keep }) }
	}
	for name, tr := range map[string]struct {
		write func(*Cache)
		left  string
	}{
		"Set":             {func(c *Cache) { _ = c.Set(key, value) }, "new"},
		"SetIfAbsent":     {func(c *Cache) { _, _ = c.SetIfAbsent(key, value, 0) }, "new"},
		"Update":          {update(true), "new"},
		"deleting Update": {update(false), ""},
		"Delete":          {func(c *Cache) { c.Delete(key) }, ""},
		"Clear":           {(*Cache).Clear, ""},
		"expired Set":     {func(c *Cache) { _ = c.SetWithTTL(key, value, 1); time.Sleep(time.Nanosecond) }, ""},
		"failed Set":      {func(c *Cache) { _ = c.Set(key, make([]byte, 1<<20)) }, "stale"},
		"another key":     {func(c *Cache) { c.Delete(keyOf(2)) }, "stale"},
	} {
		withSlowSource(t, name, func(t *testing.T, s *slowSource) {
			first := s.ask(t.Context())
			tr.write(s.cache)
			s.finish("stale", 0, nil)
			expectAnswer(t, first, "stale", nil)
			s.expect(t, 1, tr.left)
		})
	}
	withSlowSource(t, "a later caller loads afresh", func(t *testing.T, s *slowSource) {
		s.ask(t.Context())
		s.cache.Delete(key)
		late := s.ask(t.Context())
		s.finish("stale", 0, nil)
		s.finish("fresh", 0, nil)
		expectAnswer(t, late, "fresh", nil)
		s.expect(t, 2, "fresh")
	})
	withSlowSource(t, "Close", func(t *testing.T, s *slowSource) {
		first := s.ask(t.Context())
		must(t, s.cache.Close())
		synctest.Wait()
		s.finish("", 0, s.loads[0].Err())
		expectAnswer(t, first, "", context.Canceled)
		expectAnswer(t, s.ask(t.Context()), "", memyard.ErrClosed)
	})
}

func TestLoadThatAsksForItsOwnKeyFails(t *testing.T) {
	c := open(t, Options{MaxBytes: 1 << 20})
	var load func(context.Context, []byte) ([]byte, time.Duration, error)
	load = func(ctx context.Context, key []byte) ([]byte, time.Duration, error) {
		value, err := c.GetOrLoad(ctx, nil, []byte{key[0] ^ 1}, load)
		return value, 0, err
	}
	if _, err := c.GetOrLoad(t.Context(), nil, []byte{0}, load); !errors.Is(err, memyard.ErrInvalidArgument) {
		t.Error(err)
	}
	testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { _, _ = c.GetOrLoad(t.Context(), nil, nil, nil) })
}

func TestCirclesOfLoadsAndUpdatesEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, errs := open(t, Options{MaxBytes: 1 << 20}), make(chan error, 2)
		// No load passes its context on, so only the goroutines give the circle away.
		getOrLoad := func(id int, inside func() error) error {
			_, err := c.GetOrLoad(t.Context(), nil, keyOf(id), func(context.Context, []byte) ([]byte, time.Duration, error) {
				time.Sleep(time.Second)
				return nil, 0, inside()
			})
			return err
		}
		succeed := func() error { return nil }
		for _, pair := range [][2]int{{1, 1}, {2, 3}, {3, 2}} {
			go func() { errs <- getOrLoad(pair[0], func() error { return getOrLoad(pair[1], succeed) }) }()
		}
		for range 3 {
			if err := <-errs; !errors.Is(err, memyard.ErrInvalidArgument) {
				t.Error(err)
			}
		}
		testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() {
			_ = c.Update(keyOf(4), func([]byte, bool) ([]byte, bool) {
				return nil, getOrLoad(5, func() error { return c.Set(keyOf(4), nil) }) == nil
			})
		})
		must(t, getOrLoad(6, func() error { return getOrLoad(7, succeed) }))
	})
}
