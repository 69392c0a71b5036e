package vmem

import (
	"errors"
	"math"
)

// ErrTooLarge matches the refusal of a size that this machine could never hold.
// Giving up idle memory cannot help with it.
var ErrTooLarge = errors.New("larger than this machine could hold")

// Sizes below this are not worth a system call to check.
const leastCheckedSize = 256 << 20

// CheckSize returns an error that matches [ErrTooLarge] if one block of n bytes
// could never be backed by memory. On Linux that means more than RAM and swap
// together. The kernel's default overcommit mode applies that rule by itself. It
// is applied here too so that it holds in every mode, and for C allocators that
// map with MAP_NORESERVE.
func CheckSize(n int) error {
	if err := checkSize(n, 0); err != nil {
		return &refusal{"mapping", n, err}
	}
	return nil
}

// checkSize also leaves room to align n and round it up to pages without overflow.
func checkSize(n, align int) error {
	switch {
	case n > math.MaxInt-align-PageSize():
		return ErrTooLarge
	case n >= leastCheckedSize:
		return osCheckSize(n)
	}
	return nil
}
