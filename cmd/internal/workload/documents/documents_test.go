package documents

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/cmd/internal/workload/workloadtest"
)

func directoryWith(t *testing.T, files map[string]string) workload.Config {
	dir := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	return workload.Config{Dir: dir}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := workloadtest.Agree(t, Workload(), directoryWith(t, map[string]string{"a.jsonl": "{\"a\": [1, \"x\"]}\n{\"b\": null}\n"}))
	if want["documents"] != 2 || want["values"] != 7 {
		t.Errorf("got %v", want)
	}
	for name, text := range map[string]string{
		"WINDOWS.JSONL": "\ufeff{\"a\": [1, \"x\"]}\r\n\r\n{\"b\": null}",
		"pretty.json":   "{\n\t\"a\": [1.0, \"\\u0078\"]\n}\r{\"b\": null}\r",
	} {
		if got := workloadtest.Agree(t, Workload(), directoryWith(t, map[string]string{name: text})); !maps.Equal(got, want) {
			t.Errorf("%s gave %v, want %v", name, got, want)
		}
	}
}

func TestSkippedFilesAreCountedAndNamedWithTheCause(t *testing.T) {
	w := Workload()
	o, err := w.Measure(w.Variants[1], directoryWith(t, map[string]string{
		"good.json": "1", "comma.jsonl": "1\n[2,]\n", "cut.json": `{"a":`, "wide.json": "1\x00", "latin.json": "\"\xe9\"", "notes.txt": "1",
	}), nil)
	if err != nil || o.Result["documents"] != 1 || o.Result["invalid_files_skipped"] != 4 || o.Result["other_files_skipped"] != 1 {
		t.Fatalf("got %v, %v", o.Result, err)
	}
	for _, want := range []string{
		`comma.jsonl", which is not JSON: line 2`, `cut.json", which is not JSON: unexpected EOF`, `wide.json", which is not JSON: it is not in UTF-8`, "notes.txt",
	} {
		if !strings.Contains(strings.Join(o.Notes, "\n"), want) {
			t.Errorf("%q is not in %q", want, o.Notes)
		}
	}
}
