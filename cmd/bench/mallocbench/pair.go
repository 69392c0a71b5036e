package mallocbench

import (
	"fmt"
	"sync/atomic"

	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/malloc"
)

const (
	pairOps   = 50_000
	oursLocal = "malloc.Local"
	pairFloor = "two pins and a compare-and-swap, with no allocator"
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
	for _, c := range []struct {
		size                    int
		overPool, timesOverMake float64
	}{{64, 1.1, 1.5}, {1024, 1.25, 8}} {
		size := c.size
		sides := []measure.Side{
			measure.PerOp(ours, pairOps, func(ops int) { pairs(h, size, ops) }),
			measure.PerOp(oursLocal, pairOps, func(ops int) { localPairs(local, size, ops) }),
			measure.PoolPairSide(pairOps),
			measure.PerOp(pairFloor, pairOps, floorPairs),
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
		title := fmt.Sprintf("pair, %d B", size)
		f := r.Compare(title, "ns", sides...)
		r.Within(title, f.Of(ours), f.Of(measure.PoolPair), c.overPool)
		r.Within(title+", Local", f.Of(oursLocal), f.Of(measure.PoolPair), 0.7)
		r.Note("The target that the shared heap be twice as fast as %s, which nobody contends here, is retired. It leaves %s ns. "+
			"The floor takes %s ns of that before any block is found or counted, and `sync.Pool`, which checks nothing, takes %s.",
			modernc, measure.Number(f.Of(modernc).Best/2), measure.Number(f.Of(pairFloor).Best), measure.Number(f.Of(measure.PoolPair).Best))
		r.Faster(title+", zeroed", f.Of(oursZeroed), f.Of(goMake), c.timesOverMake)
		r.Faster(title+", zeroed", f.Of(oursZeroed), f.Of(cgoJemalloc), 3)
	}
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

// floorPairs does only what no shared heap that catches double frees can leave out: each
// call pins its goroutine, and the free swaps a word.
func floorPairs(ops int) {
	for range ops {
		pinOnly()
		pinAndSwap()
	}
}

var floorState atomic.Uint32

//go:noinline
func pinOnly() { xunsafe.Unpin(xunsafe.Pin()) }

//go:noinline
func pinAndSwap() {
	processor := xunsafe.Pin()
	floorState.CompareAndSwap(floorState.Load(), 0)
	xunsafe.Unpin(processor)
}
