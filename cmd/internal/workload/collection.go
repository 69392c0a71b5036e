package workload

import (
	"math"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/memyard/memyard/internal/sys/meminfo"
)

// Names of the figures that MeasureHeld records.
const (
	Collection = "a collection"
	LiveHeap   = "live heap"
	HeldRSS    = "RSS at rest"
)

// MeasureHeld records what the data that is live now costs at rest: the best of
// three forced collections, and its memory. They do not count in the run's totals.
func (r *Run) MeasureHeld() {
	r.Pause()
	defer r.Resume()
	debug.FreeOSMemory() // so that no collection below has garbage to sweep
	best := time.Duration(math.MaxInt64)
	for range 3 {
		start := time.Now()
		runtime.GC()
		best = min(best, time.Since(start))
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	r.Figure(Collection, best.Seconds()*1e3, "ms")
	r.Figure(LiveHeap, float64(live[0].Value.Uint64())/(1<<20), "MiB")
	if rss := meminfo.Read().RSS; rss > 0 {
		r.Figure(HeldRSS, float64(rss)/(1<<20), "MiB")
	}
}

// Timed records how long do takes, under a name.
func (r *Run) Timed(name string, do func()) {
	start := time.Now()
	do()
	r.Figure(name, time.Since(start).Seconds()*1e3, "ms")
}
