package arenabench

import (
	"sync"

	"github.com/dgraph-io/ristretto/v2/z"

	"github.com/memyard/memyard/arena"
	"github.com/memyard/memyard/cmd/bench/measure"
)

const (
	concurrentArena = "arena.Concurrent"
	zZeroed         = "z.Allocator"
	zUnzeroed       = "z.Allocator, neither zeroed nor aligned"
)

func concurrent(r *measure.Report) {
	// Two goroutines must meet before a reset, so their batch is long enough to
	// hide the cost of waking them.
	const longBatch = 128 * batch
	r.Note("Blocks of 32 B, zeroed and aligned (`AllocateAligned` in z), each with a byte written. "+
		"The arena is reset after %d blocks on one goroutine, and after %d each on two.", batch, longBatch)
	one := compareConcurrent(r, "one goroutine", batch, func(fill func()) { fill() }, 1)
	two := compareConcurrent(r, "two goroutines", longBatch, func(fill func()) {
		var wg sync.WaitGroup
		wg.Go(fill)
		fill()
		wg.Wait()
	}, 2)
	r.Show([]measure.Column{one, two}, measure.Over(concurrentArena, zZeroed))
}

func compareConcurrent(r *measure.Report, title string, each int, runAll func(fill func()), goroutines int) measure.Column {
	c, peer := arena.NewConcurrent(arena.Options{MaxRetained: 32 << 20}), z.NewAllocator(1<<10, "bench")
	defer c.Close()
	defer peer.Release()
	side := func(name string, fill, reset func()) measure.Side {
		run := func(ops int) {
			for range ops / (each * goroutines) {
				runAll(fill)
				reset()
			}
		}
		return measure.Side{Name: name, Round: func() float64 {
			run(each * goroutines)
			return measure.NanosPerOp(objectOps, run)
		}}
	}
	return r.Compare("On "+title+" (ns)",
		side(concurrentArena, func() {
			for range each {
				b := c.Alloc(32)
				expect(b[0] == 0)
				b[0] = 1
			}
		}, c.Reset),
		side(zZeroed, func() {
			for range each {
				b := peer.AllocateAligned(32)
				expect(b[0] == 0)
				b[0] = 1
			}
		}, peer.Reset),
		side(zUnzeroed, func() {
			for range each {
				peer.Allocate(32)[0] = 1
			}
		}, peer.Reset))
}
