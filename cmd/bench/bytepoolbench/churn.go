package bytepoolbench

import (
	"slices"
	"sync"

	"github.com/memyard/memyard/bytepool"
	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/compat/gomem"
	"github.com/memyard/memyard/internal/sys/meminfo"
)

const (
	churnBlocks = 65_536
	churnOps    = 500_000

	uninit     = "bytepool.Pool, not zeroed"
	gomemChurn = "compat/gomem, not zeroed"
	onTwo      = ", two goroutines"

	nanos       = "ns"
	rssOverLive = "ratio"
)

func churn(r *measure.Report) {
	r.Note("%d live blocks of 16 to 4096 B; a random one is replaced and a byte of it written. Blocks are zeroed unless the side says otherwise.", churnBlocks)
	r.OnBothToolchains(goMake, goMake+onTwo)
	s := r.Interleave([]string{goMake, locked, uninit, gomemChurn, goMake + onTwo, locked + onTwo},
		func(side string) measure.Values { return r.Child("churn", side) })
	r.Show([]measure.Column{s.Column("A step (ns)", nanos), s.Column("Peak RSS ÷ live", rssOverLive)},
		measure.Over(locked, goMake), measure.Over(locked+onTwo, goMake+onTwo))
}

func churnChild(args []string) measure.Values {
	side := args[0]
	p := bytepool.New(bytepool.Options{})
	defer p.Close()
	replace := func(old []byte, size int) []byte {
		p.Free(old)
		return p.Alloc(size)
	}
	switch side {
	case goMake, goMake + onTwo:
		replace = func(_ []byte, size int) []byte { return make([]byte, size) }
	case uninit:
		replace = func(old []byte, size int) []byte {
			p.Free(old)
			return p.AllocUninit(size)
		}
	case gomemChurn:
		a := gomem.NewScalableMemoryAllocator(1 << 10)
		replace = func(old []byte, size int) []byte {
			a.Free(old)
			return a.Malloc(size)
		}
	}
	workers := 1
	if side == goMake+onTwo || side == locked+onTwo {
		workers = 2
	}

	blocks := make([][]byte, churnBlocks)
	var seed workload.Rand
	run := func(ops int) {
		var wg sync.WaitGroup
		for own := range slices.Chunk(blocks, churnBlocks/workers) {
			random := workload.Rand(seed.Uint64())
			wg.Go(func() { replaceBlocks(own, random, ops/workers, replace) })
		}
		wg.Wait()
	}
	run(churnOps) // fills all but a few dozen places, and fragments them
	cost := measure.NanosPerOp(churnOps/2, run)
	live := 0
	for _, b := range blocks {
		live += len(b)
	}
	return measure.Values{nanos: cost, rssOverLive: float64(meminfo.Read().PeakRSS) / float64(live)}
}

func replaceBlocks(blocks [][]byte, random workload.Rand, ops int, replace func(old []byte, size int) []byte) {
	for range ops {
		b := &blocks[random.Below(len(blocks))]
		*b = replace(*b, random.Between(16, 4096))
		(*b)[0] = 1
	}
}
