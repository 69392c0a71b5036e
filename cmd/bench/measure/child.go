package measure

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"go/build"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/memyard/memyard/cmd/internal/child"
)

// ChildFlag is the first argument of a process that Child starts.
const ChildFlag = "-child"

// CPUMillis is the value that Child adds: the user and system time of the whole process.
const CPUMillis = "CPU time"

const sourcesVariable = "MEMYARD_BENCH_SOURCES"

// GoSources returns the source tree of the Go installation, as an input. A child gets
// its parent's, so that one built with another version of Go reads the same files.
func GoSources() string {
	return cmp.Or(os.Getenv(sourcesVariable), filepath.Join(build.Default.GOROOT, "src"))
}

// Values are the named results of a child process.
type Values map[string]float64

// Child runs one of the suite's Children in a fresh process, as every memory
// figure needs.
func (r *Report) Child(name string, args ...string) Values {
	values, cpu, err := child.Process[Values]{
		Program: r.program, Args: append([]string{ChildFlag, r.Suite, name}, args...),
		Env: []string{sourcesVariable + "=" + GoSources()}, Stderr: os.Stderr,
	}.Run(context.Background())
	if err != nil {
		panic(fmt.Errorf("child %s %v: %w", name, args, err))
	}
	values[CPUMillis] = cpu.Seconds() * 1e3
	return values
}

// ServeChild is the other end of Child. args are those after ChildFlag.
func ServeChild(suites []Suite, args []string) {
	suite := suites[slices.IndexFunc(suites, func(s Suite) bool { return s.Name == args[0] })]
	Must(json.NewEncoder(os.Stdout).Encode(suite.Children[args[1]](args[2:])))
}

// Untimed calls job for each index below count, on every core at once. It is for child
// processes whose figures do not depend on their speed.
func Untimed(count int, job func(i int)) {
	var jobs errgroup.Group
	jobs.SetLimit(runtime.NumCPU())
	for i := range count {
		jobs.Go(func() error { return Attempt(func() { job(i) }) })
	}
	Must(jobs.Wait())
}

// A Series holds the rounds of several sides that each gave many values.
type Series struct {
	sides  []string
	rounds [][]Values // by side
}

// Interleave calls round for each side in turn, Rounds times over.
func (r *Report) Interleave(sides []string, round func(side string) Values) Series {
	s := Series{sides: slices.DeleteFunc(slices.Clone(sides), func(side string) bool { return !r.Sides.MatchString(side) })}
	s.rounds = make([][]Values, len(s.sides))
	trials := map[string]*trial{}
	if r.OtherGo != nil {
		for _, side := range r.plainGo {
			trials[side] = new(trial)
		}
	}
	for range r.Rounds {
		for i, side := range s.sides {
			if t := trials[side]; t != nil {
				s.rounds[i] = append(s.rounds[i], t.next(r, func() Values { return round(side) })...)
			} else {
				s.rounds[i] = append(s.rounds[i], round(side))
			}
		}
	}
	r.noteTrials(s.sides, trials)
	return s
}

// Figures sums up one value of the series.
func (s Series) Figures(value string) Figures {
	var figures Figures
	for i, side := range s.sides {
		var costs []float64
		for _, round := range s.rounds[i] {
			costs = append(costs, round[value])
		}
		figures = append(figures, Summarize(side, costs))
	}
	return figures
}
