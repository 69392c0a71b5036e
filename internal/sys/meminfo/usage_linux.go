//go:build linux

package meminfo

import (
	"fmt"
	"os"
	"strings"
)

// Read returns the present figures. It does not use getrusage, whose peak is
// inherited from the parent process.
func Read() (u Usage) {
	status, _ := os.ReadFile("/proc/self/status")
	for line := range strings.Lines(string(status)) {
		var kiB int64
		if _, err := fmt.Sscanf(line, "VmRSS: %d", &kiB); err == nil {
			u.RSS = kiB << 10
		} else if _, err := fmt.Sscanf(line, "VmHWM: %d", &kiB); err == nil {
			u.PeakRSS = kiB << 10
		}
	}
	return u
}
