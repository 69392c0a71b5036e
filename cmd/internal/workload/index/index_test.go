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

	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/cmd/internal/workload/workloadtest"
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
	if want := map[string]int64{"words": 8, "postings": 11, "files": 4, "binary_files_skipped": 1, "non_utf8_files_skipped": 0, "unreadable_skipped": 0}; !maps.Equal(got, want) {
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
	pieces := []string{"a", "_", "7", "é", "語", "𝒜", " ", "—", "\n", "\r\n", "\r", "\xff", "\xe8\xaa", "\ufffd", "\u0301", "\u093f", "\u20e3"}
	lineEnd, word := regexp.MustCompile("\r\n|\r|\n"), regexp.MustCompile(`[\pL\p{Nd}_][\pL\p{Nd}_\pM]*`)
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
		writeFiles(t, map[string]string{"latin1": "caf\xe9"}): "1 that are not UTF-8",
		binaries:                         "only 1 binary",
		filepath.Join(binaries, "utf16"): "not a directory",
	} {
		if err := Workload().Check(workload.Config{Dir: dir}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a message with %q", err, want)
		}
	}
}

func TestMarksBelongToTheirWord(t *testing.T) {
	for text, want := range map[string]int64{"हिन्दी भाषा किताब": 3, "re\u0301sume\u0301": 1, "I \u2764\ufe0f Go": 2} {
		if got := resultFor(t, writeFiles(t, map[string]string{"f": text}))["postings"]; got != want {
			t.Errorf("%q has %d words, want %d", text, got, want)
		}
	}
}

func TestOtherEncodingsAreSkipped(t *testing.T) {
	long := strings.Repeat("語 ", chunkSize) // some read ends inside a rune
	got := resultFor(t, writeFiles(t, map[string]string{
		"good": long, "latin1": "caf\xe9 noir", "late": long + "\xff", "cut": "a \xe8\xaa", "both": "\xff" + long + "\x00",
	}))
	if got["files"] != 1 || got["words"] != 1 || got["non_utf8_files_skipped"] != 3 || got["binary_files_skipped"] != 1 {
		t.Errorf("got %v", got)
	}
}

func TestUnreadableFilesAndFoldersAreSkipped(t *testing.T) {
	dir := writeFiles(t, map[string]string{"a": "one", "z": "two"})
	workloadtest.AddUnreadable(t, dir, "txt")
	if got := resultFor(t, dir); got["files"] != 2 || got["unreadable_skipped"] != 2 {
		t.Errorf("got %v", got)
	}
}
