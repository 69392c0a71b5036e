// Package arenabench measures arena, compat/arena, slotmap and adapt/httpmem.
package arenabench

import (
	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/cmd/internal/workload/trees"
)

// Names of the sides that several cases have.
const (
	plainGo    = "plain Go"
	carefulGo  = "careful Go"
	arenaNew   = "arena.New"
	arenaPool  = "arena.Pool"
	compatible = "compat/arena"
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
			{Name: "requests-http", Run: httpRequests},
		},
		Children: map[string]func([]string) measure.Values{
			"trees":    measure.WorkloadChild(trees.Workload(), workload.Config{Full: true}),
			"requests": requestsChild,
		},
	}
}

func binaryTrees(r *measure.Report) {
	const checked, reset, freed = "careful Go with generations", "slotmap.Map with Reset", "slotmap.Map, node by node"
	r.Note("Binary trees at depth 18 on one goroutine. Plain Go uses pointers. Careful Go reuses one slice and links by unchecked indices. " +
		"Generations in each slot and link are the least that catches a stale index, as the slot map does.")
	r.OnBothToolchains(trees.Pointers, trees.Indices)
	s := r.Workload(trees.Workload()).Named(trees.Pointers, plainGo).Named(trees.Indices, carefulGo).Named(trees.Checked, checked).
		Named(trees.Arena, arenaNew).Named(trees.SlotmapReset, reset).Named(trees.SlotmapFree, freed)
	r.Show([]measure.Column{s.Time(), s.PeakRSS()},
		measure.Over(arenaNew, plainGo), measure.Over(arenaNew, carefulGo), measure.Over(reset, plainGo), measure.Over(reset, carefulGo))
}
