package mallocbench

import (
	"sync"

	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/internal/sys/meminfo"
)

const (
	churnBlocks = 65536
	churnLeast  = 16
	churnMost   = 4096
	churnWarmUp = 1_000_000
	churnOps    = 1_000_000
)

// A churner is one goroutine's live blocks.
type churner struct {
	allocator
	slots  [][]byte
	random workload.Rand
}

func newChurner(a allocator, seed uint64) *churner {
	c := &churner{a, make([][]byte, churnBlocks), workload.Rand(seed)}
	for i := range c.slots {
		c.slots[i] = a.alloc(c.random.Between(churnLeast, churnMost))
	}
	c.run(churnWarmUp)
	return c
}

func (c *churner) run(ops int) {
	random := c.random
	for i := range ops {
		slot := &c.slots[random.Below(churnBlocks)]
		c.free(*slot)
		b := c.alloc(random.Between(churnLeast, churnMost))
		b[0] = byte(i)
		*slot = b
	}
	c.random = random
}

func (c *churner) freeAll() {
	for _, b := range c.slots {
		c.free(b)
	}
}

func churnSide(name string) measure.Side {
	return measure.Side{Name: name, Round: func() float64 {
		c := newChurner(newAllocator(name), 1)
		defer c.close()
		defer c.freeAll()
		return measure.NanosPerOp(churnOps, c.run)
	}}
}

func churn(r *measure.Report) {
	r.Note("65,536 live blocks of 16 to 4096 B, about 128 MiB; a random one is replaced. `Alloc`, `make` and jemalloc zero the block. " +
		"For the memory figures, every byte of every block is written. The peak includes the code and tables of every peer, and the growth does not.")
	var sides []measure.Side
	for _, name := range []string{ours, pools, bytedance, modernc, moderncAlone, oursZeroed, goMake} {
		sides = append(sides, churnSide(name))
	}
	if hasCPeers {
		sides = append(sides, churnSide(cgoJemalloc), measure.Side{Name: cMimalloc, Round: mimallocChurn})
	}
	step := r.Compare("A step (ns)", sides...)
	memory := r.Interleave([]string{ours, pools, modernc, goMake}, func(side string) measure.Values { return r.Child("churn", side) })
	r.Show([]measure.Column{step, memory.Column(peakOverLive, peakOverLive), memory.Column(growthOverLive, growthOverLive)},
		measure.Over(ours, pools), measure.Over(ours, cMimalloc), measure.Over(oursZeroed, goMake))
}

const peakOverLive, growthOverLive = "Peak RSS ÷ live", "Growth of RSS ÷ live"

func churnChild(args []string) measure.Values {
	before, a := meminfo.Read().RSS, newAllocator(args[0])
	alloc := a.alloc
	a.alloc = func(n int) []byte {
		b := alloc(n)
		clear(b)
		return b
	}
	live := 0
	for _, b := range newChurner(a, 1).slots {
		live += len(b)
	}
	peak := meminfo.Read().PeakRSS
	return measure.Values{peakOverLive: float64(peak) / float64(live), growthOverLive: float64(peak-before) / float64(live)}
}

func churnInParallel(r *measure.Report) {
	r.Note("Each goroutine has 65,536 blocks of its own in one shared allocator. The time is that of all steps together, over their number.")
	side := func(name string, goroutines int) measure.Side {
		return measure.Side{Name: name, Round: func() float64 {
			a := newAllocator(name)
			defer a.close()
			var ready, done sync.WaitGroup
			start := make(chan struct{})
			for seed := range uint64(goroutines) {
				ready.Add(1)
				done.Go(func() {
					c := newChurner(a, seed+1)
					ready.Done()
					<-start
					c.run(2 * churnOps)
				})
			}
			ready.Wait()
			return measure.NanosPerOp(goroutines*2*churnOps, func(int) {
				close(start)
				done.Wait()
			})
		}}
	}
	r.Show([]measure.Column{
		r.Compare("On one goroutine (ns)", side(pools, 1), side(ours, 1)), r.Compare("On two goroutines (ns)", side(pools, 2), side(ours, 2)),
	}, measure.Over(ours, pools))
}
