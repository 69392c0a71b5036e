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

// Names of the sides.
const (
	plainGo   = "plain Go"
	carefulGo = "careful Go"
	copied    = "frozen.Copy"
)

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
			{Name: "serve", Run: serveCase},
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

// run runs a workload, and gives its variants the names of the sides.
func run(r *measure.Report, w workload.Workload, args ...string) measure.Series {
	return r.Workload(w, args...).Named(catalogue.Plain, plainGo).Named(catalogue.Careful, carefulGo).Named(catalogue.Frozen, copied)
}

// atRest returns the columns for what the data costs while it is held, and then more.
func atRest(s measure.Series, more ...measure.Column) []measure.Column {
	return append([]measure.Column{
		s.Column("Live heap (MiB)", workload.LiveHeap), s.Column("RSS at rest (MiB)", workload.HeldRSS), s.Column("A collection (ms)", workload.Collection),
	}, more...)
}

func holdCase(r *measure.Report) {
	r.Note("1,000,000 generated products. Plain Go and `frozen.Copy` start from strings that were allocated one by one, as a decoder leaves them. " +
		"Careful Go shares equal tags and equal maps. There are only 3,840 different maps, which flatters both ways of sharing. " +
		"A lookup reads five fields of a random product.")
	r.OnBothToolchains(catalogue.Plain, catalogue.Careful)
	s := run(r, catalogue.Workload())
	r.Show(atRest(s, s.Column("A lookup (ns)", catalogue.Lookup), s.Column("Building, with any Copy (ms)", catalogue.Building, catalogue.Copying)),
		measure.Over(copied, plainGo), measure.Over(copied, carefulGo))
}

const (
	building = "building"
	copying  = "Copy"
	peak     = "Peak RSS in Copy ÷ RSS before it"
)

func copyChild(args []string) measure.Values {
	n, err := strconv.Atoi(args[0])
	measure.Must(err)
	start := time.Now()
	c := catalogue.Build(n, false)
	built := time.Since(start)
	var took time.Duration
	times := measure.PeakDuring(func() {
		start = time.Now()
		_, err = frozen.Copy(c, frozen.Options{})
		took = time.Since(start)
		measure.Must(err)
	})
	return measure.Values{building: built.Seconds() * 1e3, copying: took.Seconds() * 1e3, peak: times}
}

func copyCase(r *measure.Report) {
	const small, large = "100,000 products", "1,000,000 products"
	r.Note("The catalogue is built and copied in a fresh process.")
	counts := map[string]int{small: products / 10, large: products}
	s := r.Interleave([]string{small, large}, func(side string) measure.Values { return r.Child("copy", strconv.Itoa(counts[side])) })
	build, freeze := s.Column("Building (ms)", building), s.Column("Copy (ms)", copying)
	r.Show([]measure.Column{build, freeze, freeze.Over("Copy ÷ building", build), s.Column(peak, peak)}, measure.Over(large, small))
}

func syntaxCase(r *measure.Report) {
	r.Note("The syntax trees, with comments, of the first 1,500 Go files of the Go installation.")
	s := run(r, syntax.Workload())
	r.Show(atRest(s, s.Column("A walk (ms)", syntax.Walking), s.Column("Parsing, with any Copy (ms)", syntax.Parsing, syntax.Copying)),
		measure.Over(copied, plainGo))
}

func serveCase(r *measure.Report) {
	r.Note("500,000 products behind `net/http` on loopback. A client in another process, on the same cores, posts 120,000 requests for "+
		"20 products over 16 connections. The speed of `encoding/json` depends on the version of Go, so both sides run on %s.", r.OnOtherToolchain())
	s := run(r, catalogue.ServeWorkload())
	r.Show([]measure.Column{
		s.Column("A request (µs)", catalogue.PerRequest), s.Column("p99 latency (ms)", catalogue.P99),
		s.Collections(), s.Column("Final RSS (MiB)", measure.FinalRSSMiB),
	}, measure.Over(copied, plainGo))
}
