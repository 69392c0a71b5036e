package main

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"gonum.org/v1/plot"

	"github.com/memyard/memyard/cmd/bench/measure"
)

func TestTables(t *testing.T) {
	t.Chdir(t.TempDir())
	const page = "# Page\n\n## case\n\nA note.\n\n| Write (ns) | Best |\n|---|--:|\n| a | 1 |\n\n" +
		"| Read (ns) | p99.9 (µs) | p99 (µs) |\n|---|--:|--:|\n| a, b | 2 | 3 |\n| a | 4 | 5 (6) |\n"
	if err := errors.Join(os.MkdirAll(measure.Dir, 0o777), os.WriteFile(filepath.Join(measure.Dir, "suite.md"), []byte(page), 0o666)); err != nil {
		t.Fatal(err)
	}
	if got, err := (table{"suite", "case", "Read"}).number("a", "p99 ("); got != 5 || err != nil {
		t.Errorf("got %v, %v", got, err)
	}
	if got, err := (table{"suite", "case", "Write"}).number("a, b", "Best"); err == nil {
		t.Errorf("found %v in another table", got)
	}
	for absent, mayComeLater := range map[table]bool{{"new", "case", "Read"}: true, {"suite", "new", "Read"}: true, {"suite", "case", "Renamed"}: false} {
		if _, err := absent.firstColumn(); err == nil || errors.Is(err, errNotRecorded) != mayComeLater {
			t.Errorf("%v gives %v", absent, err)
		}
	}
}

func TestTheFastestAlternativeIsChosen(t *testing.T) {
	rows := measure.Figures{
		{Name: "make", Best: 40}, {Name: "malloc", Best: 10}, {Name: "malloc, zeroed", Best: 20}, {Name: "a new peer", Best: 5},
		{Name: "arena", Best: 2}, {Name: "zeroing alone, with no allocator", Best: 1},
	}
	if peer, times, err := (comparison{ours: "malloc"}).judge(rows); peer != "a new peer" || times != 0.5 || err != nil {
		t.Errorf("got %q, %v, %v", peer, times, err)
	}
	if peer, times, err := (comparison{ours: "malloc, zeroed", only: zeroing}).judge(rows); peer != "make" || times != 2 || err != nil {
		t.Errorf("got %q, %v, %v", peer, times, err)
	}
	if _, _, err := (comparison{ours: "renamed"}).judge(rows); err == nil {
		t.Error("a missing row went unnoticed")
	}
}

// A renamed side or section would otherwise show at the end of an hour's run.
func TestRecordedPagesHaveWhatIsPlotted(t *testing.T) {
	t.Chdir("../../..")
	for _, f := range figures {
		if err := f.draw(plot.New()); err != nil {
			t.Errorf("%s: %v", f.file, err)
		}
	}
}
