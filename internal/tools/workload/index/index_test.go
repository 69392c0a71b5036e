package index

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/memyard/memyard/internal/tools/workload"
	"github.com/memyard/memyard/internal/tools/workload/workloadtest"
)

func writeFiles(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func resultFor(t *testing.T, dir string) map[string]int64 {
	return workloadtest.Agree(t, Workload(), workload.Config{Dir: dir})
}

func TestCounts(t *testing.T) {
	dir := writeFiles(t, map[string]string{
		"a.txt":      "the cat_1, the Cat\nüber-日本語 ٣",
		"b.txt":      "only_here the",
		"empty":      "",
		"sub/c.txt":  "the\n\n" + strings.Repeat("x", 3*chunkSize),
		"sub/binary": strings.Repeat("word ", chunkSize) + "\x00",
	})
	// Some systems allow no links, which leaves the counts the same.
	_ = os.Symlink("a.txt", filepath.Join(dir, "link"))
	_ = os.Symlink(".", filepath.Join(dir, "loop"))
	got := resultFor(t, dir)
	delete(got, "checksum")
	if want := map[string]int64{"words": 8, "postings": 11, "files": 4, "binary_files_skipped": 1}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestWaysOfSavingGiveOneResult(t *testing.T) {
	const clean = "one two\n\nthree\n"
	want := resultFor(t, writeFiles(t, map[string]string{"f": clean}))
	for _, text := range []string{
		strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"),
		"\ufeff" + clean, strings.TrimSpace(clean), clean + "\n\n",
	} {
		if got := resultFor(t, writeFiles(t, map[string]string{"f": text})); !maps.Equal(got, want) {
			t.Errorf("%q gives %v, want %v", text, got, want)
		}
	}
}

func TestWordsDoNotDependOnReadSizes(t *testing.T) {
	pieces := []string{"a", "_", "7", "é", "語", "𝒜", " ", "—", "\n", "\r\n", "\r", "\xff", "\xe8\xaa", "\ufffd"}
	lineEnd, word := regexp.MustCompile("\r\n|\r|\n"), regexp.MustCompile(`[\pL\p{Nd}_]+`)
	random := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		var text strings.Builder
		for range random.IntN(60) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		var got, want []string
		for i, line := range lineEnd.Split(text.String(), -1) {
			for _, w := range word.FindAllString(line, -1) {
				want = append(want, fmt.Sprint(w, " ", i+1))
			}
		}
		err := scanWords(iotest.OneByteReader(strings.NewReader(text.String())), nil, func(w []byte, line uint32) {
			got = append(got, fmt.Sprint(string(w), " ", line))
		})
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("%q gives %q and %v, want %q", text.String(), got, err, want)
		}
	}
}

func TestUselessDirectories(t *testing.T) {
	binaries := writeFiles(t, map[string]string{"utf16": "a\x00"})
	for dir, want := range map[string]string{
		t.TempDir():                           "is empty",
		filepath.Join(t.TempDir(), "missing"): "does not exist",
		binaries:                              "only 1 binary",
		filepath.Join(binaries, "utf16"):      "not a directory",
	} {
		if err := Workload().Check(workload.Config{Dir: dir}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a message with %q", err, want)
		}
	}
}
