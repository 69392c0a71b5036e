// Package workloadtest checks workloads in their own tests.
package workloadtest

import (
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/memyard/memyard/cmd/internal/workload"
)

// Agree runs every variant of w in this process, fails the test unless they give
// the same result, and returns it.
func Agree(t *testing.T, w workload.Workload, c workload.Config) (result map[string]int64) {
	t.Helper()
	for _, v := range w.Variants {
		o, err := w.Measure(v, c, nil)
		if err != nil {
			t.Fatal(err)
		}
		if len(o.Result) == 0 || result != nil && !maps.Equal(result, o.Result) {
			t.Fatalf("%s gives %v, and the variants before it %v", v.Name, o.Result, result)
		}
		result = o.Result
	}
	return result
}

// AddUnreadable puts a file with that extension and a folder under dir, both with paths
// too long to open: permissions would not stop the superuser. It skips the test on
// systems that have no such limit.
func AddUnreadable(t *testing.T, dir, extension string) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("Go reads long paths on Windows, and Wine cannot remove them")
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	name := strings.Repeat("n", 200)
	for path := name; len(path) < 5000; path = filepath.Join(path, name) {
		if err := root.Mkdir(path, 0o777); err != nil {
			t.Skip(err)
		}
		if _, err := os.ReadDir(filepath.Join(dir, path)); err != nil {
			if err := root.WriteFile(path+"."+extension, nil, 0o666); err != nil {
				t.Fatal(err)
			}
			return
		}
	}
	t.Skip("long paths can be read")
}
