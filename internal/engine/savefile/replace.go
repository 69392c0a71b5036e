package savefile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/memyard/memyard"
)

// replaceFile has write fill a temporary file beside path, and then renames it.
func replaceFile(path string, write func(io.Writer) error) error {
	path, _, err := followLinks(path)
	if err != nil {
		return err
	}
	dir, _ := filepath.Split(path)
	removeAbandoned(dir) // first, since those may have filled the disk
	temp, err := createTemporary(dir)
	if err != nil {
		return err
	}
	defer func() { // Both calls fail harmlessly once the file has been renamed.
		_ = temp.Close()
		_ = os.Remove(temp.Name())
	}()
	if err := write(temp.File); err != nil {
		return err
	}
	// Look again, since the old file may have been closed to someone meanwhile.
	now, old, err := followLinks(path)
	if err != nil {
		return err
	} else if old != nil && now == path {
		keepAccess(temp.File, path, old)
	}
	if err := temp.Sync(); err != nil {
		return err
	}
	if err = temp.link(); err == nil && !isHeldUntilRenamed {
		err = temp.Close()
	}
	if err != nil {
		return err
	}
	return renameDurably(temp.Name(), path)
}

// followLinks returns the name that a write to path would reach, and the file that
// is there, if any. Renaming over a symbolic link would replace the link instead.
func followLinks(path string) (string, fs.FileInfo, error) {
	const maxLinks = 40 // as on Linux
	if path == "" {
		return "", nil, fmt.Errorf("%w: the path is empty", memyard.ErrInvalidArgument)
	}
	for range maxLinks {
		info, err := os.Lstat(path)
		if err == nil {
			err = refusePlanted(path, info)
		}
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return path, nil, nil
		case err != nil:
			return "", nil, err
		case info.Mode().IsRegular():
			return path, info, nil
		case info.Mode()&fs.ModeSymlink == 0:
			return "", nil, fmt.Errorf("%w: it is a directory, device or pipe; name a regular file", memyard.ErrInvalidArgument)
		}
		target, err := os.Readlink(path)
		if err != nil {
			return "", nil, err
		}
		if !filepath.IsAbs(target) {
			// filepath.Join would cancel ".." against a directory that may be a link.
			dir, _ := filepath.Split(path)
			target = dir + target
		}
		path = target
	}
	return "", nil, fmt.Errorf("%w: its symbolic links form a loop", memyard.ErrInvalidArgument)
}
