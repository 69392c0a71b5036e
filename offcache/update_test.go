package offcache

import (
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/testkit"
	"github.com/memyard/memyard/offmap"
)

func appendX(value []byte, _ bool) ([]byte, bool) { return append(value, 'x'), true }

func TestUpdateHoldsOffOnlyWritersOfItsKey(t *testing.T) {
	key := keyOf(1)
	for name, tr := range map[string]struct {
		write func(*Cache)
		left  string
	}{
		"Set":       {func(c *Cache) { _ = c.Set(key, []byte("new")) }, "new"},
		"large Set": {func(c *Cache) { _ = c.Set(key, make([]byte, 20_000)) }, string(make([]byte, 20_000))},
		"Update":    {func(c *Cache) { _ = c.Update(key, appendX) }, "oldxx"},
		"Delete":    {func(c *Cache) { c.Delete(key) }, ""},
		"Renew":     {func(c *Cache) { _, _ = c.Renew(key, 1); time.Sleep(time.Nanosecond) }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := open(t, Options{MaxBytes: 1 << 20})
				must(t, c.Set(key, []byte("old")))
				var wg sync.WaitGroup
				must(t, c.Update(key, func(value []byte, found bool) ([]byte, bool) {
					wg.Go(func() { tr.write(c) })
					time.Sleep(time.Hour)
					must(t, c.Set(keyOf(2), nil))
					if got, _ := c.Get(nil, key); string(got) != "old" {
						t.Errorf("a read during the update got %q", got)
					}
					return appendX(value, found)
				}))
				wg.Wait()
				if got, _ := c.Get(nil, key); string(got) != tr.left {
					t.Errorf("%q is left", got)
				}
			})
		})
	}
}

func TestUpdateMeetsClearAndClose(t *testing.T) {
	c := open(t, Options{MaxBytes: 1 << 20})
	must(t, c.Update(nil, func([]byte, bool) ([]byte, bool) { c.Clear(); return nil, true }))
	if c.Len() != 0 {
		t.Error("an update undid Clear")
	}
	if err := c.Update(nil, func([]byte, bool) ([]byte, bool) { return nil, c.Close() == nil }); !errors.Is(err, memyard.ErrClosed) {
		t.Error(err)
	}
}

func TestOnEvictMayWriteTheUpdatedKey(t *testing.T) {
	var c *Cache
	c = open(t, Options{MaxBytes: 1 << 20, OnEvict: func(key, _ []byte, why Reason) {
		if why == Deleted {
			must(t, c.Set(key, []byte("back")))
		}
	}})
	must(t, c.Set(nil, nil))
	must(t, c.Update(nil, func([]byte, bool) ([]byte, bool) { return nil, false }))
	if got, _ := c.Get(nil, nil); string(got) != "back" {
		t.Errorf("%q is left", got)
	}
}

func TestUpdatesThatWouldHangPanic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := open(t, Options{MaxBytes: 1 << 20})
		writeInside := func(outer, inner int, delay time.Duration) {
			_ = c.Update(keyOf(outer), func([]byte, bool) ([]byte, bool) {
				time.Sleep(delay)
				return nil, c.Set(keyOf(inner), nil) == nil
			})
		}
		testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { writeInside(1, 1, 0) })
		go writeInside(1, 2, time.Second)
		testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { writeInside(2, 1, 2*time.Second) })
		if synctest.Wait(); hitsInRange(c, 1, 3) != 2 {
			t.Error("the other update did not finish")
		}
	})
}

func TestRenewKeepsValuesOfEveryLayout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := open(t, Options{MaxBytes: 4 << 20, OnEvict: func(_, _ []byte, why Reason) { t.Error("an entry was", why) }})
		for _, size := range []int{0, 100, 2008, 2009, 2016, 2017, 8175, 8176, 100_000} {
			key, value := keyOf(size), slices.Repeat([]byte("abcdefg"), size)[:size]
			must(t, c.Set(key, value))
			for _, ttl := range []time.Duration{Forever, time.Minute, time.Hour, Forever} {
				found, err := c.Renew(key, ttl)
				got, _ := c.Get(nil, key)
				if left, _ := c.TTL(key); !found || err != nil || left != ttl || !slices.Equal(got, value) {
					t.Errorf("%d bytes renewed for %v: %v, %v, %v left", size, ttl, found, err, left)
				}
			}
		}
	})
}

func TestUpdatesThatWaitForEachOtherAcrossOwnersPanic(t *testing.T) {
	type update func(key int, inside func())
	inCache := func(t *testing.T) update {
		c := openTyped[int, int](t, Options{MaxBytes: 1 << 20})
		return func(key int, inside func()) { must(t, c.Update(key, func(*int, bool) bool { inside(); return true })) }
	}
	inMap := func(t *testing.T) update {
		m := offmap.NewConcurrent[int, int](offmap.Options{})
		t.Cleanup(func() { must(t, m.Close()) })
		return func(key int, inside func()) { must(t, m.Update(key, func(*int, bool) bool { inside(); return true })) }
	}
	for name, owners := range map[string]func(*testing.T) (update, update){
		"one map":           func(t *testing.T) (update, update) { m := inMap(t); return m, m },
		"two caches":        func(t *testing.T) (update, update) { return inCache(t), inCache(t) },
		"a map and a cache": func(t *testing.T) (update, update) { return inMap(t), inCache(t) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				first, second := owners(t)
				finished := make(chan struct{})
				go first(1, func() {
					time.Sleep(time.Second)
					second(2, func() { close(finished) })
				})
				testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() {
					second(2, func() {
						time.Sleep(2 * time.Second)
						first(1, func() {})
					})
				})
				<-finished
				synctest.Wait()
			})
		})
	}
}
