package bump

import (
	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/owner/registry"
)

// A Policy says how an [Arena] or a [Shared] sizes, keeps and reuses its chunks.
type Policy struct {
	// Chunks double from FirstChunk > 0 up to MaxChunk, which is no smaller. A
	// larger request gets a chunk of exactly its size.
	FirstChunk, MaxChunk int

	// MaxRetained is the most bytes of chunks that Reset keeps.
	MaxRetained int

	// NeverReuse releases a chunk once its contents are freed. They stay unchanged
	// unless Scrub is set too, which poisons or clears them, and fences a raw chunk of Go memory.
	NeverReuse, Scrub bool

	// ClearLate lets values with pointers outlive Reset, until their chunk is next
	// used. It rules out Rewind.
	ClearLate bool

	// KeepSmall keeps a chunk that proves too small for a request. Otherwise it
	// gives way to a larger one, or ever larger requests between rewinds would
	// pile up chunks.
	KeepSmall bool

	// Gradual is for a caller whose MaxChunk is the size of all its data, however
	// that is split between the stores. Large chunks then grow by a fraction, where
	// doubling would leave up to half unused. If FirstChunk is below MaxChunk, the
	// raw store's first MaxChunk bytes come in parts, which Used counts as one chunk.
	// It rules out Rewind.
	Gradual bool
}

// DefaultPolicy is that of the zero Arena.
func DefaultPolicy() Policy {
	return Policy{FirstChunk: 1 << 10, MaxChunk: 1 << 20, MaxRetained: 4 << 20}
}

// WithChecks turns on NeverReuse and Scrub if debug, or else the process's
// settings, ask for every block to be checked. A policy that has NeverReuse already
// promises stale pointers their old contents, so it stays as it is.
func (p Policy) WithChecks(debug memyard.Debug) Policy {
	if !p.NeverReuse && registry.Settings(debug).WithDefaults().ChecksAll() {
		p.NeverReuse, p.Scrub = true, true
	}
	return p
}

const (
	// firstTypedChunk is small because every type in use has one.
	firstTypedChunk = 512

	// Under Gradual, a chunk above mostDoubled adds 1/growthShare to its store.
	mostDoubled = 64 << 10
	growthShare = 8
)

// nextSize returns the size of a new chunk for s that holds n bytes.
func (p *Policy) nextSize(s *store, n int) int {
	if n > p.MaxChunk {
		return n
	}
	size, least := p.FirstChunk, n
	if s.elements != nil {
		size = min(size, firstTypedChunk)
	}
	if s.current != nil {
		size = min(s.current.size, p.MaxChunk)
		least = max(n, size+1)
	}
	for size < least && size < p.MaxChunk {
		size += min(size, p.MaxChunk-size)
	}
	if p.Gradual && size > mostDoubled && (s.elements != nil || p.hasParts(s)) {
		size = min(size, max(mostDoubled, s.used()/growthShare))
		size = max(n, size-size%n) // more requests like this one leave no tail
	}
	return size
}

// hasParts reports whether the first MaxChunk bytes of s come in parts.
func (p *Policy) hasParts(s *store) bool {
	return p.Gradual && s.elements == nil && p.FirstChunk < p.MaxChunk
}
