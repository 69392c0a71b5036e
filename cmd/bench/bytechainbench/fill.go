package bytechainbench

import (
	"fmt"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/bytechain"
	"github.com/memyard/memyard/bytepool"
	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/malloc"
)

func fill(r *measure.Report) {
	const segments, ops = 10, 40_000
	heap := malloc.NewHeap(malloc.Options{})
	defer heap.Close()
	locked, single := bytepool.New(bytepool.Options{}), bytepool.New(bytepool.Options{SingleGoroutine: true})
	defer locked.Close()
	defer single.Close()

	r.Note("Each side gets %d zeroed pieces, writes a byte to each, and lets go of all of them.", segments)
	for _, size := range []int{1500, 16 << 10} {
		chained := func(name string, from memyard.Allocator) measure.Side {
			chain := bytechain.New(from)
			return measure.PerOp(name, ops, func(ops int) {
				for range ops {
					for range segments {
						b, err := from.TryAlloc(size)
						measure.Must(err)
						b[0] = 1
						chain.Adopt(b, from)
					}
					chain.Release()
				}
			})
		}
		var list [][]byte
		r.Compare(fmt.Sprintf("Ten segments of %d B", size), "ns",
			chained("Chain on malloc", heap),
			chained("Chain on bytepool", locked),
			chained("Chain on bytepool, SingleGoroutine", single),
			measure.PerOp("make", ops, func(ops int) {
				for range ops {
					for range segments {
						b := make([]byte, size)
						b[0] = 1
						list = append(list, b)
					}
					clear(list)
					list = list[:0]
				}
			}))
	}
}
