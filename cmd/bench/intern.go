//go:build kubernetes

package main

import "github.com/memyard/memyard/cmd/bench/internbench"

var internSuite = internbench.Suite
