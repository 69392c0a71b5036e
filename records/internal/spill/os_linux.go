package spill

import (
	"os"

	"golang.org/x/sys/unix"
)

// createNameless fails on file systems without O_TMPFILE. O_EXCL keeps the file
// from ever being given a name.
func createNameless(dir string) (*os.File, error) {
	return os.OpenFile(dir, os.O_RDWR|os.O_EXCL|unix.O_TMPFILE, 0o600)
}

// isInMemory reports whether the files of dir are kept in RAM.
func isInMemory(dir string) bool {
	var fs unix.Statfs_t
	if unix.Statfs(dir, &fs) != nil {
		return false
	}
	kind := uint32(fs.Type) // signed and of 32 bits on some architectures
	return kind == unix.TMPFS_MAGIC || kind == unix.RAMFS_MAGIC
}
