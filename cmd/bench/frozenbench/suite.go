// Package frozenbench measures package frozen against the same data in plain Go.
package frozenbench

import (
	"bufio"
	"encoding/gob"
	"errors"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"time"

	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/cmd/internal/workload/catalogue"
	"github.com/memyard/memyard/cmd/internal/workload/syntax"
	"github.com/memyard/memyard/frozen"
	"github.com/memyard/memyard/internal/sys/meminfo"
)

const products = 1_000_000

// Suite returns the benchmarks.
func Suite() measure.Suite {
	full := workload.Config{Full: true}
	return measure.Suite{
		Name: "frozen",
		Cases: []measure.Case{
			{Name: "catalogue", Run: holdCase},
			{Name: "copy", Run: copyCase},
			{Name: "load", Run: loadCase},
			{Name: "serve", Run: func(r *measure.Report) { serveCase(r, "100", 1.2) }},
			{Name: "serve-GOGC-25", Run: func(r *measure.Report) { serveCase(r, "25", 2) }},
			{Name: "syntax", Run: syntaxCase},
		},
		Children: map[string]func([]string) measure.Values{
			"catalogue": measure.WorkloadChild(catalogue.Workload(), full),
			"serve":     measure.WorkloadChild(catalogue.ServeWorkload(), full),
			"syntax":    measure.WorkloadChild(syntax.Workload(), workload.Config{Dir: measure.GoSources()}),
			"copy":      copyChild,
			"load":      loadChild,
		},
	}
}

func show(r *measure.Report, s measure.Series, value, unit string) measure.Figures {
	figures := s.Figures(value)
	r.Show(value, unit, figures)
	return figures
}

func holdCase(r *measure.Report) {
	r.Note("1,000,000 products. Both `go` and `memyard` start from strings that were allocated one by one, as a decoder leaves them; " +
		"`go-careful` shares equal tags and attributes. A lookup reads five fields of a random product.")
	r.OnBothToolchains(catalogue.Plain, catalogue.Careful)
	s := r.Workload(catalogue.Workload())
	collection, rss := show(r, s, workload.Collection, "ms"), show(r, s, workload.HeldRSS, "MiB")
	live, lookup := show(r, s, workload.LiveHeap, "MiB"), show(r, s, catalogue.Lookup, "ns")
	for _, plain := range []string{catalogue.Plain, catalogue.Careful} {
		r.Faster("A collection", collection.Of(catalogue.Frozen), collection.Of(plain), 100)
		r.Within("Live heap", live.Of(catalogue.Frozen), live.Of(plain), 0.9)
		r.Within("RSS at rest", rss.Of(catalogue.Frozen), rss.Of(plain), 0.9)
		r.Within("A lookup", lookup.Of(catalogue.Frozen), lookup.Of(plain), 1)
	}
}

const (
	building = "building"
	copying  = "Copy"
	peak     = "peak RSS beyond the original's"
)

func copyChild(args []string) measure.Values {
	n, err := strconv.Atoi(args[0])
	measure.Must(err)
	start := time.Now()
	c := catalogue.Build(n, false)
	built := time.Since(start)
	original := meminfo.Read().RSS

	var report frozen.Report
	start = time.Now()
	_, err = frozen.Copy(c, frozen.Options{Report: &report})
	copied := time.Since(start)
	measure.Must(err)
	return measure.Values{
		building: built.Seconds() * 1e3, copying: copied.Seconds() * 1e3,
		peak: float64(meminfo.Read().PeakRSS-original) / float64(report.ImageBytes),
	}
}

func copyCase(r *measure.Report) {
	r.Note("The catalogue is built and copied at once, in a fresh process. Rows are numbers of products.")
	small, large := strconv.Itoa(products/10), strconv.Itoa(products)
	s := r.Interleave([]string{small, large}, func(n string) measure.Values { return r.Child("copy", n) })
	built, copied, images := show(r, s, building, "ms"), show(r, s, copying, "ms"), show(r, s, peak, "images")
	r.AtMost("Copy: time over that of building", copied.Of(large).Best/built.Of(large).Best, 1.5)
	r.AtMost("Copy of ten times the products: time for each, over that in the small case", copied.Of(large).Best/10/copied.Of(small).Best, 1.5)
	r.AtMost("Peak RSS beyond the original's, in images, in the worst round", images.Of(large).Worst, 1.5)
}

const (
	gobSide    = "encoding/gob"
	frozenSide = "frozen.Load"
)

func loadChild(args []string) measure.Values {
	var c catalogue.Catalogue
	start := time.Now()
	if args[0] == gobSide {
		file, err := os.Open(args[1])
		measure.Must(err)
		measure.Must(gob.NewDecoder(bufio.NewReaderSize(file, 1<<20)).Decode(&c))
	} else {
		var err error
		c, err = frozen.Load[catalogue.Catalogue](args[1], frozen.Options{})
		measure.Must(err)
	}
	took := time.Since(start)
	return measure.Values{"loading": took.Seconds() * 1e3, "checksum": float64(c.Lookups(catalogue.RandomSKUs(products, 1000, 1)))}
}

func loadCase(r *measure.Report) {
	dir, err := os.MkdirTemp("", "frozenbench")
	measure.Must(err)
	defer os.RemoveAll(dir)
	paths := map[string]string{gobSide: filepath.Join(dir, "gob"), frozenSide: filepath.Join(dir, "frozen")}
	checksum := writeFiles(r, paths)
	debug.FreeOSMemory()
	s := r.Interleave([]string{gobSide, frozenSide}, func(side string) measure.Values {
		values := r.Child("load", side, paths[side])
		if values["checksum"] != checksum {
			panic(side + " loaded other data")
		}
		return values
	})
	loading := show(r, s, "loading", "ms")
	r.Faster("Load", loading.Of(frozenSide), loading.Of(gobSide), 3)
}

func writeFiles(r *measure.Report, paths map[string]string) (checksum float64) {
	c := catalogue.Build(products, false)
	file, err := os.Create(paths[gobSide])
	measure.Must(err)
	start := time.Now()
	measure.Must(errors.Join(gob.NewEncoder(file).Encode(c), file.Sync(), file.Close()))
	gobTook := time.Since(start)
	measure.Must(frozen.Save(paths[frozenSide], c))
	saveTook := time.Since(start) - gobTook
	size := func(side string) string {
		info, err := os.Stat(paths[side])
		measure.Must(err)
		return measure.Number(measure.MiB(info.Size()))
	}
	r.Note("The catalogue is read from the page cache by a fresh process. gob's file has %s MiB and took %s s to write, and Save's %s MiB and %s s.",
		size(gobSide), measure.Number(gobTook.Seconds()), size(frozenSide), measure.Number(saveTook.Seconds()))
	return float64(c.Lookups(catalogue.RandomSKUs(products, 1000, 1)))
}

func syntaxCase(r *measure.Report) {
	r.Note("The syntax trees, with comments, of the first 1,500 Go files of the Go installation.")
	s := r.Workload(syntax.Workload())
	show(r, s, workload.Collection, "ms")
	show(r, s, workload.LiveHeap, "MiB")
	show(r, s, syntax.Walking, "ms")
	r.Show("Making the trees", "ms", measure.Figures{
		named(syntax.Parsing, s.Figures(syntax.Parsing).Of("memyard")), named(syntax.Copying, s.Figures(syntax.Copying).Of("memyard")),
	})
}

func named(name string, f measure.Figure) measure.Figure {
	f.Name = name
	return f
}
