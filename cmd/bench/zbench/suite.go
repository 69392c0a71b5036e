// Package zbench measures package compat/z beside ristretto's z. Its tests check
// that the two are interchangeable.
package zbench

import "github.com/memyard/memyard/cmd/bench/measure"

const (
	compat   = "compat/z"
	original = "ristretto z"
)

// Suite returns the benchmarks of package compat/z.
func Suite() measure.Suite {
	return measure.Suite{
		Name: "z",
		Cases: []measure.Case{
			{Name: "calloc", Run: calloc},
			{Name: "allocator", Run: allocator},
			{Name: "sort", Run: sortRecords},
		},
		Children: map[string]func([]string) measure.Values{"sort": sortChild},
	}
}
