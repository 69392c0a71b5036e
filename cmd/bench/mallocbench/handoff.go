package mallocbench

import (
	"sync"

	"github.com/memyard/memyard/cmd/bench/measure"
)

const (
	handoffSize    = 256
	handoffBatch   = 1024
	handoffBatches = 4 // in flight at most
	handoffOps     = 1000 * handoffBatch
)

func handoff(r *measure.Report) {
	r.Note("One goroutine allocates blocks of 256 B and another frees them, passed in batches of 1024. Only `make` zeroes.")
	r.Rounds *= 4
	var sides []measure.Side
	for _, name := range []string{ours, pools, bytedance, modernc, goMake} {
		sides = append(sides, measure.Side{Name: name, Round: func() float64 {
			a := newAllocator(name)
			defer a.close()
			handOver(a, handoffOps/10)
			return measure.NanosPerOp(handoffOps, func(ops int) { handOver(a, ops) })
		}})
	}
	r.Show([]measure.Column{r.Compare("A block (ns)", sides...)}, measure.Over(ours, pools), measure.Over(ours, modernc))
}

func handOver(a allocator, ops int) {
	full, empty := make(chan [][]byte, handoffBatches), make(chan [][]byte, handoffBatches)
	for range handoffBatches {
		empty <- make([][]byte, handoffBatch)
	}
	var consumer sync.WaitGroup
	consumer.Go(func() {
		for batch := range full {
			for _, b := range batch {
				a.free(b)
			}
			empty <- batch
		}
	})
	for range ops / handoffBatch {
		batch := <-empty
		for i := range batch {
			batch[i] = a.alloc(handoffSize)
			batch[i][0] = byte(i)
		}
		full <- batch
	}
	close(full)
	consumer.Wait()
}
