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
