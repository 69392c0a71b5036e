package vmem

import (
	"bytes"
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// osDecommit does not use MADV_FREE, which leaves RSS and the old bytes in place.
func osDecommit(pages []byte) error {
	err := unix.Madvise(pages, unix.MADV_DONTNEED)
	if errors.Is(err, unix.EINVAL) { // the pages are locked, as after mlockall
		if err = unix.Madvise(pages, unix.MADV_DONTNEED_LOCKED); err != nil {
			err = decommitByUnlocking(pages)
		}
	}
	return err
}

// decommitByUnlocking stands in for MADV_DONTNEED_LOCKED before Linux 5.18. The
// pages are locked again as they are touched.
func decommitByUnlocking(pages []byte) error {
	if err := lockOnFault(pages); err != nil {
		return err // they could not be locked again
	}
	if err := unix.Munlock(pages); err != nil {
		return err
	}
	return errors.Join(unix.Madvise(pages, unix.MADV_DONTNEED), lockOnFault(pages))
}

func lockOnFault(pages []byte) error {
	const onFault = 1 // MLOCK_ONFAULT
	_, _, errno := unix.Syscall(unix.SYS_MLOCK2, uintptr(unsafe.Pointer(&pages[0])), uintptr(len(pages)), onFault)
	if errno != 0 {
		return errno
	}
	return nil
}

// prepareMapping makes a new mapping cost no RSS, whatever the host's settings.
func prepareMapping(mapping []byte) {
	AvoidHugePages(mapping)
	_ = osDecommit(mapping) // after mlockall(MCL_FUTURE), mmap has made all of it resident
}

// osZero clears the pages that hold data, which is many times cheaper than
// faulting them in again, and leaves untouched pages out of RSS.
//
// It tells them apart by reading, because sandboxes such as systemd's
// @system-service forbid mincore. Reading an untouched page maps the kernel's
// shared page of zeros, which costs a fault but no RSS. To keep such faults few,
// a stretch of clean pages is taken as a sign of a longer one, which is discarded
// unread. A wrong guess costs only time.
func osZero(pages []byte, page int) {
	const leastCleanPages, guessFactor = 4, 8
	for clean := 0; len(pages) > 0; {
		dirty := 0
		for dirty < len(pages) && !isZero(pages[dirty:][:page]) {
			dirty += page
		}
		if dirty > 0 {
			clear(pages[:dirty])
			pages, clean = pages[dirty:], 0
			continue
		}
		if pages, clean = pages[page:], clean+1; clean >= leastCleanPages {
			guess := min(clean*guessFactor, len(pages)/page)
			Discard(pages[:guess*page])
			pages, clean = pages[guess*page:], clean+guess
		}
	}
}

var zeros [4 << 10]byte

func isZero(page []byte) bool {
	for ; len(page) > 0; page = page[len(zeros):] {
		if !bytes.Equal(page[:len(zeros)], zeros[:]) {
			return false
		}
	}
	return true
}

// errBeyondMemory also matches ENOMEM, which is the kernel's answer to such a size.
var errBeyondMemory = fmt.Errorf("%w: %w in RAM and swap", ErrTooLarge, unix.ENOMEM)

func osCheckSize(n int) error {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) == nil && uint64(n) > (uint64(info.Totalram)+uint64(info.Totalswap))*uint64(info.Unit) { //nolint:unconvert // they have 32 bits on some platforms
		return errBeyondMemory
	}
	return nil
}
