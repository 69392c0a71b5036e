// Package bytepoolbench measures bytepool, and compat/gomem beside it.
package bytepoolbench

import (
	"github.com/memyard/memyard/bytepool"
	"github.com/memyard/memyard/cmd/bench/measure"
)

// Names of the sides.
const (
	single     = "bytepool.Pool, SingleGoroutine"
	locked     = "bytepool.Pool"
	gomemSmall = "compat/gomem, first slab 1 KiB"
	gomemLarge = "compat/gomem, first slab 4 MiB"
	goMake     = "make"
)

// Suite returns the benchmarks of bytepool and compat/gomem.
func Suite() measure.Suite {
	return measure.Suite{
		Name: "bytepool",
		Cases: []measure.Case{
			{Name: "stream", Run: stream},
			{Name: "packets", Run: packets},
			{Name: "churn", Run: churn},
			{Name: "slabs", Run: manySlabs},
			{Name: "calls", Run: calls},
			{Name: "making", Run: making},
		},
		Children: map[string]func([]string) measure.Values{"churn": churnChild},
	}
}

// bothPools returns a pool without the lock and one with it, and what closes them.
func bothPools() (unshared, shared *bytepool.Pool, closeBoth func()) {
	unshared, shared = bytepool.New(bytepool.Options{SingleGoroutine: true}), bytepool.New(bytepool.Options{})
	return unshared, shared, func() {
		unshared.Close()
		shared.Close()
	}
}

// warmed is measure.PerOp after one run that is not timed.
func warmed(name string, ops int, run func(ops int)) measure.Side {
	run(ops)
	return measure.PerOp(name, ops, run)
}

func check(ok bool) {
	if !ok {
		panic("a call that must succeed did not")
	}
}
