package mallocbench

import (
	"fmt"
	"slices"
	"time"
	"unsafe"

	"github.com/memyard/memyard/arena"
	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/internal/owner/hugepage"
	"github.com/memyard/memyard/internal/sys/meminfo"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/malloc"
)

const (
	grown = 1 << 30

	smallPages = "no allocator, small pages"
	hugePages  = "no allocator, huge pages"
	inArena    = "arena on a heap, 4000 B"
)

func blocksOf(size int) string { return fmt.Sprintf("malloc.Heap.Alloc of %d B", size) }

func touch(b []byte, step int) {
	for i := 0; i < len(b); i += step {
		b[i] = 1
	}
}

func growth(r *measure.Report) {
	r.Note("A heap with default options allocates a GiB in blocks of one size and touches each page, after a `Trim`. " +
		"Each side first grows once without being timed. In a virtual machine that hands free memory back to its host, " +
		"memory that has been free for some seconds costs every side more.")
	h := malloc.NewHeap(malloc.Options{})
	defer h.Close()
	sides := []measure.Side{growMapping(smallPages, vmem.PageSize()), growMapping(hugePages, hugepage.Size)}
	for _, size := range []int{256, 4000, 1 << 20, 8 << 20} {
		sides = append(sides, measure.Side{Name: blocksOf(size), Round: func() float64 { return growHeap(h, size, h.Alloc) }})
	}
	sides = append(sides, measure.Side{Name: inArena, Round: func() float64 {
		defer h.Trim()
		a := arena.NewArena(arena.Options{Backing: h})
		defer a.Close()
		return millisToFill(4000, a.Alloc)
	}})
	for i, side := range sides {
		sides[i].Round = func() float64 { side.Round(); return side.Round() }
	}
	times := r.Compare("A GiB (ms)", sides...)

	sides = nil
	for _, size := range []int{4000, 1 << 20} {
		sides = append(sides, measure.Side{Name: blocksOf(size), Round: func() float64 {
			var most time.Duration
			growHeap(h, size, func(n int) []byte {
				start := time.Now()
				b := h.Alloc(n)
				most = max(most, time.Since(start))
				return b
			})
			return float64(most.Microseconds())
		}})
	}
	longest := r.Compare("Longest Alloc (µs)", sides...)
	r.Show([]measure.Column{times, longest, longest.Worst("In the worst round (µs)")},
		measure.Over(blocksOf(4000), smallPages), measure.Over(blocksOf(1<<20), smallPages))
}

func millisToFill(size int, alloc func(n int) []byte) float64 {
	return measure.NanosPerOp(1, func(int) {
		for range grown / size {
			touch(alloc(size), 4096)
		}
	}) / 1e6
}

func growHeap(h *malloc.Heap, size int, alloc func(n int) []byte) (millis float64) {
	blocks := make([]*byte, grown/size)
	clear(blocks) // so that its own page faults are not timed
	blocks = blocks[:0]
	millis = millisToFill(size, func(n int) []byte {
		b := alloc(n)
		blocks = append(blocks, &b[0])
		return b
	})
	for _, b := range blocks {
		h.Free(unsafe.Slice(b, size))
	}
	h.Trim()
	return millis
}

func growMapping(name string, grain int) measure.Side {
	return measure.Side{Name: name, Round: func() float64 {
		mapping, err := hugepage.Reserve(grown, 0, grain)
		measure.Must(err)
		defer vmem.Release(mapping)
		measure.Must(vmem.Commit(mapping))
		return millisToFill(grown, func(int) []byte { return mapping })
	}}
}

// A sparseUse touches blocks at every step bytes.
type sparseUse struct {
	name              string
	count, size, step int
}

var sparseUses = []sparseUse{
	{"1 MiB live, in blocks of 4000 B", 262, 4000, 4096},
	{"a block of 1 GiB, touched every 4 MiB", 1, 1 << 30, 4 << 20},
	{"1,000 blocks of 1 MiB, the first page of each touched", 1000, 1 << 20, 1 << 20},
}

func sparse(r *measure.Report) {
	r.Note("What a small heap, and blocks that are hardly touched, add to the RSS of a fresh process.")
	var names []string
	for _, use := range sparseUses {
		names = append(names, use.name)
	}
	r.Show([]measure.Column{r.Interleave(names, func(use string) measure.Values { return r.Child("sparse", use) }).Column("RSS (MiB)", "MiB")})
}

func sparseChild(args []string) measure.Values {
	use := sparseUses[slices.IndexFunc(sparseUses, func(u sparseUse) bool { return u.name == args[0] })]
	before := meminfo.Read().RSS
	h := malloc.NewHeap(malloc.Options{})
	defer h.Close()
	for range use.count {
		touch(h.Alloc(use.size), use.step)
	}
	return measure.Values{"MiB": measure.MiB(meminfo.Read().RSS - before)}
}
