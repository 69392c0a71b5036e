// Package extentbench measures the range allocators.
package extentbench

import (
	"slices"

	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/extent"
)

const space = 1 << 60

type kind struct {
	name string
	open func() extent.Allocator
}

var kinds = []kind{
	{"Segregated", func() extent.Allocator { return extent.NewSegregated(space) }},
	{"FirstFit", func() extent.Allocator { return extent.NewFirstFit(space) }},
	{"BestFit", func() extent.Allocator { return extent.NewBestFit(space) }},
	{"Buddy", func() extent.Allocator { return extent.NewBuddy(space, 16) }},
}

// Suite returns the benchmarks of package extent.
func Suite() measure.Suite {
	return measure.Suite{Name: "extent", Cases: []measure.Case{
		{Name: "ranges-2000", Run: func(r *measure.Report) { ranges(r, 2000) }},
		{Name: "ranges-200000", Run: func(r *measure.Report) { ranges(r, 200_000) }},
		{Name: "equal-holes", Run: equalHoles},
		{Name: "one-range", Run: oneRange},
	}}
}

type span struct{ offset, size int64 }

func take(a extent.Allocator, size int64) span {
	offset, ok := a.Alloc(size)
	if !ok {
		panic("no room")
	}
	return span{offset, size}
}

// A churner replaces random ranges.
type churner struct {
	a      extent.Allocator
	live   []span
	random workload.Rand
}

func (c *churner) run(ops int) {
	for range ops {
		s := &c.live[c.random.Below(len(c.live))]
		measure.Must(c.a.Free(s.offset, s.size))
		*s = take(c.a, int64(c.random.Between(16, 4096)))
	}
}

// shape returns the number of free ranges, and the end of the last live range
// over the sum of the live sizes.
func (c *churner) shape() (freeRanges int, spread float64) {
	var end, live int64
	for offset := range c.a.FreeRanges() {
		freeRanges, end = freeRanges+1, offset
	}
	for _, s := range c.live {
		live += s.size
	}
	return freeRanges, float64(end) / float64(live)
}

func ranges(r *measure.Report, count int) {
	const ops = 150_000
	r.Note("%d live ranges of 16 to 4096 units in a space of 2^60; a random one is replaced.", count)
	var sides, finds []measure.Side
	holes, packing := measure.Column{Title: "Free ranges"}, measure.Column{Title: "Highest offset ÷ live units"}
	for _, k := range kinds {
		if !r.Sides.MatchString(k.name) {
			continue
		}
		c := &churner{a: k.open(), live: make([]span, count)}
		c.run(8 * count)
		freeRanges, spread := c.shape()
		holes.Figures = append(holes.Figures, measure.Summarize(k.name, []float64{float64(freeRanges)}))
		packing.Figures = append(packing.Figures, measure.Summarize(k.name, []float64{spread}))
		sides = append(sides, measure.PerOp(k.name, ops, c.run))
		finds = append(finds, measure.PerOp(k.name, ops, func(ops int) {
			for range ops {
				if _, ok := c.a.Find(int64(c.random.Between(16, 4096))); !ok {
					panic("no room")
				}
			}
		}))
	}
	r.Show([]measure.Column{r.Compare("Free and allocate (ns)", sides...), r.Compare("Find (ns)", finds...), holes, packing})
}

func pairSide(name string, a extent.Allocator, size int64) measure.Side {
	return measure.PerOp(name, 500_000, func(ops int) {
		for range ops {
			offset, ok := a.Alloc(size)
			if !ok || a.Free(offset, size) != nil {
				panic("a pair failed")
			}
		}
	})
}

func equalHoles(r *measure.Report) {
	const holes, holeSize = 10_000, 64
	r.Note("%d holes of %d units; a range that only the tail fits is taken and freed.", holes, holeSize)
	var sides []measure.Side
	for _, k := range kinds {
		a := k.open()
		var taken []span
		for range 2 * holes {
			taken = append(taken, take(a, holeSize))
		}
		for pair := range slices.Chunk(taken, 2) {
			measure.Must(a.Free(pair[0].offset, holeSize))
		}
		sides = append(sides, pairSide(k.name, a, holeSize+1))
	}
	r.Show([]measure.Column{r.Compare("Allocate and free (ns)", sides...)})
}

func oneRange(r *measure.Report) {
	r.Note("One range is taken from an empty space of 2^60 and freed, through the interface.")
	var sides []measure.Side
	for _, k := range kinds {
		sides = append(sides, pairSide(k.name, k.open(), 1024))
	}
	r.Show([]measure.Column{r.Compare("Allocate and free (ns)", sides...)})
}
