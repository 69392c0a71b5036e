//go:build linux || darwin || dragonfly || freebsd || netbsd || openbsd

package vmem

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

func osMapFile(f *os.File, size int, writable bool) (mapping []byte, err error) {
	protection := unix.PROT_READ
	if writable {
		protection |= unix.PROT_WRITE
	}
	err = withDescriptor(f, func(descriptor uintptr) error {
		mapping, err = unix.Mmap(int(descriptor), 0, size, protection, unix.MAP_SHARED)
		return err
	})
	return mapping, err
}

// UnmapFile gives back a whole mapping from MapFile or ResizeFile. Package unix
// keeps a list of its mappings, so any other slice is EINVAL and unmaps nothing.
func UnmapFile(mapping []byte) error { return unix.Munmap(mapping) }

// FlushPages writes mapped bytes that start on a page to their file, and waits.
func FlushPages(pages []byte) error {
	if len(pages) == 0 {
		return nil // to the BSDs, a length of 0 means a whole mapping
	}
	return unix.Msync(pages, unix.MS_SYNC)
}

// FlushFile writes a mapping of f to the disk, and waits.
func FlushFile(f *os.File, mapping []byte) error {
	err := FlushPages(mapping)
	if err == nil && runtime.GOOS == "darwin" {
		return f.Sync() // on macOS, msync does not empty the drive's own cache
	}
	return fileError("msync", f, err)
}

// AdviseReadahead says whether to read ahead of a fault in mapped pages.
func AdviseReadahead(pages []byte, readahead bool) error {
	if readahead {
		return unix.Madvise(pages, unix.MADV_NORMAL)
	}
	return unix.Madvise(pages, unix.MADV_RANDOM)
}

func osResizeFile(f *os.File, mapping []byte, size int) ([]byte, error) {
	info, err := f.Stat()
	if err != nil {
		return mapping, err
	}
	// The file grows before the mapping and shrinks after it, so no mapped page
	// is ever without a file. This also fails early for a read-only file.
	if err := f.Truncate(max(int64(size), info.Size())); err != nil {
		return mapping, err
	}
	oldSize := len(mapping)
	if mapping, err = remapFile(f, mapping, size); err != nil {
		_ = f.Truncate(info.Size())
		return mapping, fileError("mmap", f, err)
	}
	if int64(size) < info.Size() {
		if err = f.Truncate(int64(size)); err != nil {
			mapping, _ = remapFile(f, mapping, oldSize) // the file has kept its bytes
		}
	}
	return mapping, err
}

// mapAgain replaces a mapping with a new one, or fails and keeps it.
func mapAgain(f *os.File, old []byte, size int) (mapping []byte, err error) {
	if size > 0 {
		if mapping, err = osMapFile(f, size, true); err != nil {
			return old, err
		}
	}
	if len(old) > 0 {
		if err := UnmapFile(old); err != nil {
			_ = UnmapFile(mapping)
			return old, err
		}
	}
	return mapping, nil
}

// rewrite reserves blocks by writing back what it reads.
func rewrite(f *os.File, offset, n int64) error {
	buffer := make([]byte, min(n, 256<<10))
	for end := offset + n; offset < end; offset += int64(len(buffer)) {
		buffer = buffer[:min(int64(len(buffer)), end-offset)]
		if _, err := f.ReadAt(buffer, offset); err != nil {
			return err
		}
		if _, err := f.WriteAt(buffer, offset); err != nil {
			return err
		}
	}
	return nil
}
