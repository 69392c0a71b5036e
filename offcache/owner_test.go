package offcache

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/owner/registry"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/testkit"
)

func TestADroppedCacheIsFreedWithoutAReport(t *testing.T) {
	testkit.Isolate(t, func() {
		var reports atomic.Int32
		memyard.SetReportHook(func(error) { reports.Add(1) })
		budget, reserved := memyard.NewBudget(1<<30), vmem.Reserved()
		func() {
			c, err := NewTyped[int, []byte](Options{MaxBytes: 64 << 20, Budget: budget})
			must(t, err)
			c.OnEvict(func(key int, _ []byte, _ Reason) { c.Delete(-key) }) // the cache now refers to itself
			for key := range 1000 {
				if key == 500 {
					c.Clear()
				}
				must(t, c.Set(key, make([]byte, 20*key)))
			}
			_, err = c.GetOrLoad(t.Context(), -1, func(context.Context, int) ([]byte, time.Duration, error) { return nil, 0, nil })
			must(t, errors.Join(err, c.Update(1, func(*[]byte, bool) bool { return true })))
		}()
		testkit.Eventually(t, "the cache is freed", func() bool {
			runtime.GC()
			return budget.Used() == 0 && vmem.Reserved() == reserved && len(registry.Owners()) == 0
		})
		if runtime.GC(); reports.Load() != 0 {
			t.Errorf("%d reports", reports.Load())
		}
	})
}

func TestACacheOutlivesTheCallThatLastUsesIt(t *testing.T) {
	testkit.Isolate(t, func() {
		c, err := New(Options{MaxBytes: 1 << 20})
		must(t, err)
		setRange(t, c, 0, 20, 100)
		seen := 0
		for range c.All() {
			runtime.GC()
			seen++
		}
		if seen != 20 {
			t.Errorf("the loop saw %d entries", seen)
		}
	})
}

func TestACopyOfATypedWorksAndOneOfACachePanics(t *testing.T) {
	made, err := NewTyped[int, string](Options{MaxBytes: 1 << 20})
	must(t, err)
	typed := testkit.CopyOf(made)
	must(t, typed.Set(1, "one"))
	for range 3 {
		runtime.GC()
	}
	if got, _ := typed.Get(1); got != "one" {
		t.Errorf("the copy has %q", got)
	}
	must(t, typed.Close())
	c := testkit.CopyOf(open(t, Options{MaxBytes: 1 << 20}))
	for _, call := range []func(){
		func() { c.Get(nil, nil) }, func() { _ = c.Set(nil, nil) }, func() { _ = c.Update(nil, appendX) }, func() { c.Delete(nil) },
		func() { c.Len() }, func() { c.Counts() }, func() { c.All() }, func() { _ = c.Close() }, c.Clear, c.Trim,
	} {
		testkit.WantError(t, testkit.PanicsWith(t, memyard.ErrInvalidArgument, call), memyard.ErrInvalidArgument, "copied")
	}
}

// These are the rules of offmap.Concurrent too.
func TestNilZeroAndClosedCachesAreEmpty(t *testing.T) {
	closed, path := openTyped[string, string](t, Options{MaxBytes: 1 << 20}), tempPath(t)
	must(t, errors.Join(closed.Set("key", "value"), closed.Close()))
	for i, typed := range []*Typed[string, string]{nil, {}, closed} {
		c := []*Cache{nil, {}, closed.cache}[i]
		_, loadErr := typed.GetOrLoad(t.Context(), "key", func(context.Context, string) (string, time.Duration, error) { return "", 0, nil })
		_, renewErr := c.Renew(nil, 0)
		for j, err := range []error{
			typed.Set("key", ""), typed.Update("key", func(*string, bool) bool { return true }), typed.Save(path), typed.Restore(path), loadErr,
			c.Set(nil, make([]byte, 1<<20)), c.Update(nil, appendX), c.Save(path), c.Restore(path), c.SetMaxBytes(1 << 20), renewErr,
		} {
			if !errors.Is(err, memyard.ErrClosed) {
				t.Errorf("case %d, call %d: got %v", i, j, err)
			}
		}
		typed.Clear()
		typed.Trim()
		typed.OnEvict(nil)
		typed.All()(nil)
		c.All()(nil)
		typed.GetMany([]string{"key"}, func(int, string) { t.Error("GetMany found a key") })
		_, found := typed.Get("key")
		_, hasTTL := c.TTL([]byte("key"))
		if must(t, errors.Join(typed.Close(), c.Close())); found || hasTTL || typed.Delete("key") || c.Delete(nil) || c.Len() != 0 || c.Stats().Committed != 0 {
			t.Errorf("case %d: the cache is not empty", i)
		}
	}
}

func TestDebugChecksWhatOneCacheLends(t *testing.T) {
	if !vmem.CanMakeReadOnly {
		t.Skip("no guard pages here")
	}
	if testkit.IsChild(t) {
		c := open(t, Options{MaxBytes: 1 << 20, Debug: memyard.Debug{GuardEvery: 1}})
		must(t, c.Set(nil, []byte("value")))
		var kept []byte
		c.GetMany([][]byte{nil}, func(_ int, value []byte) { kept = value }) //memvet:ignore the misuse under test
		t.Log(string(kept))
	} else if out, err := testkit.RunChild(t); err == nil || !strings.Contains(out, "fault") {
		t.Errorf("a use after the callback gave %v and\n%s", err, out)
	}
}
