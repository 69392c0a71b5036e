package vmem

import (
	"fmt"
	"io/fs"
	"math"
	"os"
)

// MapFile maps the first size > 0 bytes of f, shared with every other user of
// the file. The mapping may reach past the file's end on Unix; Windows extends
// the file for a writable one, and refuses another. It is a real mapping under the
// race detector too, and an errors.ErrUnsupported where the OS has none. It obeys
// FailWhen.
func MapFile(f *os.File, size int64, writable bool) ([]byte, error) {
	if err := checkFileMapping(f, size, 1); err != nil {
		return nil, err
	}
	mapping, err := osMapFile(f, int(size), writable)
	return mapping, fileError("mmap", f, err)
}

// ResizeFile sets the size of f and returns a writable mapping of it that replaces
// mapping. The result may lie elsewhere, and is empty for size 0. New bytes are
// zero and have no disk blocks yet. It obeys FailWhen.
//
// The caller must use the result even after an error. It is then the old mapping or
// a new one of the same size, or empty if the OS refuses to map the file again.
func ResizeFile(f *os.File, mapping []byte, size int64) ([]byte, error) {
	if err := checkFileMapping(f, size, 0); err != nil {
		return mapping, err
	}
	return osResizeFile(f, mapping, int(size))
}

// ReserveBlocks gives disk blocks to n > 0 bytes of f, which lie inside the file
// and keep their values. A store through a mapping into a page without blocks is
// a fault if the disk is full; this makes it an error. It obeys FailWhen.
func ReserveBlocks(f *os.File, offset, n int64) error {
	err := injectedFailure()
	if err == nil {
		err = osReserveBlocks(f, offset, n)
	}
	return fileError("reserve disk blocks for", f, err)
}

func checkFileMapping(f *os.File, size, least int64) error {
	switch {
	case f == nil:
		return fs.ErrInvalid
	case size < least:
		return fileError("mmap", f, fmt.Errorf("%w: cannot map %d bytes", fs.ErrInvalid, size))
	case size > math.MaxInt:
		return fileError("mmap", f, ErrTooLarge)
	}
	return fileError("mmap", f, injectedFailure())
}

func fileError(op string, f *os.File, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: f.Name(), Err: err}
}

// withDescriptor calls use with f's descriptor, which cannot be closed meanwhile.
func withDescriptor(f *os.File, use func(descriptor uintptr) error) error {
	raw, err := f.SyscallConn()
	if err != nil {
		return err
	}
	if closed := raw.Control(func(descriptor uintptr) { err = use(descriptor) }); closed != nil {
		return fs.ErrClosed
	}
	return err
}
