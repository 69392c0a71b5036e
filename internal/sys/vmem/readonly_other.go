//go:build !(linux || darwin || dragonfly || freebsd || netbsd || openbsd || windows)

package vmem

import "errors"

func osSetAccess([]byte, access) error { return errors.ErrUnsupported }
