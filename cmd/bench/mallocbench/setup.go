package mallocbench

import (
	"fmt"

	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/malloc"
)

func setup(r *measure.Report) {
	r.Note("`NewHeap`, a block with one byte written, and `Close`.")
	var sides []measure.Side
	for _, size := range []int{64, 1 << 20, 16 << 20} {
		sides = append(sides, measure.PerOp(fmt.Sprintf("one block of %d B", size), 1000, func(ops int) {
			for range ops {
				h := malloc.NewHeap(malloc.Options{})
				h.Alloc(size)[0] = 1
				measure.Must(h.Close())
			}
		}))
	}
	r.Show([]measure.Column{r.Compare("All three (ns)", sides...)})
}
