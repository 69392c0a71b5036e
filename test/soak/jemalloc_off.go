//go:build !(jemalloc && cgo)

package main

import "github.com/memyard/memyard"

func jemallocs(*memyard.Budget, memyard.Debug) []owner { return nil }
