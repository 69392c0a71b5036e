//go:build linux || darwin || dragonfly || freebsd || netbsd || openbsd

package vmem

import (
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

const osHasMappings = true

// mapAnonymous maps readable and writable memory from the start, so that Commit
// needs no system call. It leaves out MAP_NORESERVE, so that the kernel's own
// checks on overcommit apply.
func mapAnonymous(at unsafe.Pointer, size, flags int) ([]byte, error) {
	p, err := unix.MmapPtr(-1, 0, at, uintptr(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|flags)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	return unsafe.Slice((*byte)(p), size), nil
}

func osReserve(size, align int) ([]byte, error) {
	// Try the exact size first. It often lands next to the previous aligned mapping,
	// and so is aligned too. The kernel then merges the two, which helps the process
	// stay under the limit on the number of mappings.
	b, err := mapAnonymous(nil, size, 0)
	if err == nil && xunsafe.Padding(b, align) != 0 {
		osRelease(b)
		b, err = mapAligned(size, align)
	}
	if err == nil {
		prepareMapping(b)
	}
	return b, err
}

func mapAligned(size, align int) ([]byte, error) {
	b, err := mapAnonymous(nil, size+align, 0)
	if err != nil {
		return nil, err
	}
	// Mappings grow downwards, so the highest fit leaves the smallest gap.
	head := align - int(xunsafe.Address(b)&uintptr(align-1))
	osRelease(b[:head])
	osRelease(b[head+size:])
	return b[head:][:size:size], nil
}

func osRelease(b []byte) {
	if len(b) > 0 && unix.MunmapPtr(unsafe.Pointer(&b[0]), uintptr(len(b))) != nil {
		// Unmapping the middle of a merged mapping splits it, which fails at the kernel's
		// limit on mappings. The addresses then stay taken, but the pages can go back.
		_ = osDecommit(b)
	}
}

func osCommit([]byte) error { return nil }

func osDiscard(pages []byte) error { return osDecommit(pages) }

// osProtect maps fresh pages over the old ones instead of calling mprotect. Linux
// does not merge neighbouring ranges that were first touched while they were
// separate mappings, so with mprotect the process would run out of mappings.
//
// Go memory has to use mprotect, because checkptr refuses a pointer into the Go heap
// that comes from mmap. It is written to while it is still one mapping, so that its
// parts can merge again later.
func osProtect(pages []byte) error {
	if !IsMapped {
		clearUnseen(pages[:1])
		return unix.Mprotect(pages, unix.PROT_NONE)
	}
	_, err := unix.MmapPtr(-1, 0, unsafe.Pointer(&pages[0]), uintptr(len(pages)), unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_FIXED)
	return err
}

func osUnprotect(pages []byte) error {
	if IsMapped && runtime.GOOS == "netbsd" { // where mprotect grants no more than mmap did
		return osDecommit(pages)
	}
	err := unix.Mprotect(pages, unix.PROT_READ|unix.PROT_WRITE)
	if err == nil && !IsMapped {
		clearUnseen(pages)
	}
	return err
}
