package vmem

import (
	"os"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// osSetWritable goes region by region, because one object of the Go heap may span
// several reservations and VirtualProtect takes pages of only one.
func osSetWritable(pages []byte, writable bool) error {
	access := uint32(windows.PAGE_READONLY)
	if writable {
		access = windows.PAGE_READWRITE
	}
	for len(pages) > 0 {
		var region windows.MemoryBasicInformation
		if err := windows.VirtualQuery(xunsafe.Address(pages), &region, unsafe.Sizeof(region)); err != nil {
			return os.NewSyscallError("VirtualQuery", err)
		}
		size := min(region.RegionSize, uintptr(len(pages)))
		var previous uint32
		if err := windows.VirtualProtect(xunsafe.Address(pages), size, access, &previous); err != nil {
			return os.NewSyscallError("VirtualProtect", err)
		}
		pages = pages[size:]
	}
	return nil
}
