package zbench

import (
	"fmt"

	theirs "github.com/dgraph-io/ristretto/v2/z"

	"github.com/memyard/memyard/cmd/bench/measure"
	ours "github.com/memyard/memyard/compat/z"
	"github.com/memyard/memyard/malloc"
)

func calloc(r *measure.Report) {
	const yardstick, ops = "malloc.Heap.Alloc", 500_000
	heap := malloc.NewHeap(malloc.Options{})
	defer heap.Close()
	tags := [4]string{"Table.Block", "Table.Decompress", "Builder.Compress", "Stream.Batch"}

	r.Note("Each pair allocates a zeroed block, writes a byte and frees it. The z sides take four tags in turn. " +
		"In this build ristretto's z makes Go memory, frees nothing and counts nothing.")
	var columns []measure.Column
	for _, size := range []int{64, 1 << 10, 4 << 10} {
		columns = append(columns, r.Compare(fmt.Sprintf("%d B (ns)", size),
			measure.PerOp(compat, ops, func(ops int) {
				for i := range ops {
					b := ours.Calloc(size, tags[i&3])
					b[0] = 1
					ours.Free(b)
				}
			}),
			measure.PerOp(yardstick, ops, func(ops int) {
				for range ops {
					b := heap.Alloc(size)
					b[0] = 1
					heap.Free(b)
				}
			}),
			measure.PerOp(original, ops/8, func(ops int) {
				for i := range ops {
					b := theirs.Calloc(size, tags[i&3])
					b[0] = 1
					theirs.Free(b)
				}
			})))
	}
	r.Show(columns, measure.Over(compat, original))
}

func allocator(r *measure.Report) {
	const objects, size = 1024, 32
	a, b := ours.NewAllocator(objects*size, "bench"), theirs.NewAllocator(objects*size, "bench")
	defer a.Release()
	defer b.Release()
	side := func(name string, allocate func(int) []byte, reset func()) measure.Side {
		return measure.PerOp(name, 2000*objects, func(ops int) {
			for range ops / objects {
				for range objects {
					allocate(size)[0] = 1
				}
				reset()
			}
		})
	}
	r.Note("%d allocations of %d B, then a reset.", objects, size)
	r.Show([]measure.Column{
		r.Compare("Allocate (ns)", side(compat, a.Allocate, a.Reset), side(original, b.Allocate, b.Reset)),
		r.Compare("AllocateAligned (ns)", side(compat, a.AllocateAligned, a.Reset), side(original, b.AllocateAligned, b.Reset)),
	}, measure.Over(compat, original))
}
