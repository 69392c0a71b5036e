package frozenbench

import (
	"cmp"
	"os"
	"slices"

	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/cmd/internal/workload/catalogue"
)

// A serving holds the rounds of both sides on one version of Go.
type serving struct {
	version string
	measure.Series
}

func (s serving) gain() float64 {
	each := s.Figures(catalogue.PerRequest)
	return each.Of(catalogue.Plain).Best / each.Of(catalogue.Frozen).Best
}

func (s serving) show(r *measure.Report, value, unit string) measure.Figures {
	figures := s.Figures(value)
	r.Show(value+", "+s.version, unit, figures)
	return figures
}

func serveCase(r *measure.Report, gogc string, timesThroughput float64) {
	r.Note("500,000 products behind `net/http` on loopback, with `GOGC=%s`. A client in another process, on the same cores, posts 120,000 "+
		"requests for 20 products over 16 connections. The speed of `encoding/json` depends on the version of Go, so both sides "+
		"run on each version. The one that flatters memyard less comes first.", gogc)
	measure.Must(os.Setenv("GOGC", gogc))
	defer os.Unsetenv("GOGC")
	var servings []serving
	r.OnEachToolchain(func(version string) {
		servings = append(servings, serving{version, r.Workload(catalogue.ServeWorkload())})
	})
	slices.SortFunc(servings, func(a, b serving) int { return cmp.Compare(a.gain(), b.gain()) })
	for _, s := range servings {
		each, p99 := s.show(r, catalogue.PerRequest, "µs"), s.show(r, catalogue.P99, "ms")
		s.show(r, measure.GCCycles, "count")
		s.show(r, measure.FinalRSSMiB, "MiB")
		r.Faster("Throughput, "+s.version, each.Of(catalogue.Frozen), each.Of(catalogue.Plain), timesThroughput)
		if gogc == "100" {
			r.Within("p99, "+s.version, p99.Of(catalogue.Frozen), p99.Of(catalogue.Plain), 0.5)
		}
	}
}
