package workload

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
)

// Skipped counts what a workload left out for one reason.
type Skipped struct {
	Count int
	First string // a path, to show the user
}

// Add counts one more.
func (s *Skipped) Add(path string) {
	if s.Count++; s.Count == 1 {
		s.First = path
	}
}

// Skipped records the count as a result, and tells the user what was left out, if anything.
func (r *Run) Skipped(result, what string, s Skipped) {
	r.Result(result, int64(s.Count))
	if s.Count > 0 {
		r.Note("skipped %s: %d, starting with %q", what, s.Count, s.First)
	}
}

// Unreadable records what WalkFiles could not read.
func (r *Run) Unreadable(s Skipped) {
	r.Skipped("unreadable_skipped", "files and folders that cannot be read", s)
}

// WalkFiles calls read for each regular file under dir, in the order of their names,
// until it returns [fs.SkipAll]. A file for which it returns another error is unreadable,
// as is a folder that cannot be listed. Only dir itself must be readable. Links below it
// are not followed.
func WalkFiles(dir string, read func(path string) error) (unreadable Skipped, err error) {
	if info, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		return unreadable, fmt.Errorf("directory %q does not exist", dir)
	} else if err != nil {
		return unreadable, err
	} else if !info.IsDir() {
		return unreadable, fmt.Errorf("%q is not a directory", dir)
	}
	root, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return unreadable, err
	}
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			err = read(path)
		}
		if err == nil || errors.Is(err, fs.SkipAll) || path == root {
			return err
		}
		unreadable.Add(path)
		return nil
	})
	return unreadable, err
}

// ModuleDir has the go command fetch a module, given as path@version, and returns where it lies.
// Some have real data among their tests' files.
func ModuleDir(ctx context.Context, module string) (string, error) {
	download := exec.CommandContext(ctx, "go", "mod", "download", "-json", module)
	download.Dir = os.TempDir() // outside any module, whose go.sum this would change
	download.Env = append(os.Environ(), "GOWORK=off")
	out, err := download.Output()
	var found struct{ Dir, Error string }
	if json.Unmarshal(out, &found) == nil && found.Error != "" {
		err = errors.New(found.Error)
	}
	if err != nil {
		return "", fmt.Errorf("cannot fetch %s: %w", module, err)
	}
	return found.Dir, nil
}
