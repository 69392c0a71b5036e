package vmem

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// remapFile keeps the page tables, so that old pages do not fault in again.
func remapFile(f *os.File, old []byte, size int) ([]byte, error) {
	if len(old) > 0 && size > 0 {
		// This fails for a mapping that madvise has split into parts.
		if mapping, err := unix.Mremap(old, size, unix.MREMAP_MAYMOVE); err == nil {
			return mapping, nil
		}
	}
	return mapAgain(f, old, size)
}

func osReserveBlocks(f *os.File, offset, n int64) error {
	err := withDescriptor(f, func(descriptor uintptr) error {
		return unix.Fallocate(int(descriptor), 0, offset, n)
	})
	// tmpfs undoes all of a call that a signal interrupts, so a retry might never end.
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, unix.EINTR) {
		return rewrite(f, offset, n)
	}
	return err
}
