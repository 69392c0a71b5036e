package vmem

import (
	"errors"
	"io/fs"
	"os"
	"sync"

	"golang.org/x/sys/windows"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// views holds the length of each file mapping by its address, because
// UnmapViewOfFile takes any address inside any view.
var views sync.Map

func osMapFile(f *os.File, size int, writable bool) (mapping []byte, err error) {
	protection, access := uint32(windows.PAGE_READONLY), uint32(windows.FILE_MAP_READ)
	if writable {
		protection, access = windows.PAGE_READWRITE, windows.FILE_MAP_WRITE
	}
	err = withDescriptor(f, func(descriptor uintptr) error {
		section, err := windows.CreateFileMapping(windows.Handle(descriptor), nil, protection, uint32(uint64(size)>>32), uint32(size), nil)
		if err != nil {
			return err
		}
		defer windows.CloseHandle(section) // the view keeps the section alive
		address, err := windows.MapViewOfFile(section, access, 0, 0, uintptr(size))
		if err == nil {
			mapping = xunsafe.BytesAt(address, size)
			views.Store(address, size)
		}
		return err
	})
	return mapping, err
}

// UnmapFile gives back a whole mapping from MapFile or ResizeFile. Any other
// slice is an error and unmaps nothing.
func UnmapFile(mapping []byte) error {
	if !views.CompareAndDelete(xunsafe.Address(mapping), len(mapping)) {
		return fs.ErrInvalid
	}
	return windows.UnmapViewOfFile(xunsafe.Address(mapping))
}

// FlushPages writes mapped bytes to their file. The disk may still cache them.
func FlushPages(pages []byte) error {
	if len(pages) == 0 {
		return nil // a length of 0 would mean the rest of the view
	}
	return windows.FlushViewOfFile(xunsafe.Address(pages), uintptr(len(pages)))
}

// FlushFile writes a mapping of f to the disk, and waits.
func FlushFile(f *os.File, mapping []byte) error {
	if err := FlushPages(mapping); err != nil {
		return fileError("flush", f, err)
	}
	// A read-only handle cannot be flushed, and has nothing to flush.
	if err := f.Sync(); !errors.Is(err, windows.ERROR_ACCESS_DENIED) {
		return err
	}
	return nil
}

// AdviseReadahead does nothing on Windows.
func AdviseReadahead([]byte, bool) error { return nil }

// osResizeFile unmaps first, because Windows does not resize a file that has a view.
func osResizeFile(f *os.File, old []byte, size int) (mapping []byte, err error) {
	info, err := f.Stat()
	if err != nil {
		return old, err
	}
	if len(old) > 0 {
		if err := UnmapFile(old); err != nil {
			return old, fileError("munmap", f, err)
		}
	}
	if err = f.Truncate(int64(size)); err == nil && size > 0 {
		if mapping, err = osMapFile(f, size, true); err != nil {
			_ = f.Truncate(info.Size()) // or the disk blocks would stay taken
			err = fileError("mmap", f, err)
		}
	}
	if err != nil && len(old) > 0 {
		// The old bytes must stay readable, in a read-only file too.
		if mapping, _ = osMapFile(f, len(old), true); mapping == nil {
			mapping, _ = osMapFile(f, len(old), false)
		}
	}
	return mapping, err
}

// osReserveBlocks has nothing to do, because a file that is not marked sparse
// gets its blocks when it is extended.
func osReserveBlocks(*os.File, int64, int64) error { return nil }
