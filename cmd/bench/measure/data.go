package measure

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"

	"github.com/memyard/memyard/internal/sys/meminfo"
)

// ModuleDir returns where a module, given as path@version, lies in the module cache. Some have
// real data among their tests' files.
func ModuleDir(module string) string {
	download := exec.Command("go", "mod", "download", "-json", module)
	download.Dir = os.TempDir() // outside any module, whose go.sum this would change
	out, err := download.Output()
	if err != nil {
		panic(fmt.Errorf("downloading %s: %w\n%s", module, err, out))
	}
	var found struct{ Dir string }
	Must(json.Unmarshal(out, &found))
	return found.Dir
}

// PeakDuring returns the peak RSS while do runs, over the RSS at rest before it.
func PeakDuring(do func()) float64 {
	debug.FreeOSMemory()
	Must(os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)) // which resets the peak
	before := meminfo.Read().RSS
	do()
	return float64(meminfo.Read().PeakRSS) / float64(before)
}
