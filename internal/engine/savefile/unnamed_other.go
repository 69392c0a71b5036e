//go:build !linux

package savefile

import (
	"os"
)

// createUnnamed returns nil, because only Linux can name a file after writing it.
func createUnnamed(_, _ string) (file *os.File, link func() error) { return nil, nil }
