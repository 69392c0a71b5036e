package advise

import (
	"errors"
	"fmt"
	"io"
	"strings"
)

const (
	takeCPU  = "curl -o cpu.pprof 'http://localhost:6060/debug/pprof/profile?seconds=30'"
	takeHeap = "curl -o heap.pprof 'http://localhost:6060/debug/pprof/heap?gc=1'"
)

// Run reads the profiles at paths, in any order, and writes its advice to out. If any file
// is not a CPU or heap profile, it writes nothing, and the error names each such file.
func Run(paths []string, out io.Writer) error {
	r := report{cpu: newCPUUse(), heap: newHeapUse()}
	var failures []error
	for _, path := range paths {
		switch p, k, err := load(path); {
		case err != nil:
			failures = append(failures, fmt.Errorf("%s: %w", path, err))
		case k == cpuProfile:
			r.cpu.add(p)
		default:
			r.heap.add(p, k)
		}
	}
	if len(failures) > 0 {
		return fmt.Errorf("%w\nA program that serves net/http/pprof gives the profiles that advise reads:\n  %s\n  %s",
			errors.Join(failures...), takeCPU, takeHeap)
	}
	_, err := io.WriteString(out, strings.TrimPrefix(r.compose(), "\n"))
	return err
}
