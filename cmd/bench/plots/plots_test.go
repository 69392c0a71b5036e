package main

import (
	"errors"
	"os"
	"slices"
	"testing"

	"gonum.org/v1/plot"

	"github.com/memyard/memyard/cmd/bench/measure"
)

func TestAColumnIsReadBackFromItsPage(t *testing.T) {
	t.Chdir(t.TempDir())
	of := func(title string, figures ...measure.Figure) measure.Column {
		return measure.Column{Title: title, Figures: figures}
	}
	var r measure.Report
	r.Note("Read this note.")
	r.Show([]measure.Column{of("Write (ns)", measure.Figure{Name: "c", Best: 1})})
	r.Show([]measure.Column{
		of("Size (B)", measure.Figure{Name: "a", Best: 2}, measure.Figure{Name: "b", Best: 3}, measure.Figure{Name: "c", Best: 3}),
		of("Read (ns)", measure.Figure{Name: "a", Best: 5, Median: 9}, measure.Figure{Name: "b", Best: 700}),
	}, measure.Over("a", "b"))
	suite := measure.Suite{Name: "suite", Cases: []measure.Case{{Name: "case"}}}
	if err := errors.Join(os.MkdirAll(measure.Dir, 0o777), r.Record(measure.Dir, suite, "case")); err != nil {
		t.Fatal(err)
	}
	got, err := column{"suite", "case", "Read"}.read()
	if want := []measure.Figure{{Name: "a", Best: 5}, {Name: "b", Best: 700}}; !slices.Equal(got.Figures, want) || err != nil {
		t.Errorf("got %v, %v", got, err)
	}
	for _, absent := range []column{{"new", "case", "Read"}, {"suite", "new", "Read"}, {"suite", "case", "Renamed"}} {
		if _, err := absent.read(); err == nil {
			t.Errorf("%v was found", absent)
		}
	}
}

func TestTheFastestAlternativeIsChosen(t *testing.T) {
	times := measure.Column{Figures: []measure.Figure{
		{Name: "make", Best: 40}, {Name: "malloc.Heap.AllocUninit", Best: 10}, {Name: "malloc.Heap.Alloc", Best: 20},
		{Name: "a new peer", Best: 5}, {Name: "malloc.Local", Best: 2},
	}}
	if peer, gain, err := (comparison{ours: "malloc.Heap.AllocUninit"}).gain(times); peer != "a new peer" || gain != 0.5 || err != nil {
		t.Errorf("got %q, %v, %v", peer, gain, err)
	}
	if peer, gain, err := (comparison{ours: "malloc.Heap.Alloc", only: zeroing}).gain(times); peer != "make" || gain != 2 || err != nil {
		t.Errorf("got %q, %v, %v", peer, gain, err)
	}
	for _, c := range []comparison{{ours: "renamed"}, {ours: "malloc.Local", only: "renamed"}} {
		if _, _, err := c.gain(times); err == nil {
			t.Errorf("a missing side went unnoticed in %+v", c)
		}
	}
}

func TestRecordedPagesHaveWhatIsPlotted(t *testing.T) {
	t.Chdir("../../..")
	for _, f := range figures {
		if err := f.draw(plot.New()); err != nil {
			t.Errorf("%s: %v", f.file, err)
		}
	}
}
