package measure

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/memyard/memyard/cmd/internal/workload"
)

// Names of the values that every workload gives. Its own figures are added
// under their own names.
const (
	Millis      = "milliseconds"
	GCCycles    = "collections"
	PeakRSSMiB  = "peak RSS"
	FinalRSSMiB = "final RSS"
)

const resultPrefix = "result: "

// WorkloadChild returns the entry for Suite.Children that Workload needs, under
// the workload's name.
func WorkloadChild(w workload.Workload, c workload.Config) func(args []string) Values {
	return func(args []string) Values {
		v := w.Variants[slices.IndexFunc(w.Variants, func(v workload.Variant) bool { return v.Name == args[0] })]
		o, err := w.Measure(v, c, nil)
		Must(err)
		values := Values{
			Millis: o.Seconds * 1e3, GCCycles: float64(o.GCCycles),
			PeakRSSMiB: MiB(o.PeakRSSBytes), FinalRSSMiB: MiB(o.FinalRSSBytes),
		}
		for _, f := range o.Figures {
			values[f.Name] = f.Value
		}
		for name, value := range o.Result {
			values[resultPrefix+name] = float64(value)
		}
		return values
	}
}

// Workload runs every variant of w in interleaved child processes and checks
// that their results agree. A child gets args after the name of its variant.
func (r *Report) Workload(w workload.Workload, args ...string) Series {
	var variants []string
	for _, v := range w.Variants {
		variants = append(variants, v.Name)
	}
	var agreed Values
	return r.Interleave(variants, func(variant string) Values {
		values := r.Child(w.Name, append([]string{variant}, args...)...)
		result := maps.Clone(values)
		maps.DeleteFunc(result, func(name string, _ float64) bool { return !strings.HasPrefix(name, resultPrefix) })
		if agreed != nil && !maps.Equal(agreed, result) {
			panic(fmt.Errorf("%s on %s gave %v, not %v", w.Name, variant, result, agreed))
		}
		agreed = result
		return values
	})
}

// MiB converts from bytes.
func MiB(bytes int64) float64 { return float64(bytes) / (1 << 20) }
