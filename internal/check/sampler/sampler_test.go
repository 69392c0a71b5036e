package sampler

import (
	"math"
	"slices"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/owner/registry"
)

// A sample of about the rate's size stands for between one block and two.
func TestBlockCountsAgreeWithBytes(t *testing.T) {
	const size, samples = 64, 10_000
	w := New(memyard.Debug{ProfileRate: size})
	w.Attach(&registry.Owner{})
	memory := make([]byte, size*samples)
	for i := range samples {
		w.Note(memory[i*size:][:size])
	}
	held, allocated := w.Holdings()[0], registry.Allocated() // at every site of the process
	ours := slices.IndexFunc(allocated, func(h registry.Allocation) bool { return h.Site == held.Site })
	for _, h := range []registry.Holding{held, allocated[ours].Holding} {
		if math.Abs(float64(h.Blocks*size)/float64(h.Bytes)-1) > 0.03 {
			t.Errorf("%d bytes in %d blocks of %d", h.Bytes, h.Blocks, size)
		}
	}
}
