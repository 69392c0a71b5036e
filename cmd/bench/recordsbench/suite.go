// Package recordsbench measures package records.
package recordsbench

import (
	"github.com/memyard/memyard/cmd/bench/measure"
)

// Suite returns the benchmarks.
func Suite() measure.Suite {
	return measure.Suite{
		Name: "records",
		Cases: []measure.Case{
			{Name: "sort", Run: randomKeys},
			{Name: "typed", Run: typed},
			{Name: "spill", Run: spilling},
			{Name: "append", Run: appending},
		},
		Children: map[string]func([]string) measure.Values{"limited": limitedChild, "typed": typedChild},
	}
}
