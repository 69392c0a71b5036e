package spill

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/memyard/memyard"
)

func dirInMemory(t *testing.T) string {
	if mounts, _ := os.ReadFile("/proc/self/mounts"); !strings.Contains(string(mounts), " /dev/shm tmpfs ") {
		t.Skip("/dev/shm is not a tmpfs")
	}
	dir, err := os.MkdirTemp("/dev/shm", "") //nolint:usetesting // t.TempDir cannot choose the file system
	if err != nil {
		t.Skip(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func TestDefaultDirectoryPrefersADisk(t *testing.T) {
	memory, disk := dirInMemory(t), t.TempDir()
	if isInMemory(disk) {
		t.Skip("the temporary directory is in memory")
	}
	for _, c := range []struct {
		dirs []string
		want string
	}{
		{[]string{memory, disk}, disk},
		{[]string{disk, memory}, disk},
		{[]string{memory, memory}, memory},
		{[]string{memory, filepath.Join(disk, "missing")}, memory},
	} {
		warned := false
		handle, err := createOnDisk(c.dirs, func(error) { warned = true })
		if err != nil {
			t.Fatal(err)
		}
		if name := handle.(*os.File).Name(); !strings.HasPrefix(name, c.want) || warned != (c.want == memory) {
			t.Errorf("%v gave %s, with a warning: %t", c.dirs, name, warned)
		}
		_ = handle.Close()
	}
}

func TestTMPDIRInMemoryIsUsedAndReportedOnce(t *testing.T) {
	dir := dirInMemory(t)
	t.Setenv("TMPDIR", dir)
	warning = sync.Once{}
	var reports []error
	defer memyard.SetReportHook(memyard.SetReportHook(func(err error) { reports = append(reports, err) }))
	for range 2 {
		handle, err := CreateByDefault()
		if err != nil || !strings.HasPrefix(handle.(*os.File).Name(), dir) {
			t.Fatal(handle, err)
		}
		_ = handle.Close()
	}
	if len(reports) != 1 || !strings.Contains(reports[0].Error(), dir) {
		t.Errorf("reported: %v", reports)
	}
}
