package z

import (
	"errors"
	"os"
	"runtime"

	"github.com/memyard/memyard/internal/sys/vmem"
)

// Mmap maps the first size > 0 bytes of fd, shared, until [Munmap]. On Unix the
// mapping may reach past the end of the file; Windows extends the file for a
// writable mapping, and refuses a read-only one.
//
// Where the OS has no file mappings, this and the next three functions return an
// error that matches [errors.ErrUnsupported].
func Mmap(fd *os.File, writable bool, size int64) ([]byte, error) {
	return vmem.MapFile(fd, size, writable)
}

// Munmap gives back a whole mapping, from [Mmap] or [MmapFile.Data]. Any other
// slice is an error, which on Unix is EINVAL.
func Munmap(b []byte) error { return vmem.UnmapFile(b) }

// Madvise advises normal access to b if readahead is true, and random access
// otherwise. It does nothing on Windows.
func Madvise(b []byte, readahead bool) error { return vmem.AdviseReadahead(b, readahead) }

// Msync writes b, which starts on a page of a mapping, to its file and waits.
func Msync(b []byte) error { return vmem.FlushPages(b) }

// SyncDir makes the entries of a directory durable. Creating a mapped file does
// not. Windows has no call for that, so there it only checks that dir opens.
func SyncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	if runtime.GOOS == "windows" {
		return f.Close()
	}
	return errors.Join(f.Sync(), f.Close())
}
