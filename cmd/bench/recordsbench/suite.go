// Package recordsbench measures package records and the linesort example.
package recordsbench

import (
	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/cmd/internal/workload/sort"
)

// Suite returns the benchmarks.
func Suite() measure.Suite {
	return measure.Suite{
		Name: "records",
		Cases: []measure.Case{
			{Name: "sort", Run: randomKeys},
			{Name: "compare", Run: compareWorkload},
			{Name: "patterns", Run: keyPatterns},
			{Name: "append", Run: appending},
			{Name: "spill", Run: spilling},
			{Name: "typed", Run: typed},
			{Name: "linesort", Run: lineSort},
			{Name: "scale", Run: scaling},
			{Name: "billion", Run: billion, OnRequest: true},
		},
		Children: map[string]func([]string) measure.Values{
			"limited": limitedChild, "typed": typedChild, "billion": billionChild,
			"sort": measure.WorkloadChild(sort.Workload(), workload.Config{}),
		},
	}
}
