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

	zeroingFloor = "zeroing alone, with no allocator"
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
	var sides []measure.Side
	for _, name := range []string{ours, pools, bytedance, modernc, moderncAlone, oursZeroed, goMake} {
		sides = append(sides, churnSide(name))
	}
	sides = append(sides, measure.Side{Name: zeroingFloor, Round: zeroingAlone})
	if hasCPeers {
		sides = append(sides, churnSide(cgoJemalloc), measure.Side{Name: cMimalloc, Round: mimallocChurn})
	}
	f := r.Compare("churn", "ns", sides...)
	for _, peer := range []string{pools, bytedance, modernc, moderncAlone} {
		r.Faster("churn", f.Of(ours), f.Of(peer), 1)
	}
	r.Within("churn", f.Of(ours), f.Of(cMimalloc), 1.7)
	r.Faster("churn, zeroed", f.Of(oursZeroed), f.Of(goMake), 1)
	r.Note("The target that zeroed churn be twice as fast as make is retired. The floor, which only clears a block, is %s times as fast as make.",
		measure.Number(f.Of(goMake).Best/f.Of(zeroingFloor).Best))
}

// zeroingAlone is the floor for zeroed churn: it clears a random block in place.
func zeroingAlone() float64 {
	c := newChurner(newAllocator(oursZeroed), 1)
	defer c.close()
	return measure.NanosPerOp(churnOps, func(ops int) {
		for range ops {
			clear(c.slots[c.random.Below(churnBlocks)])
		}
	})
}

func churnMemory(r *measure.Report) {
	r.Note("Peak RSS over the live bytes, about 128 MiB, with every byte of every block written. " +
		"The process starts with every peer's code and tables resident, so its growth is shown too.")
	series := r.Interleave([]string{ours, pools, modernc, goMake}, func(side string) measure.Values { return r.Child("churn", side) })
	for _, figure := range []string{peakOverLive, growthOverLive} {
		r.Show("churn", figure, series.Figures(figure))
		r.AtMost("churn: "+figure, series.Figures(figure).Of(ours).Worst, 1.2)
	}
}

const peakOverLive, growthOverLive = "peak RSS over live", "growth of RSS over live"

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
	side := func(title, name string, goroutines int) measure.Side {
		return measure.Side{Name: title, Round: func() float64 {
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
	const one, two = "malloc on one goroutine", "malloc on two goroutines"
	f := r.Compare("churn", "ns", side(one, ours, 1), side(two, ours, 2),
		side("sync.Pool on one goroutine", pools, 1), side("sync.Pool on two goroutines", pools, 2))
	r.Faster("churn on two goroutines", f.Of(two), f.Of(one), 1.7)
}
