//go:build windows

package meminfo

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

var getProcessMemoryInfo = windows.NewLazySystemDLL("psapi.dll").NewProc("GetProcessMemoryInfo")

// Read returns the present figures.
func Read() Usage {
	var counters struct { // PROCESS_MEMORY_COUNTERS
		_, _                       uint32
		peakWorkingSet, workingSet uintptr
		_                          [6]uintptr
	}
	_, _, _ = getProcessMemoryInfo.Call(uintptr(windows.CurrentProcess()), uintptr(unsafe.Pointer(&counters)), unsafe.Sizeof(counters))
	return Usage{RSS: int64(counters.workingSet), PeakRSS: int64(counters.peakWorkingSet)}
}
