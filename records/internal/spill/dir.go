package spill

import (
	"os"
	"sync"

	"github.com/memyard/memyard/internal/owner/registry"
)

var warning sync.Once

// CreateByDefault is [Create] for a user who named no directory. Spilling to a
// temporary directory that is in memory would defeat the memory limit, so it then
// prefers /var/tmp, which is meant for large files. If TMPDIR rules that out, or it
// is no better, it reports the problem once for the process.
func CreateByDefault() (Handle, error) {
	candidates := []string{os.TempDir()}
	if os.Getenv("TMPDIR") == "" {
		candidates = append(candidates, "/var/tmp")
	}
	return createOnDisk(candidates, func(err error) { warning.Do(func() { registry.Report(err) }) })
}

// createOnDisk uses the first directory, unless that is in memory and another is not.
func createOnDisk(dirs []string, warn func(error)) (Handle, error) {
	if !isInMemory(dirs[0]) {
		return Create(dirs[0])
	}
	for _, dir := range dirs[1:] {
		if !isInMemory(dir) {
			if handle, err := Create(dir); err == nil {
				return handle, nil
			}
		}
	}
	warn(registry.Advice("records: spilling to " + dirs[0] + ", which is in memory, so MemoryLimit does not bound the RAM in use; " +
		"set Options.Dir or TMPDIR to a directory on a disk"))
	return Create(dirs[0])
}
