//go:build !unix && !windows

package savefile

import (
	"io/fs"
	"os"
)

func createPrivate(name string) (*os.File, error) {
	return os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
}

// keepAccess keeps the owner's permissions alone, since it cannot tell who the others are.
func keepAccess(file *os.File, _ string, old fs.FileInfo) { _ = file.Chmod(old.Mode() & 0o700) }

func refusePlanted(string, fs.FileInfo) error { return nil }
