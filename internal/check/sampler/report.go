package sampler

import (
	"fmt"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/owner/registry"
	"github.com/memyard/memyard/internal/sys/invariant"
)

// Report passes a finding to the allocator's own reporter, or to the process's.
//
//go:norace
func (w *Sampler) Report(err error) { registry.ReportTo(w.own.Report, err) }

//go:norace
func (w *Sampler) allRecords() []record {
	w.lock()
	defer w.unlock()
	return w.records.root.appendTo(nil)
}

// Holdings returns what is live, by site.
func (w *Sampler) Holdings() (holdings []registry.Holding) {
	index := map[*registry.Site]int{}
	var blocks []float64 // of each holding, rounded only once summed
	for _, r := range w.allRecords() {
		if r.freed != nil || r.weight == 0 && !r.isLoan {
			continue
		}
		i, ok := index[r.allocated]
		if !ok {
			i, index[r.allocated] = len(holdings), len(holdings)
			holdings, blocks = append(holdings, registry.Holding{Site: r.allocated}), append(blocks, 0)
		}
		if r.isLoan {
			holdings[i].Loans++
		}
		blocks[i] += r.weight
		holdings[i].Blocks = int64(blocks[i] + 0.5)
		holdings[i].Bytes += int64(r.weight * float64(r.size))
	}
	return holdings
}

// ReportLeaks tells the allocator's own reporter, if it has one, what is live.
//
//go:norace
func (w *Sampler) ReportLeaks() {
	if w.own.Report == nil || !w.Settings().TracksAll() {
		return
	}
	if holdings := w.Holdings(); len(holdings) > 0 {
		w.Report(fmt.Errorf("%w: %s", memyard.ErrLeak, registry.Describe(w.owner.Label(), holdings)))
	}
}

// Verify reports each red zone and each freed piece that has been written to.
//
//go:norace
func (w *Sampler) Verify() {
	var found []damage
	w.lock()
	if invariant.Enabled {
		w.records.root.check(0, ^uintptr(0))
	}
	for _, r := range w.records.root.appendTo(nil) {
		if r.checked == nil {
			continue
		}
		if d := r.findLateWrite(); d.block != nil {
			found = append(found, d)
		}
		if r.addr == r.checked.addr && r.checked.live > 0 {
			if d := r.checked.findOverflow(); d.block != nil {
				found = append(found, d)
			}
		}
	}
	w.unlock()
	for _, d := range found {
		w.reportDamage(d)
	}
}

// Close makes the last checks and forgets every block. The allocator calls it
// while its memory is still mapped. It may be repeated.
//
//go:norace
func (w *Sampler) Close() {
	if !w.HasRecords() {
		return
	}
	w.Verify()
	w.ReportLeaks()
	site := registry.Here()
	w.lock()
	defer w.unlock()
	for _, r := range w.records.root.appendTo(nil) {
		if b := r.checked; b != nil && b.guarded != nil && r.addr == b.addr {
			b.guarded.Free(site)
		}
	}
	w.records, w.quarantine, w.liveOffset, w.checked.Live = tree{}, quarantine{}, 0, 0
}

// Drain frees the blocks in quarantine, when memory is short or the Source
// outlives the Sampler.
func (w *Sampler) Drain(from Source) { w.drainQuarantine(from, 0) }
