package vmem

import (
	"os"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// osSetAccess goes region by region, because one object of the Go heap may span
// several reservations and VirtualProtect takes pages of only one.
func osSetAccess(pages []byte, to access) error {
	protection := [...]uint32{noAccess: windows.PAGE_NOACCESS, readOnly: windows.PAGE_READONLY, readWrite: windows.PAGE_READWRITE}[to]
	for len(pages) > 0 {
		var region windows.MemoryBasicInformation
		if err := windows.VirtualQuery(xunsafe.Address(pages), &region, unsafe.Sizeof(region)); err != nil {
			return os.NewSyscallError("VirtualQuery", err)
		}
		size := min(region.RegionSize, uintptr(len(pages)))
		var previous uint32
		if err := windows.VirtualProtect(xunsafe.Address(pages), size, protection, &previous); err != nil {
			return os.NewSyscallError("VirtualProtect", err)
		}
		pages = pages[size:]
	}
	return nil
}
