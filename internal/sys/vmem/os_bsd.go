//go:build darwin || dragonfly || freebsd || netbsd || openbsd

package vmem

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// osDecommit maps fresh pages over the old ones, because no madvise flag of
// these systems promises both zeros and a lower RSS.
func osDecommit(pages []byte) error {
	_, err := mapAnonymous(unsafe.Pointer(&pages[0]), len(pages), unix.MAP_FIXED)
	return err
}

func osZero(pages []byte, _ int) { Discard(pages) }

func prepareMapping([]byte) {}

func osCheckSize(int) error { return nil }
