package measure

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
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

// OnBothToolchains names the case's plain-Go sides whose rounds call Child. Interleave then
// runs their first round on r.OtherGo too, and the rest on whichever version was faster. The
// rounds of both count as the side's own.
func (r *Report) OnBothToolchains(sides ...string) { r.plainGo = sides }

// OnOtherToolchain starts every child of the case on r.OtherGo, if there is one, and returns the
// version that they run on. It is for a case that spends its time in the standard library, where
// sides on different versions would not do the same work.
func (r *Report) OnOtherToolchain() (version string) {
	if r.OtherGo == nil {
		return runtime.Version()
	}
	r.program = r.OtherGo.Program
	return r.OtherGo.Version
}

// A trial finds the faster toolchain for one side.
type trial struct {
	decided bool
	faster  string // the value for Report.program
}

// next runs the side's next round, on one toolchain or both.
func (t *trial) next(r *Report, round func() Values) []Values {
	on := func(program string) (values Values, millis float64) {
		r.program = program
		defer func() { r.program = "" }()
		start := time.Now()
		values = round()
		millis, leavesOutSetUp := values[Millis]
		if !leavesOutSetUp {
			millis = time.Since(start).Seconds() * 1e3
		}
		return values, millis
	}
	values, millis := on(t.faster)
	if t.decided {
		return []Values{values}
	}
	others, otherMillis := on(r.OtherGo.Program)
	if t.decided = true; otherMillis < millis {
		t.faster = r.OtherGo.Program
	}
	return []Values{values, others}
}
