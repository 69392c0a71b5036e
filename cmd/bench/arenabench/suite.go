// Package arenabench measures arena, compat/arena, slotmap and adapt/httpmem.
package arenabench

import (
	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/cmd/internal/workload/trees"
)

// Suite returns the benchmarks.
func Suite() measure.Suite {
	return measure.Suite{
		Name: "arena",
		Cases: []measure.Case{
			{Name: "objects", Run: objects},
			{Name: "strings", Run: cloneStrings},
			{Name: "pool", Run: pool},
			{Name: "concurrent", Run: concurrent},
			{Name: "large", Run: large},
			{Name: "trees", Run: binaryTrees},
			{Name: "requests", Run: directRequests},
			{Name: "requests-beside", Run: requestsBesideAlternatives},
			{Name: "requests-http", Run: httpRequests},
		},
		Children: map[string]func([]string) measure.Values{
			"trees":    measure.WorkloadChild(trees.Workload(), workload.Config{Full: true}),
			"requests": requestsChild,
		},
	}
}

func binaryTrees(r *measure.Report) {
	r.Note("Binary trees at depth 18 on one goroutine, each run in a fresh process. `%s` uses pointers and `%s` an arena. "+
		"The slot map drops a tree with `Reset`, or frees it node by node. `%s` reuses one slice and links by unchecked indices. "+
		"`%s` adds a generation to each slot and link, the least that catches a stale one, and so is the slot map's floor.",
		trees.Pointers, trees.Arena, trees.Indices, trees.Checked)
	r.OnBothToolchains(trees.Pointers, trees.Indices)
	series := r.Workload(trees.Workload())
	times := series.Figures(measure.Millis)
	r.Show("Time", "ms", times)
	r.Show("Peak RSS", "MiB", series.Figures(measure.PeakRSSMiB))
	pointers := times.Of(trees.Pointers)
	r.Faster("arena", times.Of(trees.Arena), pointers, 5)
	r.Faster("slotmap with Reset", times.Of(trees.SlotmapReset), pointers, 4)
	r.Faster("slotmap, node by node", times.Of(trees.SlotmapFree), pointers, 2.5)
	r.Within("slotmap with Reset", times.Of(trees.SlotmapReset), times.Of(trees.Indices), 1)
}
