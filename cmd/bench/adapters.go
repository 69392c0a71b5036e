//go:build adapters

package main

import "github.com/memyard/memyard/cmd/bench/adaptbench"

var adaptersSuite = adaptbench.Suite
