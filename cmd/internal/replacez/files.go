package replacez

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// A tree is a module's files, by slash-separated path.
type tree map[string][]byte

// readTree reads the regular files of the module in dir. It leaves out hidden files,
// vendored code and nested modules, which a local fork may have.
func readTree(dir string) (tree, error) {
	files, source := tree{}, os.DirFS(dir)
	err := fs.WalkDir(source, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		hidden := strings.HasPrefix(entry.Name(), ".")
		if entry.IsDir() {
			if _, err := fs.Stat(source, path.Join(name, "go.mod")); err == nil || hidden || name == "vendor" {
				return fs.SkipDir
			}
		} else if entry.Type().IsRegular() && !hidden {
			files[name], err = fs.ReadFile(source, name)
		}
		return err
	})
	return files, err
}

func (t tree) write(dir string) error {
	for name, contents := range t {
		file := filepath.Join(dir, filepath.FromSlash(name))
		if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(file, contents, 0o666); err != nil {
			return err
		}
	}
	return nil
}

func exists(file string) bool {
	_, err := os.Lstat(file)
	return err == nil
}

// A journal knows how to take back the changes of a run.
type journal struct {
	undo     []func() error
	setAside []string // folders that hold old contents until the run ends
}

// protectFile is called before anything may change or create file.
func (j *journal) protectFile(file string) error {
	before, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		j.undo = append(j.undo, func() error { return os.RemoveAll(file) })
		return nil
	} else if err != nil {
		return err
	}
	j.undo = append(j.undo, func() error {
		if now, err := os.ReadFile(file); err == nil && bytes.Equal(now, before) {
			return nil
		}
		return os.WriteFile(file, before, 0o666)
	})
	return nil
}

// vacate makes way for a new folder at dir, by setting aside any that is there.
func (j *journal) vacate(dir string) error {
	parent := filepath.Dir(dir)
	if !exists(parent) {
		if err := os.Mkdir(parent, 0o777); err != nil {
			return err
		}
		j.undo = append(j.undo, func() error { return os.Remove(parent) })
	}
	if exists(dir) {
		// The go command ignores a folder whose name starts with a dot.
		holder, err := os.MkdirTemp(parent, ".replace-z")
		if err != nil {
			return err
		}
		old := filepath.Join(holder, filepath.Base(dir))
		j.undo = append(j.undo, func() error { return os.Remove(holder) })
		if err := os.Rename(dir, old); err != nil {
			return err
		}
		j.undo = append(j.undo, func() error { return os.Rename(old, dir) })
		j.setAside = append(j.setAside, holder)
	}
	j.undo = append(j.undo, func() error { return os.RemoveAll(dir) })
	return nil
}

func (j *journal) rollBack() (err error) {
	for _, undo := range slices.Backward(j.undo) {
		err = errors.Join(err, undo())
	}
	return err
}

func (j *journal) commit() (err error) {
	for _, holder := range j.setAside {
		err = errors.Join(err, os.RemoveAll(holder))
	}
	return err
}
