//go:build !(linux || darwin || dragonfly || freebsd || netbsd || openbsd || windows)

package vmem

import (
	"errors"
	"os"
)

// UnmapFile is not supported on this OS.
func UnmapFile([]byte) error { return errors.ErrUnsupported }

// FlushPages is not supported on this OS.
func FlushPages([]byte) error { return errors.ErrUnsupported }

// FlushFile is not supported on this OS.
func FlushFile(*os.File, []byte) error { return errors.ErrUnsupported }

// AdviseReadahead is not supported on this OS.
func AdviseReadahead([]byte, bool) error { return errors.ErrUnsupported }

func osMapFile(*os.File, int, bool) ([]byte, error) { return nil, errors.ErrUnsupported }
func osReserveBlocks(*os.File, int64, int64) error  { return errors.ErrUnsupported }

func osResizeFile(_ *os.File, mapping []byte, _ int) ([]byte, error) {
	return mapping, errors.ErrUnsupported
}
