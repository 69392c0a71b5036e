package measure

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"time"
)

// A Toolchain is another version of Go, on which the plain-Go sides run as well.
type Toolchain struct {
	Version string // as GOTOOLCHAIN takes it
	Program string // the benchmarks, built with it
}

// BuildWith builds the benchmarks with that version of Go, into dir.
func BuildWith(version, dir string) (*Toolchain, error) {
	program := filepath.Join(dir, "bench.exe") // Windows needs the extension
	cmd := exec.Command("go", "build", "-o", program, "github.com/memyard/memyard/cmd/bench")
	cmd.Env = append(os.Environ(), "GOTOOLCHAIN="+version)
	if out, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("building with %s: %w\n%s", version, err, out)
	}
	return &Toolchain{version, program}, nil
}

// OnBothToolchains names the case's plain-Go sides whose rounds call Child. Interleave
// then runs them on r.OtherGo too, and counts the rounds of both as the side's own, so a
// target is judged by whichever version did better.
func (r *Report) OnBothToolchains(sides ...string) { r.plainGo = sides }

// OnEachToolchain calls run once for each version of Go, and meanwhile starts every child
// on that version. It is for a case that spends its time in the standard library, where
// sides on different versions would not do the same work.
func (r *Report) OnEachToolchain(run func(version string)) {
	run(runtime.Version())
	if r.OtherGo != nil {
		r.program = r.OtherGo.Program
		defer func() { r.program = "" }()
		run(r.OtherGo.Version)
	}
}

// trialRounds is how many rounds a side runs on both toolchains. Only the faster runs the
// rest, since the plain-Go sides are the slowest part of a run.
const trialRounds = 2

// A trial finds the faster toolchain for one side.
type trial struct {
	rounds     int
	own, other []float64 // milliseconds
}

func (t *trial) otherIsFaster() bool { return slices.Min(t.other) < slices.Min(t.own) }

// next runs the side's next round, on one toolchain or both.
func (t *trial) next(r *Report, round func() Values) []Values {
	on := func(program string, millis *[]float64) Values {
		r.program = program
		defer func() { r.program = "" }()
		start := time.Now()
		values := round()
		took, leavesOutSetUp := values[Millis]
		if !leavesOutSetUp {
			took = time.Since(start).Seconds() * 1e3
		}
		*millis = append(*millis, took)
		return values
	}
	switch t.rounds++; {
	case t.rounds <= trialRounds:
		return []Values{on("", &t.own), on(r.OtherGo.Program, &t.other)}
	case t.otherIsFaster():
		return []Values{on(r.OtherGo.Program, &t.other)}
	default:
		return []Values{on("", &t.own)}
	}
}

// noteTrials says on the page how the plain-Go sides did on each toolchain.
func (r *Report) noteTrials(sides []string, trials map[string]*trial) {
	var rows [][]string
	for _, side := range sides {
		if t := trials[side]; t != nil {
			cell := func(millis []float64) string { return fmt.Sprintf("%s (%d)", Number(slices.Min(millis)), len(millis)) }
			rows = append(rows, []string{side, cell(t.own), cell(t.other)})
		}
	}
	if len(rows) > 0 {
		r.Note("Plain Go ran on two versions. Its rows below hold the rounds of both, so each target is judged by the version that flatters memyard less.")
		r.Table([]string{"Fastest round in ms (rounds)", runtime.Version(), r.OtherGo.Version}, rows)
	}
}
