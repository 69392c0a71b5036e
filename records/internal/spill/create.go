//go:build !windows

package spill

import (
	"errors"
	"os"
)

// Create returns a file in dir that only this user can open and that the OS
// removes when it is closed, however the process ends.
func Create(dir string) (Handle, error) {
	if f, err := createNameless(dir); err == nil {
		return f, nil
	}
	// A kill between these two calls leaves an empty file.
	f, err := os.CreateTemp(dir, "records-*")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(f.Name()); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}
