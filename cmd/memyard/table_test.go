package main

import (
	"strings"
	"testing"

	"github.com/memyard/memyard/cmd/internal/workload"
)

func TestTable(t *testing.T) {
	outcome := func(variant, packages string, seconds, micros, growth float64) workload.Outcome {
		return workload.Outcome{
			Variant: variant, Packages: packages, Seconds: seconds, GCCPUSeconds: seconds / 2,
			Result: map[string]int64{"files": 1}, Notes: []string{"skipped one"},
			Figures: []workload.Figure{{Name: "latency", Value: micros, Unit: "µs"}, {Name: "growth", Value: growth, Unit: "MiB", IsChange: true}},
		}
	}
	var out strings.Builder
	outcomes := []workload.Outcome{outcome("go", "", 4, 1_968_313, 4), outcome("memyard", "offmap, malloc", 0.00025, 0.5, 2)}
	if err := printTable(&out, workload.Workload{Name: "job", Summary: "work"}, outcomes); err != nil {
		t.Fatal(err)
	}
	const want = `job: work
                  go         memyard
  uses            plain Go   offmap, malloc
  time            4 s        250 µs (0.000063x)
  collections     0          0
  collector CPU   2 s        125 µs (0.000063x)
  latency         1.97 s     500 ns (0.00000025x)
  growth          4 MiB      2 MiB
  results agree: files 1
  skipped one

Against plain Go, memyard took 99% less time in all.
`
	if out.String() != want {
		t.Errorf("got\n%swant\n%s", &out, want)
	}
}

func TestConclusions(t *testing.T) {
	outcome := func(variant string, seconds float64, peak, final int64) workload.Outcome {
		return workload.Outcome{Variant: variant, Seconds: seconds, PeakRSSBytes: peak, FinalRSSBytes: final}
	}
	plain := outcome("go", 10, 100, 100)
	for want, others := range map[string][]workload.Outcome{
		"Against plain Go, memyard made no clear difference.":                                                {outcome("memyard", 10.4, 97, 100)},
		"Against plain Go, memyard gained nothing, and took 12% more peak RSS.":                              {outcome("memyard", 10, 112, 100)},
		"Against plain Go, memyard took 50% less final RSS and 16% less time in all, but 12% more peak RSS.": {outcome("memyard", 8.4, 112, 50)},
		"Against careful Go, memyard gained nothing, and took 150% more time in all. Against plain Go, memyard took 50% less time in all.": {
			outcome("go-careful", 2, 100, 100), outcome("memyard", 5, 100, 100),
		},
	} {
		if got := strings.Join(conclusions(append([]workload.Outcome{plain}, others...)), " "); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
