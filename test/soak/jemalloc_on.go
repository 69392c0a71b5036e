//go:build jemalloc && cgo

package main

import (
	"github.com/memyard/memyard"
	"github.com/memyard/memyard/jemalloc"
)

func jemallocs(budget *memyard.Budget, debug memyard.Debug) []owner {
	return []owner{jemalloc.New(jemalloc.Options{Budget: budget, Debug: debug})}
}
