package sampler

import (
	"github.com/memyard/memyard/internal/owner/registry"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A Growth samples the many small chunks of an owner that may hold gigabytes. Each
// record is work for the collector. So a large owner records one chunk each time it
// has grown by a fixed fraction, and the records grow with the logarithm of its size.
type Growth struct {
	unsampled int64 // bytes of growth since the last such record
}

// A large owner records one sample per 1/growthShare of growth, so a profile may
// undercount by that fraction.
const growthShare = 64

// Add may record a new chunk of an owner that held the given bytes before.
func (g *Growth) Add(w *Sampler, chunk []byte, held int64) {
	s, gap := w.Settings(), held/growthShare
	if s.TracksAll() || s.ProfileRate <= 0 || gap <= int64(s.ProfileRate) {
		w.NoteChunk(chunk)
		return
	}
	if g.unsampled += int64(len(chunk)); g.unsampled >= gap {
		weight := float64(g.unsampled) / float64(len(chunk))
		w.add(record{addr: xunsafe.Address(chunk), size: len(chunk), weight: weight, allocated: registry.Here()})
		g.unsampled = 0
	}
}
