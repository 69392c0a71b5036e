package ranges

import "math/bits"

// The index of a region is a trie, 64 ways wide, on the last position of each
// span. A slot points at the first span that ends within it, and the others
// follow that one in the list by position. A slot with too many bursts into a
// branch, and a branch goes once it is empty. The root is only as high as the
// keys so far need. So a lookup takes at most 11 steps down and mostInSlot
// along, and the trie grows with the spans, whatever the size of the region.
const (
	branchBits = 6
	mostInSlot = 8

	// lowestRootShift lets one branch serve a small region.
	lowestRootShift = 2 * branchBits
)

type branch struct {
	used   uint64    // a bit for each slot that is not 0
	slots  [64]int32 // a span, or the negated index of a branch
	counts [64]uint8 // of the spans in a slot
	parent int32     // also chains unused branches
}

// locate splits a position into its region and its key there.
//
//go:norace
func (b *Books) locate(position int64) (*region, uint64) {
	shift := b.regionShift % 64
	return &b.regions[position>>shift], uint64(position) & (1<<shift - 1)
}

// descend returns the lowest branch on the way to key, which the root covers.
//
//go:norace
func (b *Books) descend(r *region, key uint64) (id int32, shift uint8) {
	for id, shift = r.root, r.shift; ; shift -= branchBits {
		below := b.branches[id].slots[key>>(shift%64)%64]
		if below >= 0 {
			return id, shift
		}
		id = -below
	}
}

// firstEndingAfter returns the span that holds position, or else the next one.
//
//go:norace
func (b *Books) firstEndingAfter(position int64) int32 {
	r, key := b.locate(position)
	if r.root == 0 || key>>(r.shift%64) >= 64 {
		return r.tail
	}
	lowest, shift := b.descend(r, key)
	br := &b.branches[lowest]
	var id int32
	if ahead := br.used & (^uint64(0) << (key >> (shift % 64) % 64)); ahead != 0 {
		for id = br.slots[bits.TrailingZeros64(ahead)%64]; id < 0; id = br.slots[bits.TrailingZeros64(br.used)%64] {
			br = &b.branches[-id]
		}
	} else {
		for id = -lowest; id < 0; id = br.slots[bits.Len64(br.used)-1] {
			br = &b.branches[-id]
		}
	}
	for b.spans[id].end <= position {
		id = b.spans[id].next
	}
	return id
}

// index enters a span that is already in the list by position.
//
//go:norace
func (b *Books) index(id int32) {
	s := &b.spans[id]
	r, key := b.locate(s.end - 1)
	if r.root == 0 || key>>(r.shift%64) >= 64 {
		b.raiseRoot(r, key)
	}
	lowest, shift := b.descend(r, key)
	br, slot := &b.branches[lowest], key>>(shift%64)%64
	first := br.slots[slot]
	if bitIf(first == 0)|bitIf(first == s.next) != 0 {
		first = id
	}
	br.slots[slot] = first
	br.used |= 1 << slot
	br.counts[slot]++
	if br.counts[slot] > mostInSlot {
		b.burst(lowest, slot)
	}
}

//go:norace
func (b *Books) raiseRoot(r *region, key uint64) {
	if r.root == 0 {
		r.root, r.shift = b.newBranch(0), lowestRootShift
		for key>>r.shift >= 64 {
			r.shift += branchBits
		}
	}
	for key>>r.shift >= 64 {
		root := b.newBranch(0)
		b.branches[root].used, b.branches[root].slots[0] = 1, -r.root
		b.branches[r.root].parent = root
		r.root, r.shift = root, r.shift+branchBits
	}
}

//go:norace
func (b *Books) burst(parent int32, slot uint64) {
	child := b.newBranch(parent)
	br := &b.branches[parent]
	id, count := br.slots[slot], br.counts[slot]
	br.slots[slot], br.counts[slot] = -child, 0
	for range count {
		b.index(id)
		id = b.spans[id].next
	}
}

// reindex follows a span whose end has moved up from oldEnd, past no other span.
//
//go:norace
func (b *Books) reindex(id int32, oldEnd int64) {
	b.unindex(id, oldEnd)
	b.index(id)
}

// unindex undoes index, for a span that had the given end then.
//
//go:norace
func (b *Books) unindex(id int32, end int64) {
	r, key := b.locate(end - 1)
	lowest, shift := b.descend(r, key)
	br, slot := &b.branches[lowest], key>>(shift%64)%64
	first, next := br.slots[slot], b.spans[id].next
	if first == id {
		first = next
	}
	br.counts[slot]--
	emptied := bitIf(br.counts[slot] == 0)
	br.slots[slot] = first & (int32(emptied) - 1)
	br.used &^= emptied << slot
	if br.used == 0 {
		b.prune(r, lowest, key, shift)
	}
}

// prune removes an empty branch, and those above it that this leaves empty.
//
//go:norace
func (b *Books) prune(r *region, id int32, key uint64, shift uint8) {
	for b.branches[id].used == 0 {
		parent := b.branches[id].parent
		b.branches[id].parent, b.unusedBranch = b.unusedBranch, id
		if parent == 0 {
			r.root = 0
			return
		}
		id, shift = parent, shift+branchBits
		slot := key >> shift % 64
		b.branches[id].slots[slot] = 0
		b.branches[id].used &^= 1 << slot
	}
}

//go:norace
func (b *Books) newBranch(parent int32) int32 {
	id := b.unusedBranch
	if id != 0 {
		b.unusedBranch = b.branches[id].parent
	} else {
		id = nextIndex(max(len(b.branches), 1))
		b.branches = Lengthen(b.branches, int(id)+1)
	}
	b.branches[id].parent = parent
	return id
}
