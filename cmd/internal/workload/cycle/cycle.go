// Package cycle is the workload that grows to a peak with every page touched,
// frees at random down to a sixteenth of it, and repeats. It shows whether freed
// memory goes back to the OS.
package cycle

import (
	"fmt"
	"runtime/debug"
	"time"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/internal/sys/meminfo"
	"github.com/memyard/memyard/malloc"
)

// Sizes are the bounds of a block's size, which is uniform between them.
type Sizes struct{ Least, Most int }

// The two kinds of cycle.
var (
	Large = Sizes{64 << 10, 1 << 20}
	Small = Sizes{16, 4096}
)

// A Plan is one run.
type Plan struct {
	Sizes
	Peak   int64 // bytes live before a fall
	Cycles int

	// Rests is how many of the last falls are followed by RestTime of idling,
	// which is not timed, and then by a reading of RSS.
	Rests    int
	RestTime time.Duration
}

// Floor returns the bytes that stay live after a fall.
func (p Plan) Floor() int64 { return p.Peak / 16 }

// FallFigure names the figure for the RSS after a fall, counted from 1.
func FallFigure(fall int) string { return fmt.Sprint("RSS after fall ", fall) }

// Workload returns the workload with large blocks.
func Workload() workload.Workload {
	return New("cycle", "grow and shrink with blocks of 64 KiB to 1 MiB", planFor(Large))
}

// SmallWorkload returns the workload with small blocks.
func SmallWorkload() workload.Workload {
	return New("cycle-small", "grow and shrink with blocks of 16 to 4096 bytes", planFor(Small))
}

func planFor(sizes Sizes) func(workload.Config) Plan {
	return func(c workload.Config) Plan {
		if c.Full {
			return Plan{Sizes: sizes, Peak: 2 << 30, Cycles: 3, Rests: 3, RestTime: 2 * time.Second}
		}
		return Plan{Sizes: sizes, Peak: 512 << 20, Cycles: 3, Rests: 1, RestTime: time.Second}
	}
}

// New returns a workload that follows the given plan.
func New(name, summary string, plan func(workload.Config) Plan) workload.Workload {
	return workload.Workload{Name: name, Summary: summary, Variants: []workload.Variant{
		{Name: "go", Run: func(r *workload.Run) error { return Run(r, plan(r.Config), plainMake{}) }},
		{Name: workload.CarefulGo, Run: func(r *workload.Run) error { return Run(r, plan(r.Config), carefulMake{}) }},
		{Name: "memyard", Packages: "malloc", Run: func(r *workload.Run) error {
			h := malloc.NewHeap(malloc.Options{Name: name})
			defer h.Close()
			return Run(r, plan(r.Config), h)
		}},
	}}
}

type plainMake struct{}

func (plainMake) TryAlloc(n int) ([]byte, error) { return make([]byte, n), nil }
func (plainMake) Free([]byte)                    {}

// carefulMake is plain Go in a program that knows when its load has fallen, and then has
// the runtime collect and give memory back.
type carefulMake struct{ plainMake }

// Run follows p on any allocator, and leaves the last blocks live.
func Run(r *workload.Run, p Plan, a memyard.Allocator) error {
	random := workload.Rand(1)
	blocks := make([][]byte, 0, p.Peak/int64(p.Least+p.Most)*21/10)
	var live, checksum int64
	for cycle := 1; cycle <= p.Cycles; cycle++ {
		for live < p.Peak {
			b, err := a.TryAlloc(random.Between(p.Least, p.Most))
			if err != nil {
				return err
			}
			touch(b, byte(len(blocks)))
			blocks = append(blocks, b)
			live += int64(len(b))
		}
		r.Progress(2*cycle-1, 2*p.Cycles)
		for live > p.Floor() {
			i, last := random.Below(len(blocks)), len(blocks)-1
			b := blocks[i]
			blocks[i], blocks[last] = blocks[last], nil
			blocks = blocks[:last]
			checksum += int64(b[0]) + int64(b[len(b)-1])
			live -= int64(len(b))
			a.Free(b)
		}
		rest := p.RestTime
		if _, isCareful := a.(carefulMake); isCareful {
			debug.FreeOSMemory()
			rest = 0 // nothing is left to wait for
		}
		r.Progress(2*cycle, 2*p.Cycles)
		if cycle > p.Cycles-p.Rests {
			r.Pause()
			time.Sleep(rest)
			r.Figure(FallFigure(cycle), float64(meminfo.Read().RSS)/(1<<20), "MiB")
			r.Resume()
		}
	}
	r.Finish()
	r.Result("live_bytes", live)
	r.Result("live_blocks", int64(len(blocks)))
	r.Result("checksum", checksum)
	return nil
}

func touch(b []byte, stamp byte) {
	for i := 0; i < len(b); i += 4096 {
		b[i] = stamp
	}
	b[len(b)-1] = stamp
}
