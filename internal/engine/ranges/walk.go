package ranges

// A stream that cuts a header off each buffer makes a hole and merges one for every
// buffer, and almost never looks a position up. Keeping a trie would be half its
// cost. So an area starts without one, and a lookup walks the list from the tail.
// Each hole that is not indexed saves up a few steps for such walks. The trie is
// built when a walk has used them up, so walking never costs more than indexing
// would have. It then stays until the area has no hole but its tail.
const (
	stepsForEachHole = 4

	// mostUnindexed bounds the work of one walk, and of building a trie.
	mostUnindexed = 2048
)

// deferIndexing counts a hole that is not indexed, and reports whether the area may still
// do without a trie.
//
//go:norace
func (r *area) deferIndexing() bool {
	r.unindexed++
	r.savedSteps = min(r.savedSteps+stepsForEachHole, stepsForEachHole*mostUnindexed)
	return r.unindexed <= mostUnindexed
}

// walkBack is firstEndingAfter for an area without a trie. Beyond the saved steps it
// may take as many as a lookup takes within one slot of a trie.
//
//go:norace
func (b *FreeList) walkBack(r *area, position int64) (id int32, found bool) {
	id = r.tail
	for steps := r.savedSteps + mostInSlot; steps >= 0; steps-- {
		prev := b.holes[id].prev
		if b.holes[prev].end <= position {
			r.savedSteps = min(r.savedSteps, steps)
			return id, true
		}
		id = prev
	}
	return 0, false
}

// buildTrie indexes every hole of an area that has at least one besides its tail.
//
//go:norace
func (b *FreeList) buildTrie(r *area) {
	last := b.holes[r.tail].prev
	_, highestKey := b.locate(b.holes[last].end - 1)
	r.root, r.shift, r.unindexed, r.savedSteps = b.newBranch(0), lowestRootShift, 0, 0
	for highestKey>>r.shift >= 64 {
		r.shift += branchBits
	}
	// A slot counts on the holes after its first being indexed, so this goes backwards.
	for id := last; id != 0; id = b.holes[id].prev {
		b.index(id)
	}
}
