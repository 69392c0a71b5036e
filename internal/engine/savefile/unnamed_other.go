//go:build !linux

package savefile

import (
	"io/fs"
	"os"
)

// createUnnamed returns nil, because only Linux can name a file after writing it.
func createUnnamed(_, _ string, _ fs.FileMode) (file *os.File, link func() error) { return nil, nil }
