//go:build !(linux || darwin || dragonfly || freebsd || netbsd || openbsd || windows)

package vmem

import "errors"

func osSetWritable([]byte, bool) error { return errors.ErrUnsupported }
