package mallocbench

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/malloc"
	"github.com/memyard/memyard/memprof"
)

// sampling compares sides that differ by a few percent, so its rounds are many and
// short, and its heaps stay warm between them.
func sampling(r *measure.Report) {
	const off, sampled, guarded = "sampling off", "default", "guard=10000"
	r.Note("The jobs of [pair](#pair) and [churn](#churn). [profile-accuracy](#profile-accuracy) has the error of the samples.")
	r.Rounds *= 100
	var pairs64, pairs1024, churns []measure.Side
	for _, c := range []struct {
		name  string
		debug memyard.Debug
	}{{off, memyard.Debug{ProfileRate: -1}}, {sampled, memyard.Debug{}}, {guarded, memyard.Debug{GuardEvery: 10000}}} {
		small, large := malloc.NewHeap(malloc.Options{Debug: c.debug}), malloc.NewHeap(malloc.Options{Debug: c.debug})
		defer small.Close()
		defer large.Close()
		pairs64 = append(pairs64, measure.PerOp(c.name, 2*pairOps, func(ops int) { pairs(small, 64, ops) }))
		pairs1024 = append(pairs1024, measure.PerOp(c.name, 2*pairOps, func(ops int) { pairs(small, 1024, ops) }))
		churns = append(churns, measure.PerOp(c.name, churnOps/4, newChurner(allocator{alloc: large.AllocUninit, free: large.Free}, 1).run))
	}
	columns := []measure.Column{r.Compare("A pair of 64 B (ns)", pairs64...), r.Compare("A pair of 1024 B (ns)", pairs1024...)}
	r.Rounds /= 10
	r.Show(append(columns, r.Compare("A step of churn (ns)", churns...)), measure.Over(sampled, off), measure.Over(guarded, sampled))
}

func checking(r *measure.Report) {
	r.Note("A new heap, a million allocations of 16 to 4096 B of which 1024 are live at a time, and `Close`. `memtest.Heap` is `guard=1`.")
	side := func(name string, debug memyard.Debug) measure.Side {
		return measure.Side{Name: name, Round: func() float64 {
			return measure.NanosPerOp(1e9, func(int) {
				h := malloc.NewHeap(malloc.Options{Debug: debug})
				defer h.Close()
				var live [1024][]byte
				random := workload.Rand(1)
				for i := range 1_000_000 {
					slot := &live[random.Below(len(live))]
					h.Free(*slot)
					*slot = h.Alloc(random.Between(churnLeast, churnMost))
					(*slot)[0] = byte(i)
				}
			})
		}}
	}
	const usual, leaks, guarded = "default", "leaks=1", "guard=1"
	r.Show([]measure.Column{r.Compare("Time (s)",
		side(usual, memyard.Debug{}), side(leaks, memyard.Debug{TrackLeaks: true}), side(guarded, memyard.Debug{GuardEvery: 1}))},
		measure.Over(leaks, usual), measure.Over(guarded, usual))
}

const siteBytes = 500 << 20

// holdAtDepth allocates under depth calls of itself, which gives each size a stack of its own.
//
//go:noinline
func holdAtDepth(h *malloc.Heap, size, depth int) {
	if depth > 1 {
		holdAtDepth(h, size, depth-1)
		return
	}
	for range siteBytes / size {
		h.AllocUninit(size) //memvet:ignore Close frees it
	}
}

func profileAccuracy(r *measure.Report) {
	r.Note("Each site holds 500 MiB in blocks of one size, at the default rate. The figure is the error of its `inuse_space`.")
	sizes := []int{16, 1000, 64 << 10, 500 << 10, 10 << 20}
	misses := make([][]float64, len(sizes))
	for range r.Rounds {
		h := malloc.NewHeap(malloc.Options{})
		for i, size := range sizes {
			holdAtDepth(h, size, i+1)
		}
		for i, estimate := range inUseByDepth(len(sizes)) {
			misses[i] = append(misses[i], 100*math.Abs(estimate/siteBytes-1))
		}
		measure.Must(h.Close())
	}
	errs := measure.Column{Title: "Error (%)"}
	for i, size := range sizes {
		errs.Figures = append(errs.Figures, measure.Summarize(fmt.Sprintf("blocks of %d B", size), misses[i]))
	}
	r.Show([]measure.Column{errs, errs.Worst("In the worst round (%)")})
}

func inUseByDepth(depths int) []float64 {
	var encoded bytes.Buffer
	measure.Must(memprof.WriteProfile(&encoded))
	p, err := profile.Parse(&encoded)
	measure.Must(err)
	view, err := p.SampleIndexByName("inuse_space")
	measure.Must(err)
	sums := make([]float64, depths+1)
	for _, sample := range p.Sample {
		depth := slices.IndexFunc(sample.Location, func(l *profile.Location) bool {
			return !strings.HasSuffix(l.Line[0].Function.Name, ".holdAtDepth")
		})
		sums[depth] += float64(sample.Value[view])
	}
	return sums[1:]
}
