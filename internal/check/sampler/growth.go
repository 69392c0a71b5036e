package sampler

import (
	"github.com/memyard/memyard/internal/owner/registry"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A Growth samples the many small slabs of an owner that may hold gigabytes. Each
// record is work for the collector, so once the owner is large they are spaced by
// a share of its size, and their number grows only with the logarithm of that.
type Growth struct {
	unsampled int64 // bytes since the last spaced record
}

// growthShare is that share, one in so many. A profile lags by as much.
const growthShare = 64

// Add may record a new slab of an owner that held the given bytes before.
func (g *Growth) Add(w *Sampler, slab []byte, held int64) {
	s, gap := w.Settings(), held/growthShare
	if s.TracksAll() || s.ProfileRate <= 0 || gap <= int64(s.ProfileRate) {
		w.NoteChunk(slab)
		return
	}
	if g.unsampled += int64(len(slab)); g.unsampled >= gap {
		weight := float64(g.unsampled) / float64(len(slab))
		w.add(record{addr: xunsafe.Address(slab), size: len(slab), weight: weight, allocated: registry.Here()})
		g.unsampled = 0
	}
}
