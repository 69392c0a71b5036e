package mallocbench

import (
	"fmt"

	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/malloc"
)

func setup(r *measure.Report) {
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
	r.Compare("NewHeap, a block with one byte written, Close", "ns", sides...)

	firstTouch := func(name string, hugePages bool) measure.Side {
		return measure.Side{Name: name, Round: func() float64 {
			const miB = 256
			h := malloc.NewHeap(malloc.Options{HugePages: hugePages})
			defer h.Close()
			return measure.NanosPerOp(miB, func(int) {
				b := h.Alloc(miB << 20)
				for i := 0; i < len(b); i += 4096 {
					b[i] = 1
				}
			}) / 1e3
		}}
	}
	r.Compare("First touch", "µs a MiB", firstTouch("ordinary pages", false), firstTouch("HugePages", true))
}
