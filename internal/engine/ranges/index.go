package ranges

import "math/bits"

// The index of an area is a trie, 64 ways wide, keyed by the last position of each
// hole. A slot points at the first hole that ends within it, and the others follow
// that one in the list by position. A slot with more than mostInSlot holes becomes
// a branch, and an empty branch is removed. The root is only as high as the keys
// so far need. So a lookup takes at most 11 steps down and mostInSlot along the
// list, and the trie grows with the number of holes, not with the size of the area.
const (
	branchBits = 6
	mostInSlot = 8

	// lowestRootShift lets one branch serve a small area.
	lowestRootShift = 2 * branchBits
)

type branch struct {
	used   uint64    // a bit for each slot that is not 0
	slots  [64]int32 // a hole, or the negated index of a branch
	counts [64]uint8 // of the holes in a slot
	parent int32     // also chains unused branches
}

// locate splits a position into its area and its key there.
//
//go:norace
func (b *FreeList) locate(position int64) (*area, uint64) {
	shift := b.areaShift % 64
	return &b.areas[position>>shift], uint64(position) & (1<<shift - 1)
}

// descend returns the lowest branch on the way to key, which the root covers.
//
//go:norace
func (b *FreeList) descend(r *area, key uint64) (id int32, shift uint8) {
	for id, shift = r.root, r.shift; ; shift -= branchBits {
		below := b.branches[id].slots[key>>(shift%64)%64]
		if below >= 0 {
			return id, shift
		}
		id = -below
	}
}

// firstEndingAfter returns the hole that holds position, or else the next one.
//
//go:norace
func (b *FreeList) firstEndingAfter(position int64) int32 {
	r, key := b.locate(position)
	if r.root == 0 {
		if id, found := b.walkBack(r, position); found {
			return id
		}
		b.buildTrie(r)
	}
	if key>>(r.shift%64) >= 64 {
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
	for b.holes[id].end <= position {
		id = b.holes[id].next
	}
	return id
}

// index enters a hole that is already in the list by position.
//
//go:norace
func (b *FreeList) index(id int32) {
	s := &b.holes[id]
	r, key := b.locate(s.end - 1)
	if r.root == 0 {
		if !r.deferIndexing() {
			b.buildTrie(r)
		}
		return
	}
	if key>>(r.shift%64) >= 64 {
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
func (b *FreeList) raiseRoot(r *area, key uint64) {
	for key>>r.shift >= 64 {
		root := b.newBranch(0)
		b.branches[root].used, b.branches[root].slots[0] = 1, -r.root
		b.branches[r.root].parent = root
		r.root, r.shift = root, r.shift+branchBits
	}
}

//go:norace
func (b *FreeList) burst(parent int32, slot uint64) {
	child := b.newBranch(parent)
	br := &b.branches[parent]
	id, count := br.slots[slot], br.counts[slot]
	br.slots[slot], br.counts[slot] = -child, 0
	for range count {
		b.index(id)
		id = b.holes[id].next
	}
}

// reindex updates the key of a hole whose end has moved up from oldEnd, past no
// other hole.
//
//go:norace
func (b *FreeList) reindex(id int32, oldEnd int64) {
	b.unindex(id, oldEnd)
	b.index(id)
}

// unindex undoes index, for a hole that had the given end then.
//
//go:norace
func (b *FreeList) unindex(id int32, end int64) {
	r, key := b.locate(end - 1)
	if r.root == 0 {
		r.unindexed--
		return
	}
	lowest, shift := b.descend(r, key)
	br, slot := &b.branches[lowest], key>>(shift%64)%64
	first, next := br.slots[slot], b.holes[id].next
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
func (b *FreeList) prune(r *area, id int32, key uint64, shift uint8) {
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
func (b *FreeList) newBranch(parent int32) int32 {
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
