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

`
	if out.String() != want {
		t.Errorf("got\n%swant\n%s", &out, want)
	}
}
