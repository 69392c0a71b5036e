// Package bytechainbench measures package bytechain.
package bytechainbench

import (
	"github.com/memyard/memyard/cmd/bench/measure"
	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/cmd/internal/workload/relay"
)

// Suite returns the benchmarks of package bytechain.
func Suite() measure.Suite {
	w := relay.Workload()
	return measure.Suite{
		Name: "bytechain",
		Cases: []measure.Case{
			{Name: "read", Run: read},
			{Name: "fill", Run: fill},
			{Name: "relay", Run: relayPackets},
		},
		Children: map[string]func([]string) measure.Values{
			w.Name: measure.WorkloadChild(w, workload.Config{Full: true}),
		},
	}
}

func relayPackets(r *measure.Report) {
	r.Note("50 streams go to 20 viewers each over loopback, with the clients in the same process. " +
		"Allocations are those of the whole process while nobody joins or leaves, so they include the goroutines that start each round. " +
		"Then every viewer is replaced twice. One viewer never reads, and each stream may hold 1 MiB. " +
		"In memyard each stream has a pool with that budget. In the other sides all streams share their memory and count by hand.")
	r.OnBothToolchains("go", "sync.Pool")
	series := r.Workload(relay.Workload())
	for _, value := range []struct{ name, unit string }{
		{measure.Millis, "ms"}, {measure.CPUMillis, "ms"}, {measure.GCCycles, "count"}, {measure.PeakRSSMiB, "MiB"},
		{relay.Allocations, "in 1000"}, {relay.RSSChange, "MiB"}, {relay.MostHeld, "KiB"},
	} {
		r.Show(value.name, value.unit, series.Figures(value.name))
	}
	ours := func(value string) measure.Figure { return series.Figures(value).Of("memyard") }
	for _, value := range []string{measure.CPUMillis, measure.PeakRSSMiB} {
		for _, side := range []string{"memyard", relay.SharedHeap} {
			r.Within(side+", "+value, series.Figures(value).Of(side), series.Figures(value).Of("sync.Pool"), 1)
		}
	}
	r.AtMost("Go allocations in 1000 packets for one viewer, worst round", ours(relay.Allocations).Worst, 5)
	r.AtMost("RSS growth as viewers come and go, over peak RSS, worst round", ours(relay.RSSChange).Worst/ours(measure.PeakRSSMiB).Best, 0.1)
	r.AtMost("KiB held by the stalled viewer's stream, worst round", ours(relay.MostHeld).Worst, relay.StreamBudget>>10)
}
