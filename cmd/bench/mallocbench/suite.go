// Package mallocbench measures package malloc.
package mallocbench

import (
	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/cmd/internal/workload/list"
)

// Suite returns the benchmarks.
func Suite() measure.Suite {
	return measure.Suite{
		Name: "malloc",
		Cases: []measure.Case{
			{Name: "pair", Run: pair},
			{Name: "churn", Run: churn},
			{Name: "churn-memory", Run: churnMemory},
			{Name: "churn-two-goroutines", Run: churnInParallel},
			{Name: "handoff", Run: handoff},
			{Name: "list", Run: linkedList},
			{Name: "growth", Run: growth},
			{Name: "sparse", Run: sparse},
			{Name: "cycle-large", Run: cycleLarge},
			{Name: "cycle-small", Run: cycleSmall},
			{Name: "cycle-16GiB", Run: cycle16GiB, OnRequest: true},
			{Name: "setup", Run: setup},
			{Name: "sampling", Run: sampling},
			{Name: "checking", Run: checking},
			{Name: "profile-accuracy", Run: profileAccuracy},
		},
		Children: map[string]func([]string) measure.Values{
			"churn":  churnChild,
			"cycle":  cycleChild,
			"sparse": sparseChild,
			"list":   measure.WorkloadChild(list.Workload(), workload.Config{Full: true}),
		},
	}
}

func linkedList(r *measure.Report) {
	r.Note("Ten rounds of building, walking and freeing 2,000,000 nodes of 16 B. The targets are for malloc and malloc.Local, which free each node; memyard is an off-heap slot map.")
	r.OnBothToolchains("go")
	series := r.Workload(list.Workload())
	times, goHeap := series.Figures(measure.Millis), series.Figures(list.GoHeapFigure)
	r.Show("Time", "ms", times)
	r.Show("Peak RSS", "MiB", series.Figures(measure.PeakRSSMiB))
	r.Faster("list", times.Of("malloc"), times.Of("go"), 1)
	r.Faster("list, Local", times.Of(oursLocal), times.Of("go"), 3)
	r.AtMost("list: Go heap in MiB", goHeap.Of("malloc").Worst, 1)
}
