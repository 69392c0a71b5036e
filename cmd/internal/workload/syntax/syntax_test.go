package syntax

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/cmd/internal/workload/workloadtest"
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	dir := t.TempDir()
	if got := workloadtest.Agree(t, Workload(), workload.Config{Dir: dir}); got["files"] != 0 {
		t.Errorf("an empty directory gave %v", got)
	}
	for name, text := range map[string]string{
		"plain.go": "package p\n\nvar abc = 1\n", "WINDOWS.GO": "\ufeffpackage p\r\n\r\nvar abc = 1\r\n",
		"broken.go": "package", "notes.txt": "text",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	if got := workloadtest.Agree(t, Workload(), workload.Config{Dir: dir}); got["files"] != 2 || got["invalid_files_skipped"] != 1 || got["name_bytes"] != 8 {
		t.Errorf("got %v", got)
	}
}

func TestUnreadableFilesAndFoldersAreSkipped(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "z.go"), []byte("package z"), 0o666); err != nil {
		t.Fatal(err)
	}
	workloadtest.AddUnreadable(t, dir, "go")
	if got := workloadtest.Agree(t, Workload(), workload.Config{Dir: dir}); got["files"] != 1 || got["unreadable_skipped"] != 2 {
		t.Errorf("got %v", got)
	}
}
