package vmem

import (
	"os"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

const osHasMappings = true

// osReserve keeps the slack around an aligned mapping, because Windows releases
// only whole reservations.
func osReserve(size, align int) ([]byte, error) {
	total := size + align - PageSize()
	base, err := windows.VirtualAlloc(0, uintptr(total), windows.MEM_RESERVE, windows.PAGE_NOACCESS)
	if err != nil {
		return nil, os.NewSyscallError("VirtualAlloc", err)
	}
	b := xunsafe.BytesAt(base, total)
	return b[xunsafe.Padding(b, align):][:size:size], nil
}

func osRelease(mapping []byte) {
	var info windows.MemoryBasicInformation
	if windows.VirtualQuery(xunsafe.Address(mapping), &info, unsafe.Sizeof(info)) == nil {
		_ = windows.VirtualFree(info.AllocationBase, 0, windows.MEM_RELEASE)
	}
}

func osCommit(pages []byte) error {
	_, err := windows.VirtualAlloc(xunsafe.Address(pages), uintptr(len(pages)), windows.MEM_COMMIT, windows.PAGE_READWRITE)
	return os.NewSyscallError("VirtualAlloc", err)
}

func osDecommit(pages []byte) error {
	return windows.VirtualFree(xunsafe.Address(pages), uintptr(len(pages)), windows.MEM_DECOMMIT)
}

// osDiscard leaves the pages committed. MEM_RESET does not promise zeros, and a read
// between a decommit and a new commit would fault.
func osDiscard(pages []byte) error {
	clear(pages)
	// Unlocking pages that are not locked reports an error, and takes them out
	// of the working set.
	_ = windows.VirtualUnlock(xunsafe.Address(pages), uintptr(len(pages)))
	return nil
}

// osZero does not decommit, because committing again could fail.
func osZero(pages []byte, _ int) { clear(pages) }

// osCheckSize leaves the decision to osCommit, since the page file may grow.
func osCheckSize(int) error { return nil }

// Decommitted pages fault already.
func osProtect(pages []byte) error   { return osDecommit(pages) }
func osUnprotect(pages []byte) error { return osCommit(pages) }
