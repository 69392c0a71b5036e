package records

import (
	"cmp"
	"math"
	"math/bits"
	"sync"

	"github.com/memyard/memyard/internal/engine/recsort"
	"github.com/memyard/memyard/internal/sys/meminfo"
	"github.com/memyard/memyard/internal/sys/vmem"
)

// defaultLimit asks the OS once, since that takes longer than a small sort.
var defaultLimit = sync.OnceValue(func() int64 {
	const whenUnknown = 256 << 20
	available, _ := meminfo.Memory()
	return cmp.Or(available/4, whenUnknown)
})

const chunksPerWorker = 32

// A plan divides a memory limit.
type plan struct {
	limit   int64
	workers int // each has two chunks of scratch
	chunk   int // a power of two, in whole pages
	frame   int // how much of a run is written or read at once; at most a quarter chunk
}

// planFor divides limit between at most the given number of workers.
func planFor(limit int64, workers int) plan {
	const (
		leastPages     = 16
		leastPerWorker = 128 << 10
		leastFrame     = 1 << 10
	)
	page := int64(vmem.PageSize())
	limit = max(min(limit, math.MaxInt/2), leastPages*page) // half of a 32-bit address space is safe to ask for
	workers = int(max(min(int64(workers), limit/max(leastPerWorker, leastPages*page)), 1))
	most := min(max(limit/int64(workers)/chunksPerWorker, page), recsort.MaxRun)
	chunk := 1 << (bits.Len64(uint64(most)) - 1)
	return plan{limit: limit, workers: workers, chunk: chunk, frame: max(chunk/8, leastFrame)}
}

// resized returns a plan with p's chunks and the limit and workers of wanted, as
// far as chunks of that size allow.
func (p plan) resized(wanted plan) plan {
	const leastChunks = 8 // scratch, read buffers and some records
	chunk := int64(p.chunk)
	p.limit = max(wanted.limit, leastChunks*chunk)
	if p.chunk < wanted.chunk {
		// Thousands of small chunks would make too wide a merge.
		p.limit = min(p.limit, 8*chunksPerWorker*chunk*int64(wanted.workers))
	}
	p.workers = int(max(min(int64(wanted.workers), p.limit/(2*leastChunks*chunk)), 1))
	return p
}
