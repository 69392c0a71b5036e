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
			{Name: "churn-two-goroutines", Run: churnInParallel},
			{Name: "handoff", Run: handoff},
			{Name: "list", Run: linkedList},
			{Name: "growth", Run: growth},
			{Name: "sparse", Run: sparse},
			{Name: "cycle-large", Run: cycleLarge},
			{Name: "cycle-small", Run: cycleSmall},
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
	const shared, local, slots = "malloc.New", "malloc.LocalNew", "slotmap.Map"
	r.Note("Build, walk and free a list of 2,000,000 nodes of 16 B, ten times. The `malloc` sides free each node. " +
		"The arena and the slot map, which is off the heap here, free all at once.")
	r.OnBothToolchains("go")
	s := r.Workload(list.Workload()).Named("go", plainGo).Named("memyard", slots).Named("arena", "arena.New").Named("malloc", shared).Named("malloc.Local", local)
	r.Show([]measure.Column{s.Time(), s.PeakRSS()}, measure.Over(shared, plainGo), measure.Over(local, plainGo), measure.Over(slots, plainGo))
}
