package memprof_test

import (
	"crypto/rand"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"weak"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/testkit"
	"github.com/memyard/memyard/malloc"
	"github.com/memyard/memyard/memprof"
)

func TestCountsOutliveTheirOwners(t *testing.T) {
	o := malloc.Options{Name: rand.Text(), Debug: memyard.Debug{Report: func(error) {}}}
	var calls uint64
	used := func() *malloc.Heap {
		h := malloc.NewHeap(o)
		h.Free(h.Alloc(10))
		calls++
		return h
	}
	check := func(when string) {
		t.Helper()
		if s := memprof.Snapshot()[o.Name]; s.Allocs != calls || s.Frees != calls {
			t.Errorf("%s: %+v after %d calls", when, s, calls)
		}
	}
	_ = used().Close()
	defer used().Close()
	check("after the last of the name was closed")

	dropped := used()
	check("before the drop")
	gone := weak.Make(dropped)
	testkit.Eventually(t, "the heap is collected", func() bool {
		runtime.GC()
		return gone.Value() == nil
	})
	check("after a collection")
}

func TestCountsNeverFallWhileOwnersComeAndGo(t *testing.T) {
	const heaps, pairs = 100, 2000
	o := malloc.Options{Name: rand.Text()}
	var done atomic.Bool
	var worker sync.WaitGroup
	worker.Go(func() {
		defer done.Store(true)
		for range heaps {
			h := malloc.NewHeap(o)
			for range pairs {
				h.Free(h.Alloc(1000))
			}
			_ = h.Close()
		}
	})
	for last := (memyard.Stats{}); !done.Load(); runtime.Gosched() {
		if s, listed := memprof.Snapshot()[o.Name]; listed {
			if s.Allocs < last.Allocs || s.Frees < last.Frees {
				t.Errorf("%+v follows %+v", s, last)
			}
			last = s
		}
	}
	worker.Wait()
	defer malloc.NewHeap(o).Close()
	if s := memprof.Snapshot()[o.Name]; s.Allocs != heaps*pairs || s.Frees != heaps*pairs {
		t.Errorf("at the end: %+v", s)
	}
}
