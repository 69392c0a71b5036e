package spill

import (
	"crypto/rand"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

// Create returns a file in dir that the OS removes when it is closed, however the
// process ends. It has the access rights that dir hands down.
func Create(dir string) (Handle, error) {
	const flags = os.O_RDWR | os.O_CREATE | os.O_EXCL | windows.O_FILE_FLAG_DELETE_ON_CLOSE
	f, err := os.OpenFile(filepath.Join(dir, "records-"+rand.Text()), flags, 0o600)
	if err != nil {
		return nil, err
	}
	return f, nil
}

func isInMemory(string) bool { return false }
