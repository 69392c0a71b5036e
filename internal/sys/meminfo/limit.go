// Package meminfo finds out how much memory the process uses and may use. Every
// call asks the OS again, since a container's limit can change.
package meminfo

import (
	"os"
	"runtime"
)

// Machine returns the bytes of physical memory, or false if the OS does not say.
func Machine() (bytes int64, ok bool) {
	bytes = physicalMemory()
	return bytes, bytes > 0
}

// Container returns the lowest hard memory limit of the process's control group,
// version 1 or 2, and of the groups above it. It returns false if there is none.
// The limit may be more than the machine has.
func Container() (bytes int64, ok bool) {
	if runtime.GOOS != "linux" && runtime.GOOS != "android" {
		return 0, false
	}
	return cgroupLimit(os.DirFS("/"))
}

// Memory returns the lower of Machine and Container, or false if neither is known.
func Memory() (bytes int64, ok bool) {
	bytes, ok = Machine()
	if limit, limited := Container(); limited && (!ok || limit < bytes) {
		return limit, true
	}
	return bytes, ok
}
