package sampler

import (
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/owner/registry"
)

func TestGrowthKeepsFewRecordsForTheRightTotal(t *testing.T) {
	const slabs, from, slabSize = 1 << 17, 1 << 10, 8
	var g Growth
	w := New(memyard.Debug{ProfileRate: 64})
	w.Attach(new(registry.Owner))
	memory := make([]byte, slabs*slabSize)
	for i := from; i < slabs; i++ {
		g.Add(w, memory[i*slabSize:][:slabSize], int64(i*slabSize))
	}
	records, weight := 0, 0.0
	for r := w.records.floor(^uintptr(0)); r != nil; r = w.records.floor(r.addr - 1) {
		records, weight = records+1, weight+r.weight
	}
	if want := float64(slabs - from); records > 400 || weight > want || weight < 0.98*want {
		t.Errorf("%d records stand for %v slabs of %v", records, weight, want)
	}
}
