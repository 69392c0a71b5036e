package ranges

// Extend frees [start, end) if that only lengthens the hole last freed into. If it
// returns false, call Free. It never leaves an area wholly free.
//
//go:norace
func (b *FreeList) Extend(start, end int64) bool {
	if s := &b.holes[b.freed]; s.end == start && end < b.holes[s.next].start {
		s.end = end
		return true
	}
	return false
}

// Unbump frees [start, end) if that only moves the start of the current hole back.
// If it returns false, call Free.
//
//go:norace
func (b *FreeList) Unbump(start, end int64) bool {
	if s := &b.holes[b.current]; s.start == end && b.holes[s.prev].end < start {
		s.start = start
		return true
	}
	return false
}

// updateIndexes updates the trie and the size lists for what Extend and extendOverNext have
// done. It must be called before either is searched, and before a hole enters a trie.
//
//go:norace
func (b *FreeList) updateIndexes() {
	if b.holes[b.freed].end != b.filedEnd {
		b.refile()
	}
}

//go:norace
func (b *FreeList) refile() {
	b.reindex(b.freed, b.filedEnd)
	b.relist(b.freed)
	b.filedEnd = b.holes[b.freed].end
}

// Free frees [start, end) and returns the size of the free range that this is
// then part of. If any of it is free already, it changes nothing and returns 0.
//
//go:norace
func (b *FreeList) Free(start, end int64) (merged int64) {
	if b.Unbump(start, end) {
		return b.sizeOf(b.current)
	}
	if trailing := &b.holes[b.freed]; trailing.end == start {
		if b.extendOverNext(trailing, end) {
			return trailing.end - trailing.start
		}
	} else if b.cutBeforeCurrent(start, end) {
		return end - start
	}
	b.updateIndexes()
	var after int32
	switch {
	case start == b.filedEnd:
		after = b.holes[b.freed].next
	case b.isJustBeforeCurrent(start):
		after = b.current
	default:
		after = b.firstEndingAfter(start)
	}
	next := &b.holes[after]
	if next.start < end {
		return 0
	}
	before := next.prev
	prev := &b.holes[before]

	switch {
	case next.start == end:
		if prev.end == start {
			start = prev.start
			wasCurrent := before == b.current
			b.remove(before)
			if wasCurrent {
				b.makeCurrent(after)
			}
			b.freed, b.filedEnd = after, next.end
		}
		next.start = start
		b.relist(after)
		return next.end - start
	case prev.end == start:
		prev.end = end
		b.freed, b.filedEnd = before, start
		b.refile()
		return end - prev.start
	default:
		b.insertBefore(after, start, end)
		return end - start
	}
}

// extendOverNext is Extend for a range that reaches the next hole, as a packet's body
// reaches the next packet's freed header. That hole leaves the trie, so the hole last
// freed into still passes none that is there.
//
//go:norace
func (b *FreeList) extendOverNext(trailing *hole, end int64) bool {
	id := trailing.next
	next := &b.holes[id]
	if next.start != end || next.next == 0 || id == b.current {
		return false
	}
	b.unlist(id)
	if r, _ := b.locate(end); r.root == 0 {
		r.unindexed--
	} else {
		b.unindex(id, next.end)
	}
	b.holes[next.next].prev = b.freed
	trailing.end, trailing.next = next.end, next.next
	next.next, b.unusedHole = b.unusedHole, id
	return true
}

// cutBeforeCurrent frees a range that lies just before the current hole and touches no
// hole, as the header of the newest packet does. It leaves the indexes alone, so it is only for
// an area that has no trie and will not get one now.
//
//go:norace
func (b *FreeList) cutBeforeCurrent(start, end int64) bool {
	holes, id := b.holes, b.unusedHole
	current := &holes[b.current]
	prev := &holes[current.prev]
	if end >= current.start || start <= prev.end || (start^current.start)>>(b.areaShift%64) != 0 || id == 0 {
		return false
	}
	r, _ := b.locate(start)
	if r.root != 0 || r.unindexed == mostUnindexed {
		return false
	}
	r.deferIndexing()
	s := &holes[id]
	b.unusedHole = s.next
	s.start, s.end, s.prev, s.next = start, end, current.prev, b.current
	prev.next, current.prev = id, id
	b.list(id)
	return true
}

// isJustBeforeCurrent reports whether firstEndingAfter would give the current hole.
//
//go:norace
func (b *FreeList) isJustBeforeCurrent(position int64) bool {
	s := &b.holes[b.current]
	from := b.holes[s.prev].end
	// One comparison tests both bounds, since neither could be predicted alone.
	return uint64(position-from) < uint64(s.end-from) && (position^s.start)>>(b.areaShift%64) == 0
}

// IsTaken reports whether none of [start, end) is free.
//
//go:norace
func (b *FreeList) IsTaken(start, end int64) bool {
	b.updateIndexes()
	return b.holes[b.firstEndingAfter(start)].start >= end
}
