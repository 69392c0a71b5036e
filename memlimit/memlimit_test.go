package memlimit_test

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/meminfo"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/testkit"
	"github.com/memyard/memyard/malloc"
	"github.com/memyard/memyard/memlimit"
)

func goLimit() int64 { return debug.SetMemoryLimit(-1) }

func start(t *testing.T, o memlimit.Options) *memlimit.Limiter {
	if !vmem.IsMapped {
		t.Skip("no memory is off-heap here")
	}
	l, err := memlimit.Start(o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(l.Stop)
	return l
}

func reaches(t *testing.T, least, most int64) {
	t.Helper()
	testkit.Eventually(t, fmt.Sprintf("the limit is %d to %d MiB", least, most), func() bool {
		return goLimit() >= least<<20 && goLimit() <= most<<20
	})
}

func TestLimitFollowsOffHeapMemory(t *testing.T) {
	before, goroutines := goLimit(), runtime.NumGoroutine()
	l := start(t, memlimit.Options{Total: 512 << 20})
	h := malloc.NewHeap(malloc.Options{})
	defer h.Close()
	first := h.Alloc(300 << 20)
	reaches(t, 211, 212)
	second := h.Alloc(200 << 20)
	reaches(t, 64, 64)
	h.Free(first)
	h.Free(second)
	reaches(t, 512, 512)
	if l.Stop(); goLimit() != before {
		t.Errorf("the limit is %d after Stop, and was %d", goLimit(), before)
	}
	testkit.Eventually(t, "the goroutine is gone", func() bool { return runtime.NumGoroutine() <= goroutines })
}

func TestLimitStaysAboveTheLiveHeap(t *testing.T) {
	live := make([]byte, 64<<20)
	runtime.GC()
	start(t, memlimit.Options{Total: 256 << 20, Floor: 1 << 20})
	h := malloc.NewHeap(malloc.Options{})
	defer h.Close()
	defer h.Free(h.Alloc(250 << 20))
	reaches(t, 80, 110)
	runtime.KeepAlive(live)
}

func TestDefaultTotal(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(math.MaxInt64))
	if _, inContainer := meminfo.Container(); !inContainer {
		if _, err := memlimit.Start(memlimit.Options{}); !errors.Is(err, memlimit.ErrNoTotal) {
			t.Errorf("got %v with no limit of any kind", err)
		}
	}
	debug.SetMemoryLimit(200 << 20) // as GOMEMLIMIT does
	start(t, memlimit.Options{})
	h := malloc.NewHeap(malloc.Options{})
	defer h.Close()
	defer h.Free(h.Alloc(50 << 20))
	reaches(t, 149, 150)
}

// The test makes next to no garbage, so the runtime would not collect by itself.
func TestGoGivesWayAfterAStaleCollection(t *testing.T) {
	const total, size, step = 256 << 20, 200 << 20, 8 << 20
	testkit.Isolate(t, func() {
		start(t, memlimit.Options{Total: total})
		held := make([]byte, size)
		runtime.GC()
		runtime.KeepAlive(held)
		samples := []metrics.Sample{
			{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}, {Name: "/gc/cycles/total:gc-cycles"},
		}
		h := malloc.NewHeap(malloc.Options{})
		defer h.Close()
		for offHeap := uint64(step); offHeap <= size; offHeap += step {
			h.Alloc(step) //memvet:ignore Close frees it
			testkit.Eventually(t, "the process is within its total", func() bool {
				metrics.Read(samples)
				return samples[0].Value.Uint64()-samples[1].Value.Uint64()+offHeap <= total
			})
		}
		if cycles := samples[2].Value.Uint64(); cycles > 6 {
			t.Errorf("that took %d collections", cycles)
		}
	})
}

func TestAChangedContainerLimitIsFollowed(t *testing.T) {
	var container atomic.Int64
	container.Store(400 << 20)
	memlimit.FakeContainer(t, func() (int64, bool) { return container.Load(), true })
	previous := debug.SetMemoryLimit(600 << 20)
	t.Cleanup(func() { debug.SetMemoryLimit(previous) })
	start(t, memlimit.Options{Floor: 300 << 20})
	reaches(t, 399, 400)
	container.Store(200 << 20)
	reaches(t, 199, 200)
	container.Store(800 << 20)
	reaches(t, 599, 600)
}

func TestBadStarts(t *testing.T) {
	for _, o := range []memlimit.Options{{Total: -1}, {Total: 10, Floor: 11}, {Total: 10, Floor: -1}} {
		if _, err := memlimit.Start(o); !errors.Is(err, memyard.ErrInvalidArgument) {
			t.Errorf("%+v gives %v", o, err)
		}
	}
	start(t, memlimit.Options{Total: 1 << 30})
	if _, err := memlimit.Start(memlimit.Options{Total: 1 << 30}); err == nil {
		t.Error("a second Limiter started")
	}
}

func Example() {
	limiter, err := memlimit.Start(memlimit.Options{Total: 4 << 30})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer limiter.Stop()
	fmt.Println(debug.SetMemoryLimit(-1) <= 4<<30)
	// Output: true
}
