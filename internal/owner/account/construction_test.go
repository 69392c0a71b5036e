package account_test

import (
	"io"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/memyard/memyard/arena"
	"github.com/memyard/memyard/bytepool"
	"github.com/memyard/memyard/internal/owner/budget"
	"github.com/memyard/memyard/internal/owner/registry"
	"github.com/memyard/memyard/malloc"
	"github.com/memyard/memyard/offcache"
	"github.com/memyard/memyard/offmap"
	"github.com/memyard/memyard/records"
	"github.com/memyard/memyard/slotmap"
)

// A snapshot or a spent budget may reach an owner as soon as it is registered. The
// race detector reports any field that its constructor sets after that.
func TestOwnersAreWholeBeforeOthersReachThem(t *testing.T) {
	type made = io.Closer
	//nolint:unparam // the functions share one type
	for name, construct := range map[string]func() (made, error){
		"heap":       func() (made, error) { return malloc.NewHeap(malloc.Options{}), nil },
		"arena":      func() (made, error) { return arena.NewArena(arena.Options{}), nil },
		"arena pool": func() (made, error) { return arena.NewPool(arena.Options{}), nil },
		"concurrent": func() (made, error) { return arena.NewConcurrent(arena.Options{}), nil },
		"slot map":   func() (made, error) { return slotmap.NewMap[int](slotmap.Options{}), nil },
		"byte pool":  func() (made, error) { return bytepool.New(bytepool.Options{}), nil },
		"buffer":     func() (made, error) { return records.NewBuffer(records.Options{}) },
		"sorter":     func() (made, error) { return records.NewSorter(records.Options{}, records.Order{}) },
		"bytes map":  func() (made, error) { return offmap.NewBytes(offmap.Options{}), nil },
		"typed map":  func() (made, error) { return offmap.New[int, int](offmap.Options{}), nil },
		"cache":      func() (made, error) { return offcache.New(offcache.Options{MaxBytes: 1 << 20}) },
	} {
		t.Run(name, func(t *testing.T) {
			var looks atomic.Int64
			var done atomic.Bool
			var observer sync.WaitGroup
			observer.Go(func() {
				for !done.Load() {
					registry.Snapshot()
					budget.TrimAll()
					looks.Add(1)
					runtime.Gosched()
				}
			})
			defer observer.Wait()
			defer done.Store(true)
			for range 20 {
				owner, err := construct()
				if err != nil {
					t.Fatal(err)
				}
				for until := looks.Load() + 2; looks.Load() < until; {
					runtime.Gosched()
				}
				if err := owner.Close(); err != nil {
					t.Fatal(err)
				}
			}
		})
	}
}
