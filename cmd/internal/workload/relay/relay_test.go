package relay

import (
	"maps"
	"testing"

	"github.com/memyard/memyard/cmd/internal/workload"
)

func TestVariantsAgreeAndDropTheStalledViewer(t *testing.T) {
	w := audience{streams: 3, viewersPerStream: 4}.workload()
	const roundBytes = frameSize + (packetsPerRound-1)*packetSize + packetsPerRound*headerSize
	var first map[string]int64
	for _, v := range w.Variants {
		o, err := w.Measure(v, workload.Config{}, nil)
		if err != nil {
			t.Fatal(err)
		}
		if first == nil {
			first = o.Result
		}
		if !maps.Equal(o.Result, first) || o.Result["viewers dropped"] != 1 || o.Result["bytes received"] != 11*6*roundBytes {
			t.Errorf("%s gave %v, and the first variant %v", v.Name, o.Result, first)
		}
		for _, f := range o.Figures {
			if f.Name == MostHeld && (f.Value > StreamBudget>>10 || f.Value < StreamBudget>>11) {
				t.Errorf("%s held %v KiB", v.Name, f.Value)
			}
		}
	}
}
