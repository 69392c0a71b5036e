package ranges

// The holes of a size class differ in size by up to 3%, so a request that nothing
// in a higher class can serve must look for a fit among them. A long list may hold
// many that are just too small, and walking past those for each request would be
// quadratic. So each hole in a list is also the root of a pairing heap, of holes
// that are no larger. A search that meets a long list melds it into one heap,
// whose root is the largest hole of the class. That takes amortised logarithmic
// time, and a FreeList that never meets a long list has no heaps and pays nothing.
//
// The children of a hole are linked by listPrev and listNext, as a size list is.
// The first child's listPrev is its parent.

// longestWalk is how many holes a search looks at before it melds their list.
const longestWalk = 32

// searchClass looks for a fit in the class of size, when no higher class has a
// hole. A failure lowers listedBound, so that asking again costs nothing.
//
//go:norace
func (b *FreeList) searchClass(size int64) int32 {
	class := classOf(size)
	head := &b.rows[class/64].heads[class%64]
	var largest int64
	for id, walked := *head, 0; id != 0; id, walked = b.holes[id].listNext, walked+1 {
		if b.searchSteps++; walked == longestWalk {
			b.firstChild = Lengthen(b.firstChild, len(b.holes))
			id = b.meld(*head)
			*head, b.holes[id].listPrev = id, ^int32(class)
		}
		if largest = max(largest, b.sizeOf(id)); largest >= size {
			return id
		}
	}
	b.listedBound = size - 1
	if largest > 0 {
		b.listedBound = largest
	}
	return 0
}

// meld makes one heap of the list of heaps that starts at first, and returns its
// root. It links them in pairs, and then the pairs from last to first.
//
//go:norace
func (b *FreeList) meld(first int32) (root int32) {
	var pairs int32
	for first != 0 {
		pair, rest := first, b.holes[first].listNext
		if second := rest; second != 0 {
			rest = b.holes[second].listNext
			pair = b.link(first, second)
		}
		b.holes[pair].listNext, pairs, first = pairs, pair, rest
	}
	root, pairs = pairs, b.holes[pairs].listNext
	for pairs != 0 {
		rest := b.holes[pairs].listNext
		root, pairs = b.link(root, pairs), rest
	}
	b.holes[root].listNext = 0
	return root
}

// link makes the smaller of two holes the first child of the larger, which it returns.
//
//go:norace
func (b *FreeList) link(parent, child int32) int32 {
	if b.searchSteps++; b.sizeOf(child) > b.sizeOf(parent) {
		parent, child = child, parent
	}
	sibling := b.firstChild[parent]
	b.holes[child].listPrev, b.holes[child].listNext = parent, sibling
	b.holes[sibling].listPrev = child
	b.firstChild[parent] = child
	return parent
}

// leaveHeap is the part of unlist that deals with heaps. It melds the children of a
// hole into its next sibling. If the hole is a first child, it unlinks it too.
//
//go:norace
func (b *FreeList) leaveHeap(id int32) {
	h := &b.holes[id]
	if child := b.firstChild[id]; child != 0 {
		heir := b.meld(child)
		b.holes[heir].listPrev, b.holes[heir].listNext = id, h.listNext
		b.holes[h.listNext].listPrev = heir
		h.listNext, b.firstChild[id] = heir, 0
	}
	if parent := h.listPrev; uint(parent) < uint(len(b.firstChild)) && b.firstChild[parent] == id {
		b.firstChild[parent], b.holes[h.listNext].listPrev = h.listNext, parent
		h.listPrev = 0
	}
}
