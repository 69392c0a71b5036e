package mallocbench

import (
	"fmt"

	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/malloc"
)

const (
	pairOps   = 50_000
	oursLocal = "malloc.Local.AllocUninit"
)

// escaped keeps make on the heap.
var escaped []byte

// pair calls each side directly, since an indirect call would be a large part of it.
func pair(r *measure.Report) {
	r.Rounds *= 100 // short rounds, so that each side gets some that nothing disturbs
	h, locked := malloc.NewHeap(malloc.Options{}), new(lockedModernc)
	defer h.Close()
	defer locked.Close()
	local := h.NewLocal()
	defer local.Close()
	r.Note("Allocate one block, write a byte and free it. `Alloc`, `make` and jemalloc zero the block, and the other sides do not. " +
		"The pool is a bare one of `*[64]byte`.")
	var columns []measure.Column
	for _, size := range []int{64, 1024} {
		sides := []measure.Side{
			measure.PerOp(ours, pairOps, func(ops int) { pairs(h, size, ops) }),
			measure.PerOp(oursLocal, pairOps, func(ops int) { localPairs(local, size, ops) }),
			measure.PoolPairSide(pairOps),
			measure.PerOp(modernc, pairOps, func(ops int) {
				for i := range ops {
					b := locked.alloc(size)
					b[0] = byte(i)
					locked.free(b)
				}
			}),
			measure.PerOp(oursZeroed, pairOps, func(ops int) {
				for i := range ops {
					b := h.Alloc(size)
					b[0] = byte(i)
					h.Free(b)
				}
			}),
			measure.PerOp(goMake, pairOps/4, func(ops int) {
				for i := range ops {
					escaped = make([]byte, size)
					escaped[0] = byte(i)
				}
			}),
		}
		if hasCPeers {
			sides = append(sides, measure.PerOp(cgoJemalloc, pairOps/4, func(ops int) {
				for i := range ops {
					b := jemallocCalloc(size)
					b[0] = byte(i)
					jemallocFree(b)
				}
			}))
		}
		columns = append(columns, r.Compare(fmt.Sprintf("%d B (ns)", size), sides...))
	}
	r.Show(columns, measure.Over(ours, measure.PoolPair), measure.Over(oursLocal, measure.PoolPair), measure.Over(oursZeroed, goMake))
}

func pairs(h *malloc.Heap, size, ops int) {
	for i := range ops {
		b := h.AllocUninit(size)
		b[0] = byte(i)
		h.Free(b)
	}
}

func localPairs(l *malloc.Local, size, ops int) {
	for i := range ops {
		b := l.AllocUninit(size)
		b[0] = byte(i)
		l.Free(b)
	}
}
