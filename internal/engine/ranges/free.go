package ranges

// Extend is the fast path of Free, which must follow if it fails. It never
// leaves a region wholly free.
//
//go:norace
func (b *Books) Extend(start, end int64) bool {
	if s := &b.spans[b.freed]; s.end == start && end < b.spans[s.next].start {
		s.end = end
		return true
	}
	return false
}

// Unbump is a fast path of Free for what was taken last. Free must follow if it
// fails.
//
//go:norace
func (b *Books) Unbump(start, end int64) bool {
	if s := &b.spans[b.current]; s.start == end && b.spans[s.prev].end < start {
		s.start = start
		return true
	}
	return false
}

// settle catches up with Extend. All else relies on it having been called.
//
//go:norace
func (b *Books) settle() {
	if b.spans[b.freed].end != b.filedEnd {
		b.refile()
	}
}

//go:norace
func (b *Books) refile() {
	b.reindex(b.freed, b.filedEnd)
	b.relist(b.freed)
	b.filedEnd = b.spans[b.freed].end
}

// Free frees [start, end) and returns the size of the free range that this is
// then part of. If any of it is free already, it changes nothing and returns 0.
//
//go:norace
func (b *Books) Free(start, end int64) (merged int64) {
	if b.Unbump(start, end) {
		return b.sizeOf(b.current)
	}
	b.settle()
	var after int32
	switch {
	case start == b.filedEnd:
		after = b.spans[b.freed].next
	case b.isJustBeforeCurrent(start):
		after = b.current
	default:
		after = b.firstEndingAfter(start)
	}
	next := &b.spans[after]
	if next.start < end {
		return 0
	}
	before := next.prev
	prev := &b.spans[before]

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

// isJustBeforeCurrent reports whether firstEndingAfter would give the current span.
//
//go:norace
func (b *Books) isJustBeforeCurrent(position int64) bool {
	s := &b.spans[b.current]
	from := b.spans[s.prev].end
	// One comparison for both bounds, since either alone could go any way.
	return uint64(position-from) < uint64(s.end-from) && (position^s.start)>>(b.regionShift%64) == 0
}

// IsTaken reports whether none of [start, end) is free.
//
//go:norace
func (b *Books) IsTaken(start, end int64) bool {
	b.settle()
	return b.spans[b.firstEndingAfter(start)].start >= end
}
