package measure

import (
	"context"
	"os"
	"runtime/debug"

	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/internal/sys/meminfo"
)

// ModuleDir returns where a module, given as path@version, lies in the module cache. Some have
// real data among their tests' files.
func ModuleDir(module string) string {
	dir, err := workload.ModuleDir(context.Background(), module)
	Must(err)
	return dir
}

// PeakDuring returns the peak RSS while do runs, over the RSS at rest before it.
func PeakDuring(do func()) float64 {
	debug.FreeOSMemory()
	Must(os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)) // which resets the peak
	before := meminfo.Read().RSS
	do()
	return float64(meminfo.Read().PeakRSS) / float64(before)
}
