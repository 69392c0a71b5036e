// Footprint measures what frozen.Copy does to large values of real libraries, and prints the
// figures of docs/frozen-libraries.md. It needs Linux.
//
//	go run [-tags libraries] ./cmd/bench/realdata/footprint [flags] [value ...]
//
// The tag chooses the values of the libraries that are slow to compile. The others are left out
// then, because those libraries' own variables would take most of every collection.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/memyard/memyard/cmd/bench/measure"
)

const suiteName = "footprint"

var (
	dir    = flag.String("dir", "", "the `directory` with OpenAPI files in JSON; by default the five in k8s.io/client-go")
	rounds = flag.Int("rounds", measure.Rounds, "fresh processes for each value")
)

func main() {
	children := map[string]func([]string) measure.Values{}
	var known []string
	for _, s := range subjects {
		children[s.name], known = func(args []string) measure.Values { return s.measure(args[0]) }, append(known, s.name)
	}
	if len(os.Args) > 1 && os.Args[1] == measure.ChildFlag {
		measure.ServeChild([]measure.Suite{{Name: suiteName, Children: children}}, os.Args[2:])
		return
	}
	flag.Parse()
	log.SetFlags(0)
	names := flag.Args()
	if len(names) == 0 {
		names = known
	}
	if *rounds < 1 || slices.ContainsFunc(names, func(name string) bool { return children[name] == nil }) {
		log.Fatalf("footprint: -rounds must be positive, and the values in this build are %v", known)
	}
	if *dir == "" {
		*dir = filepath.Join(measure.ModuleDir("k8s.io/client-go@v0.37.4"), "openapi", "openapitest", "testdata")
	}
	r := &measure.Report{Suite: suiteName, Rounds: *rounds, Sides: regexp.MustCompile("")}
	if err := measure.Attempt(func() { tabulate(r, names) }); err != nil {
		log.Fatal("footprint: ", err)
	}
	fmt.Print(r.Markdown())
}

func tabulate(r *measure.Report, names []string) {
	series := r.Interleave(names, func(name string) measure.Values { return r.Child(name, *dir) })
	var rows [][]string
	for _, s := range subjects {
		if !slices.Contains(names, s.name) {
			continue
		}
		best := func(value string) float64 { return series.Column(value, value).Of(s.name).Best }
		pair := func(value string) string {
			return measure.Number(best(plainSide+value)) + "; " + measure.Number(best(frozenSide+value))
		}
		peakRatio := series.Column(peak, peak).Of(s.name).Median
		rows = append(rows, []string{s.name, pair(liveHeap), measure.Number(peakRatio), measure.Number(best(copying)), pair(collection), pair(lookup)})
	}
	r.Table([]string{"Plain Go; frozen", "Live heap, MiB", "Peak RSS in `Copy`, times", "`Copy`, ms", "A collection, ms", "A lookup, ns"}, rows)
	r.Note("A collection takes %s ms with no value at all.", measure.Number(series.Column(collection, noSide+collection).Figures[0].Best))
}
