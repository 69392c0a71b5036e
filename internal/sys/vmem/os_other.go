//go:build !(linux || darwin || dragonfly || freebsd || netbsd || openbsd || windows)

package vmem

import "errors"

// With no mappings, Go memory stands in and there are no guard pages.
const osHasMappings = false

func osReserve(int, int) ([]byte, error) { return nil, errors.ErrUnsupported }
func osRelease([]byte)                   {}
func osCommit([]byte) error              { return errors.ErrUnsupported }
func osDecommit([]byte) error            { return errors.ErrUnsupported }
func osDiscard([]byte) error             { return errors.ErrUnsupported }
func osProtect([]byte) error             { return errors.ErrUnsupported }
func osUnprotect([]byte) error           { return errors.ErrUnsupported }
func osZero([]byte, int)                 {}
func osCheckSize(int) error              { return nil }
