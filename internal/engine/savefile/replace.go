package savefile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/memyard/memyard"
)

// tryUnnamed is a variable so that tests on Linux can take the path of other systems.
var tryUnnamed = createUnnamed

// replaceFile has write fill a temporary file beside path, and then renames it.
func replaceFile(path string, write func(io.Writer) error) error {
	path, old, err := followLinks(path)
	if err != nil {
		return err
	}
	mode := fs.FileMode(0o666) // less the umask, as for os.Create
	if old != nil {
		mode = old.Mode().Perm()
	}
	dir, _ := filepath.Split(path)
	name := fmt.Sprintf("%s.memyard-%016x.tmp", dir, rand.Uint64())
	temp, link := tryUnnamed(dir+".", name, mode)
	if temp == nil {
		if temp, err = os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode); err != nil {
			return err
		}
		link = func() error { return nil }
	}
	defer func() { // Both calls fail harmlessly once the file has been renamed.
		_ = temp.Close()
		_ = os.Remove(name)
	}()
	if old != nil {
		// Chmod restores the bits that the umask took. A file system without modes may
		// refuse, which leaves the file no more open than the old one.
		keepOwner(temp, old)
		_ = temp.Chmod(mode)
	}
	if err := write(temp); err != nil {
		return err
	}
	if err := temp.Sync(); err != nil {
		return err
	}
	if err := errors.Join(link(), temp.Close()); err != nil {
		return err
	}
	return renameDurably(name, path)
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
