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
	s := r.newSeries(sides)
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
	return s
}

// InterleaveUntimed is Interleave with a round on every core at once. It is for child processes
// whose figures do not depend on their speed.
func (r *Report) InterleaveUntimed(sides []string, round func(side string) Values) Series {
	s := r.newSeries(sides)
	for i := range s.rounds {
		s.rounds[i] = make([]Values, r.Rounds)
	}
	Untimed(r.Rounds*len(s.sides), func(job int) {
		i := job % len(s.sides)
		s.rounds[i][job/len(s.sides)] = round(s.sides[i])
	})
	return s
}

func (r *Report) newSeries(sides []string) Series {
	sides = slices.DeleteFunc(slices.Clone(sides), func(side string) bool { return !r.Sides.MatchString(side) })
	return Series{sides, make([][]Values, len(sides))}
}

// Named gives a side another name in the columns, since a workload's variants do not say what they call.
func (s Series) Named(side, name string) Series {
	if i := slices.Index(s.sides, side); i >= 0 {
		s.sides = slices.Clone(s.sides)
		s.sides[i] = name
	}
	return s
}

// Column sums up one value of the series, or the total of several. It leaves out a side that gave none of them.
func (s Series) Column(title string, values ...string) Column {
	c := Column{Title: title}
	for i, side := range s.sides {
		costs, given := make([]float64, len(s.rounds[i])), false
		for j, round := range s.rounds[i] {
			for _, value := range values {
				cost, ok := round[value]
				costs[j], given = costs[j]+cost, given || ok
			}
		}
		if given {
			c.Figures = append(c.Figures, Summarize(side, costs))
		}
	}
	return c
}

// Time returns the column of [Millis].
func (s Series) Time() Column { return s.Column("Time (ms)", Millis) }

// PeakRSS returns the column of [PeakRSSMiB].
func (s Series) PeakRSS() Column { return s.Column("Peak RSS (MiB)", PeakRSSMiB) }

// Collections returns the column of [GCCycles].
func (s Series) Collections() Column { return s.Column("Collections", GCCycles) }
