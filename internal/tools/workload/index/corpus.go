package index

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// A corpus is the text files under a directory, in the order of their names.
type corpus struct {
	paths  []string
	binary int // files that were skipped
}

// findCorpus lists up to most text files. A file is binary if it holds a NUL
// byte. Links below dir are not followed.
func findCorpus(dir string, most int) (c corpus, err error) {
	if info, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		return c, fmt.Errorf("directory %q does not exist", dir)
	} else if err != nil {
		return c, err
	} else if !info.IsDir() {
		return c, fmt.Errorf("%q is not a directory", dir)
	}
	root, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return c, err
	}
	buffer := make([]byte, chunkSize)
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		binary, err := holdsNUL(path, buffer)
		if binary {
			c.binary++
		} else if c.paths = append(c.paths, path); err == nil && len(c.paths) == most {
			return fs.SkipAll
		}
		return err
	})
	switch {
	case err != nil || len(c.paths) > 0:
		return c, err
	case c.binary > 0:
		return c, fmt.Errorf("directory %q has no text files, only %d binary ones (they hold NUL bytes, as UTF-16 does too)", dir, c.binary)
	default:
		return c, fmt.Errorf("directory %q is empty: it has no text files (links are not followed)", dir)
	}
}

func holdsNUL(path string, buffer []byte) (bool, error) {
	f, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer f.Close()
	for {
		n, err := f.Read(buffer)
		switch {
		case bytes.IndexByte(buffer[:n], 0) >= 0:
			return true, nil
		case errors.Is(err, io.EOF):
			return false, nil
		case err != nil:
			return false, err
		}
	}
}
