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
	const onHeap, onPool = "bytechain.Chain on malloc", "bytechain.Chain on bytepool"
	var columns []measure.Column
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
		columns = append(columns, r.Compare(fmt.Sprintf("Ten of %d B (ns)", size),
			chained(onHeap, heap),
			chained(onPool, locked),
			chained(onPool+", SingleGoroutine", single),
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
			})))
	}
	r.Show(columns, measure.Over(onHeap, "make"), measure.Over(onPool, "make"))
}
