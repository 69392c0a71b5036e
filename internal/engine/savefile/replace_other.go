//go:build !windows

package savefile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// renameDurably renames a file within its directory, and syncs the directory so that
// the new name survives a loss of power.
func renameDurably(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	name, _ := filepath.Split(to)
	dir, err := os.Open(name + ".")
	if err == nil {
		defer dir.Close()
		err = dir.Sync()
	}
	// Some file systems cannot sync a directory, and one that we may not read cannot
	// be opened. Nothing more can be done there.
	if err == nil || errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) || errors.Is(err, fs.ErrPermission) {
		return nil
	}
	return fmt.Errorf("the new file is in place, but a loss of power may bring back the old one: %w", err)
}
