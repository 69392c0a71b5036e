//go:build !linux

package vmem

import "errors"

// CanGrow reports whether [Grow] may succeed on this system.
func CanGrow() bool { return false }

func osGrow([]byte, int, int) ([]byte, error) { return nil, errors.ErrUnsupported }
