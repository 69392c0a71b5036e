// Bench measures memyard beside its peers and keeps docs/benchmarks up to date.
// Run it from the root of the repository:
//
//	go run -tags cpeers ./cmd/bench [flags] [suite[/case] ...]
//
// Without the tag, the peers that need jemalloc and mimalloc are left out. .ci/benchmarks
// regenerates every page and plot.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
	"runtime"
	"runtime/pprof"
	"slices"
	"time"

	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/cmd/internal/workload/catalogue"
)

var (
	write   = flag.Bool("write", false, "rewrite the sections of docs/benchmarks for the cases that run")
	rounds  = flag.Int("rounds", measure.Rounds, "rounds for each side")
	sides   = flag.String("sides", "", "run only the sides that match this `regexp`")
	otherGo = flag.String("other-go", "go1.27.5", "the `toolchain` on which the plain-Go sides run as well; empty for none")
	profile = flag.String("cpuprofile", "", "write a CPU profile of this process to `file`")
)

func main() {
	if len(os.Args) > 1 && os.Args[1] == measure.ChildFlag {
		measure.ServeChild(suites(), os.Args[2:])
		return
	}
	if len(os.Args) > 1 && os.Args[1] == catalogue.ClientCommand {
		measure.Must(catalogue.RunClient(os.Args[2:], os.Stdout))
		return
	}
	flag.Parse()
	log.SetFlags(0)
	if err := run(flag.Args()); err != nil {
		log.Fatal("bench: ", err)
	}
}

func run(names []string) error {
	if *rounds < 1 || *write && (*rounds < measure.Rounds || *sides != "") {
		return fmt.Errorf("-rounds must be positive, and -write needs every side and at least %d rounds", measure.Rounds)
	}
	sideFilter, err := regexp.Compile(*sides)
	if err != nil {
		return err
	}
	jobs, err := choose(names)
	if err != nil {
		return err
	}
	if *profile != "" {
		f, err := os.Create(*profile)
		if err != nil {
			return err
		}
		if err := pprof.StartCPUProfile(f); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	return runJobs(jobs, sideFilter)
}

// runJobs goes on after a case that fails, so that one does not cost the whole run.
func runJobs(jobs []job, sideFilter *regexp.Regexp) error {
	var toolchain *measure.Toolchain
	if *otherGo != "" && *otherGo != runtime.Version() {
		dir, err := os.MkdirTemp("", "bench")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		if toolchain, err = measure.BuildWith(*otherGo, dir); err != nil {
			return fmt.Errorf("%w\npass -other-go= to do without it", err)
		}
	}
	if *write {
		if err := measure.RecordMachine(measure.Overview, toolchain); err != nil {
			return err
		}
	}
	var failed []job
	for _, j := range jobs {
		fmt.Printf("## %s\n\n", j)
		report := &measure.Report{Suite: j.suite.Name, Rounds: *rounds, Sides: sideFilter, OtherGo: toolchain}
		start := time.Now()
		err := measure.Attempt(func() { j.Run(report) })
		fmt.Print(report.Markdown())
		log.Printf("%s took %.0f s", j, time.Since(start).Seconds())
		if err == nil && *write {
			err = report.Record(measure.Dir, j.suite, j.Name)
		}
		if err != nil {
			log.Printf("%s failed: %v", j, err)
			failed = append(failed, j)
		}
	}
	if len(failed) > 0 {
		return fmt.Errorf("these cases failed and were not recorded: %v", failed)
	}
	return nil
}

type job struct {
	suite measure.Suite
	measure.Case
}

func (j job) String() string { return j.suite.Name + "/" + j.Name }

// choose returns the cases that names select. No names select every suite.
func choose(names []string) ([]job, error) {
	var jobs []job
	var known []string
	for _, suite := range suites() {
		known = append(known, suite.Name)
		for _, c := range suite.Cases {
			j := job{suite, c}
			known = append(known, j.String())
			wholeSuite := len(names) == 0 || slices.Contains(names, suite.Name)
			if wholeSuite && !c.OnRequest || slices.Contains(names, j.String()) {
				jobs = append(jobs, j)
			}
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("no benchmark is named %q; there are %v", name, known)
		}
	}
	return jobs, nil
}
