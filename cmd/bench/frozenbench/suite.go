// Package frozenbench measures package frozen against the same data in plain Go.
package frozenbench

import (
	"strconv"
	"time"

	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/cmd/internal/workload/catalogue"
	"github.com/memyard/memyard/cmd/internal/workload/syntax"
	"github.com/memyard/memyard/frozen"
)

const products = 1_000_000

// Suite returns the benchmarks.
func Suite() measure.Suite {
	full := workload.Config{Full: true}
	return measure.Suite{
		Name: "frozen",
		Cases: []measure.Case{
			{Name: "documents", Run: clientGoDocuments},
			{Name: "documents-twilio", Run: twilioDocuments, OnRequest: true},
			{Name: "catalogue", Run: holdCase},
			{Name: "copy", Run: copyCase},
			{Name: "files", Run: filesCase},
			{Name: "serve", Run: func(r *measure.Report) { serveCase(r, "100", 1.2) }},
			{Name: "serve-GOGC-25", Run: func(r *measure.Report) { serveCase(r, "25", 2) }},
			{Name: "syntax", Run: syntaxCase},
		},
		Children: map[string]func([]string) measure.Values{
			"catalogue":      measure.WorkloadChild(catalogue.Workload(), full),
			"serve":          measure.WorkloadChild(catalogue.ServeWorkload(), full),
			"syntax":         measure.WorkloadChild(syntax.Workload(), workload.Config{Dir: measure.GoSources()}),
			"copy":           copyChild,
			"load":           loadChild,
			"documents":      documentsChild,
			"documents-peak": documentsPeakChild,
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
		"`go-careful` shares equal tags and equal maps. A lookup reads five fields of a random product.")
	r.OnBothToolchains(catalogue.Plain, catalogue.Careful)
	s := r.Workload(catalogue.Workload())
	collection := show(r, s, workload.Collection, "ms")
	show(r, s, workload.HeldRSS, "MiB")
	live, lookup := show(r, s, workload.LiveHeap, "MiB"), show(r, s, catalogue.Lookup, "ns")
	r.Within("Live heap", live.Of(catalogue.Frozen), live.Of(catalogue.Plain), 0.5)
	for _, plain := range []string{catalogue.Plain, catalogue.Careful} {
		r.Faster("A collection", collection.Of(catalogue.Frozen), collection.Of(plain), 30)
		r.Within("A lookup", lookup.Of(catalogue.Frozen), lookup.Of(plain), 1)
	}
}

const (
	building = "building"
	copying  = "Copy"
	peak     = "peak RSS in Copy over RSS before it"
)

func copyChild(args []string) measure.Values {
	n, err := strconv.Atoi(args[0])
	measure.Must(err)
	start := time.Now()
	c := catalogue.Build(n, false)
	built := time.Since(start)
	var copied time.Duration
	times := measure.PeakDuring(func() {
		start = time.Now()
		_, err = frozen.Copy(c, frozen.Options{})
		copied = time.Since(start)
		measure.Must(err)
	})
	return measure.Values{building: built.Seconds() * 1e3, copying: copied.Seconds() * 1e3, peak: times}
}

func copyCase(r *measure.Report) {
	r.Note("The catalogue is built and copied in a fresh process. Rows are numbers of products.")
	small, large := strconv.Itoa(products/10), strconv.Itoa(products)
	s := r.Interleave([]string{small, large}, func(n string) measure.Values { return r.Child("copy", n) })
	built, copied := show(r, s, building, "ms"), show(r, s, copying, "ms")
	show(r, s, peak, "times")
	r.AtMost("Copy: time over that of building", copied.Of(large).Best/built.Of(large).Best, 1)
	r.AtMost("Copy of ten times the products: time for each, over that in the small case", copied.Of(large).Best/10/copied.Of(small).Best, 1.5)
}

func syntaxCase(r *measure.Report) {
	r.Note("The syntax trees, with comments, of the first 1,500 Go files of the Go installation.")
	s := r.Workload(syntax.Workload())
	collection := show(r, s, workload.Collection, "ms")
	r.Faster("A collection", collection.Of("memyard"), collection.Of("go"), 30)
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
