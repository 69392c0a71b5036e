// Package measure is the method that every benchmark follows. Timings on one
// machine swing widely, so sides run in interleaved rounds and are compared by
// the best round of each, with the median shown beside it.
package measure

import (
	"fmt"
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

	// OnRequest marks a case that needs data or a server, and so runs only when it is named.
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

// Compare runs the sides in interleaved rounds, in this process.
func (r *Report) Compare(title string, sides ...Side) Column {
	var names []string
	for _, side := range sides {
		names = append(names, side.Name)
	}
	return r.Interleave(names, func(name string) Values {
		runtime.GC() // no side pays for another's garbage
		return Values{title: sides[slices.Index(names, name)].Round()}
	}).Column(title, title)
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
