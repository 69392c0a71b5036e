//go:build darwin || dragonfly || freebsd || netbsd || openbsd

package vmem

import "os"

func remapFile(f *os.File, old []byte, size int) ([]byte, error) { return mapAgain(f, old, size) }

func osReserveBlocks(f *os.File, offset, n int64) error { return rewrite(f, offset, n) }
