//go:build !kubernetes

package main

import "github.com/memyard/memyard/cmd/bench/measure"

// internSuite has no cases without its tag, since the start-up of Kubernetes' packages would
// count in every other suite's memory figures.
func internSuite() measure.Suite {
	return measure.Suite{Name: "intern (build with -tags kubernetes)"}
}
