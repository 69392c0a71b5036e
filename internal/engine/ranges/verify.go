package ranges

// Verify checks every structure of the free list against the others, and returns the
// sum of the holes. It passes each rule to check, with whether it holds. It is for
// tests and the invariants tag, and takes time linear in the number of holes.
//
//go:norace
func (b *FreeList) Verify(check func(holds bool, rule string)) (free int64) {
	if b.holes == nil {
		return 0
	}
	b.updateIndexes()
	toList := 0
	for _, a := range b.areas {
		indexed := 0
		for id := a.tail; id != 0; id = b.holes[id].prev {
			h := b.holes[id]
			prev := b.holes[h.prev]
			check(prev.end < h.start && (h.prev == 0 || prev.next == id), "holes are in order and do not touch")
			if id != a.tail {
				check(h.start < h.end && (a.root == 0 || b.firstEndingAfter(h.end-1) == id), "the trie finds each hole")
				indexed++
			}
			isListed := h.start < h.end && id != b.current
			check(isListed == (h.listPrev != 0), "each hole but the current one is in a size list")
			if isListed {
				toList++
			}
			free += h.end - h.start
		}
		check(a.root == 0 || a.unindexed == 0, "a trie holds all the holes of its area")
		check(a.unindexed <= mostUnindexed, "an area with many holes has a trie")
		check(b.verifyBranch(a.root, a.shift, check)+int(a.unindexed) == indexed, "the trie holds only the holes of its area")
	}
	check(b.verifySizeLists(check) == toList, "the size lists hold only holes")
	return free
}

// verifyBranch returns the number of holes under a branch.
//
//go:norace
func (b *FreeList) verifyBranch(id int32, shift uint8, check func(bool, string)) (holes int) {
	if id == 0 {
		return 0
	}
	br := &b.branches[id]
	check(br.used != 0, "no branch is empty")
	for slot, first := range &br.slots {
		check((first != 0) == (br.used>>slot&1 == 1) && br.counts[slot] <= mostInSlot, "a branch knows its slots")
		if first < 0 {
			holes += b.verifyBranch(-first, shift-branchBits, check)
		}
		for range br.counts[slot] {
			_, key := b.locate(b.holes[first].end - 1)
			check(key>>shift%64 == uint64(slot), "a hole is in the slot of its key")
			holes, first = holes+1, b.holes[first].next
		}
	}
	return holes
}

// verifySizeLists returns the number of listed holes.
//
//go:norace
func (b *FreeList) verifySizeLists(check func(bool, string)) (holes int) {
	for i := range b.rows {
		r := &b.rows[i]
		check((r.used != 0) == (b.usedRows>>i&1 == 1), "the bitmap of rows is right")
		for j, head := range &r.heads {
			check((head != 0) == (r.used>>j&1 == 1), "the bitmap of a row is right")
			holes += b.verifyList(head, uint(i*64+j), b.listedBound, check)
		}
	}
	return holes
}

// verifyList returns the number of holes in a list and in the heaps under it.
//
//go:norace
func (b *FreeList) verifyList(head int32, class uint, bound int64, check func(bool, string)) (holes int) {
	for id := head; id != 0; id = b.holes[id].listNext {
		size, next := b.sizeOf(id), b.holes[id].listNext
		check(classOf(size) == class, "a hole is in the list of its size")
		check(size <= bound, "no hole is larger than its parent or than listedBound")
		check(next == 0 || b.holes[next].listPrev == id, "a size list is linked both ways")
		if holes++; int(id) < len(b.firstChild) {
			holes += b.verifyList(b.firstChild[id], class, size, check)
		}
	}
	return holes
}
