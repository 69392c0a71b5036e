package advise

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

// The commands that take the two profiles.
const (
	TakeCPU  = "curl -o cpu.pprof 'http://localhost:6060/debug/pprof/profile?seconds=30'"
	TakeHeap = "curl -o heap.pprof 'http://localhost:6060/debug/pprof/heap?gc=1'"
)

// Run reads the profiles at paths, in any order, and writes its advice to out. If any file is not
// a CPU or heap profile, or two do not belong together, it writes nothing, and the error names them.
func Run(paths []string, out io.Writer) error {
	var inputs []input
	var failures []error
	for _, path := range paths {
		if p, k, err := load(path); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", path, err))
		} else {
			inputs = append(inputs, input{p, path, k})
		}
	}
	if len(failures) > 0 {
		return fmt.Errorf("%w\nA program that serves net/http/pprof gives the profiles that advise reads:\n  %s\n  %s",
			errors.Join(failures...), TakeCPU, TakeHeap)
	}
	r, err := measure(inputs)
	if err == nil {
		_, err = io.WriteString(out, strings.TrimPrefix(r.compose(), "\n"))
	}
	return err
}

func measure(inputs []input) (*report, error) {
	slices.SortStableFunc(inputs, func(a, b input) int { return cmp.Compare(a.TimeNanos, b.TimeNanos) })
	if err := checkOneBuild(inputs); err != nil {
		return nil, err
	}
	r, of := &report{cpu: newCPUUse(), heap: newHeapUse()}, programOf(inputs)
	for _, p := range inputs {
		if p.kind == cpuProfile {
			r.cpu.add(p.Profile, of)
		} else if err := r.heap.add(p, of); err != nil {
			return nil, err
		}
		if first := inputs[0].TimeNanos; first > 0 {
			r.span = time.Duration(p.TimeNanos - first)
		}
	}
	return r, nil
}
