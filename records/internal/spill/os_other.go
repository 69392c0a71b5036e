//go:build !linux && !windows

package spill

import (
	"errors"
	"os"
)

func createNameless(string) (*os.File, error) { return nil, errors.ErrUnsupported }

func isInMemory(string) bool { return false }
