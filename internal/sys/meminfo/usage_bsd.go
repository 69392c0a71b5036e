//go:build darwin || dragonfly || freebsd || netbsd || openbsd

package meminfo

import (
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
)

// Read returns the present figures.
func Read() (u Usage) {
	var usage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) == nil {
		u.PeakRSS = int64(usage.Maxrss)
		if runtime.GOOS != "darwin" && runtime.GOOS != "ios" { // which count in bytes, not KiB
			u.PeakRSS <<= 10
		}
	}
	// Running ps is the one way to get the present RSS on all these systems without cgo.
	out, _ := exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(os.Getpid())).Output()
	kiB, _ := strconv.ParseInt(strings.TrimSpace(string(out)), 10, 64)
	u.RSS = kiB << 10
	return u
}
