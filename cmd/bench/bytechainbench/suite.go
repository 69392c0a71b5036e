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
	const plainGo, pooled, ownPools, oneHeap = "plain Go", "sync.Pool", "bytechain.Chain on bytepool", "bytechain.Chain on malloc"
	r.Note("50 streams go to 20 viewers each over loopback, with the clients in the same process. Then every viewer is replaced twice. " +
		"One viewer never reads, and each stream may hold 1 MiB. On `bytepool` each stream has a pool with that budget. " +
		"In the other sides all streams share their memory and count by hand. Allocations are those of the whole process while nobody joins or leaves.")
	r.OnBothToolchains("go", pooled)
	s := r.Workload(relay.Workload()).Named("go", plainGo).Named("memyard", ownPools).Named(relay.SharedHeap, oneHeap)
	r.Show([]measure.Column{
		s.Time(), s.Column("CPU time (ms)", measure.CPUMillis), s.Collections(), s.PeakRSS(), s.Column("Go allocations in 1,000 deliveries", relay.Allocations),
	}, measure.Over(ownPools, plainGo), measure.Over(ownPools, pooled), measure.Over(oneHeap, pooled))
}
