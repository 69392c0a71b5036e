// Package measure is the method that every benchmark follows. Timings on one
// machine swing widely, so sides run in interleaved rounds and are compared by
// the best round of each, with the median and the spread shown beside it.
package measure

import (
	"fmt"
	"math"
	"runtime"
	"runtime/debug"
	"slices"
	"time"
)

// Rounds is the number of rounds behind a published figure.
const Rounds = 5

// A Suite is the benchmarks of one topic, and one page of results.
type Suite struct {
	Name  string
	Cases []Case

	// Children are the jobs that Report.Child can run in a fresh process.
	Children map[string]func(args []string) Values
}

// A Case is one section of a suite's page.
type Case struct {
	Name string
	Run  func(*Report)

	// OnRequest marks a case that is too large to run unless it is named.
	OnRequest bool
}

// A Side is one competitor. Round runs it once and returns its cost, of which
// less is better.
type Side struct {
	Name  string
	Round func() float64
}

// PerOp returns a side whose cost is the nanoseconds that run takes for each of
// ops operations.
func PerOp(name string, ops int, run func(ops int)) Side {
	return Side{name, func() float64 { return NanosPerOp(ops, run) }}
}

// NanosPerOp times run, for a side that has setting up to leave out.
func NanosPerOp(ops int, run func(ops int)) float64 {
	start := time.Now()
	run(ops)
	return float64(time.Since(start).Nanoseconds()) / float64(ops)
}

// A Figure sums up the rounds of one side.
type Figure struct {
	Name                string
	Best, Median, Worst float64
}

// Figures are the results of one comparison.
type Figures []Figure

// Of returns the figure of the named side, which is not a number if that side
// did not run.
func (fs Figures) Of(name string) Figure {
	i := slices.IndexFunc(fs, func(f Figure) bool { return f.Name == name })
	if i < 0 {
		return Figure{name, math.NaN(), math.NaN(), math.NaN()}
	}
	return fs[i]
}

// Summarize returns the figure for the costs of one side's rounds.
func Summarize(name string, costs []float64) Figure {
	costs = slices.Sorted(slices.Values(costs))
	return Figure{name, costs[0], costs[len(costs)/2], costs[len(costs)-1]}
}

// Compare runs the sides in interleaved rounds and adds their table.
func (r *Report) Compare(title, unit string, sides ...Side) Figures {
	var names []string
	for _, side := range sides {
		names = append(names, side.Name)
	}
	figures := r.Interleave(names, func(name string) Values {
		runtime.GC() // no side pays for another's garbage
		return Values{unit: sides[slices.Index(names, name)].Round()}
	}).Figures(unit)
	r.Show(title, unit, figures)
	return figures
}

// Must ends the benchmark on an error, since its figures would mean nothing.
func Must(err error) {
	if err != nil {
		panic(err)
	}
}

// Attempt turns the panic of a benchmark into an error.
func Attempt(run func()) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v\n%s", cause, debug.Stack())
		}
	}()
	run()
	return nil
}
