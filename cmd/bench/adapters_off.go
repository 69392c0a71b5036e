//go:build !adapters

package main

import "github.com/memyard/memyard/cmd/bench/measure"

// adaptersSuite has no cases without its tag. Arrow and gRPC are slow to compile,
// and their start-up would count in every other suite's memory figures.
func adaptersSuite() measure.Suite {
	return measure.Suite{Name: "adapters (build with -tags adapters)"}
}
