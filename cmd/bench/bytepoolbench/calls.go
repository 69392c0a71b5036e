package bytepoolbench

import (
	"fmt"
	"runtime"

	"github.com/memyard/memyard/bytepool"
	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/compat/gomem"
)

func manySlabs(r *measure.Report) {
	const slabSize = 4 << 20
	r.Note("Full slabs of 4 MiB, never touched. 64 B in a random one are freed and allocated again.")
	var sides []measure.Side
	for _, count := range []int{4, 64, 1024} {
		p := bytepool.New(bytepool.Options{})
		defer p.Close()
		parts := make([][]byte, count)
		for i := range parts {
			parts[i] = p.AllocUninit(slabSize)[:64]
		}
		var random workload.Rand
		sides = append(sides, warmed(fmt.Sprint(count, " slabs"), 500_000, func(ops int) {
			for range ops {
				part := &parts[random.Below(count)]
				p.FreePart(*part)
				*part = p.AllocUninit(64)
			}
		}))
	}
	r.Show([]measure.Column{r.Compare("Free and allocate (ns)", sides...)})
}

func calls(r *measure.Report) {
	const kept = 1200
	r.Note("Each call is for %d B, on an allocator with its lock. Keeping a prefix is allocating, keeping %d B and freeing those.",
		packetRoom, kept)
	p, a, slab := bytepool.New(bytepool.Options{}), gomem.NewScalableMemoryAllocator(16<<10), gomem.GetMemoryAllocator(16<<10)
	defer p.Close()
	owned := p.Alloc(packetRoom)
	each := func(name string, call func()) measure.Side {
		return measure.PerOp(name, 1_000_000, func(ops int) {
			for range ops {
				call()
			}
		})
	}
	r.Show([]measure.Column{r.Compare("A call (ns)",
		each("bytepool: keep a prefix", func() { p.Free(p.Keep(p.AllocUninit(packetRoom), kept)) }),
		each("bytepool: Borrow, zeroed", func() {
			measure.Must(p.Borrow(packetRoom, func(scratch []byte) error {
				scratch[0] = 1
				return nil
			}))
		}),
		each("bytepool: Owns", func() { check(p.Owns(owned)) }),
		each("compat/gomem: keep a prefix", func() {
			b := a.Malloc(packetRoom)
			a.FreeRest(&b, kept)
			check(a.Free(b))
		}),
		each("compat/gomem: Borrow, not zeroed", func() { a.Borrow(packetRoom)[0] = 1 }),
		each("compat/gomem: Find in a slab, no lock", func() { slab.Find(packetRoom)[0] = 1 }))})
}

func making(r *measure.Report) {
	r.Note("An allocator is made, gives one buffer of the stated size, of which a byte is written, and is closed.")
	var sides []measure.Side
	for _, size := range []int{1 << 10, 1 << 20, 16 << 20} {
		sides = append(sides,
			measure.PerOp(fmt.Sprintf("bytepool, %d KiB", size>>10), 2000, func(ops int) {
				for range ops {
					p := bytepool.New(bytepool.Options{})
					p.Alloc(size)[0] = 1
					p.Close()
				}
			}),
			measure.PerOp(fmt.Sprintf("compat/gomem, %d KiB", size>>10), min(2000, 512<<20/size), func(ops int) {
				for range ops {
					slab := gomem.GetMemoryAllocator(size)
					slab.Malloc(size)[0] = 1
					slab.Recycle()
				}
			}))
	}
	r.Show([]measure.Column{r.Compare("Make, use and close (ns)", sides...)})

	r.Table([]string{"An idle allocator", "Bytes of Go heap", "Bytes mapped"}, [][]string{
		idlePools("bytepool, never used", func(*bytepool.Pool) {}),
		idlePools("bytepool, after one packet", func(p *bytepool.Pool) { p.Free(p.Alloc(packetRoom)) }),
		{gomemSmall, heapBytesEach(func() *gomem.ScalableMemoryAllocator { return gomem.NewScalableMemoryAllocator(1 << 10) }), "0"},
	})
}

func idlePools(name string, use func(*bytepool.Pool)) []string {
	pools := make([]*bytepool.Pool, 0, idleCount)
	heap := heapBytesEach(func() *bytepool.Pool {
		p := bytepool.New(bytepool.Options{})
		use(p)
		pools = append(pools, p)
		return p
	})
	row := []string{name, heap, fmt.Sprint(pools[0].Stats().Committed)}
	for _, p := range pools {
		p.Close()
	}
	return row
}

const idleCount = 2000

func heapBytesEach[T any](build func() *T) string {
	inUse := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // the second empties sync.Pools
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	all := make([]*T, idleCount)
	before := inUse()
	for i := range all {
		all[i] = build()
	}
	defer runtime.KeepAlive(all)
	return fmt.Sprint((inUse() - before) / idleCount)
}
