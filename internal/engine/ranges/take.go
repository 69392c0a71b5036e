package ranges

const (
	// A trailing hole grows behind a first-in, first-out stream as its oldest
	// buffers are freed. The hole last freed into counts as one from this size on.
	leastTrailing = 32 << 10

	// Allocation leaves a tail for a trailing hole of reuseDistance positions, whose
	// memory is still in the cache. Bump fails at each multiple of that, so that TakeNext can check.
	reuseDistance = 256 << 10
)

// Bump takes from the start of the current hole. If it fails, call TakeNext.
//
//go:norace
func (b *FreeList) Bump(size int64) (start int64, ok bool) {
	if id := uint(b.current); id < uint(len(b.holes)) {
		s := &b.holes[id]
		if start = s.start; size < s.end-start && start^(start+size) < reuseDistance {
			s.start += size
			return start, true
		}
	}
	return 0, false
}

// TakeNext takes from the current hole for as long as that fits, and then moves to
// a trailing hole or else to one of the smallest holes that fit. Ranges that are taken in
// a row thus lie together, and merge at once if they are freed in the same order.
// It fails only if nothing fits.
//
//go:norace
func (b *FreeList) TakeNext(size int64) (start int64, ok bool) {
	id := b.nextFit(size)
	if id == 0 {
		return 0, false
	}
	if id != b.current {
		b.makeCurrent(id)
	}
	return b.takeFront(id, size), true
}

// FindNext returns what TakeNext would.
//
//go:norace
func (b *FreeList) FindNext(size int64) (start int64, ok bool) {
	if id := b.nextFit(size); id != 0 {
		return b.holes[id].start, true
	}
	return 0, false
}

//go:norace
func (b *FreeList) nextFit(size int64) int32 {
	if b.holes == nil {
		return 0
	}
	b.updateIndexes()
	trailing, current := b.sizeOf(b.freed), &b.holes[b.current]
	switch fits := current.end-current.start >= size; {
	case fits && (trailing < max(size, reuseDistance) || current.next != 0):
		return b.current
	case trailing >= max(size, leastTrailing):
		return b.freed
	}
	return b.goodFit(size)
}

//go:norace
func (b *FreeList) makeCurrent(id int32) {
	old := b.current
	b.unlist(id)
	b.current = id
	if b.sizeOf(old) > 0 {
		b.list(old)
	}
}

// Take takes from one of the smallest ranges that fit. After Init, it prefers
// any of those to the range at the end. It fails only if nothing fits.
//
//go:norace
func (b *FreeList) Take(size int64) (start int64, ok bool) {
	b.updateIndexes()
	if size > b.listedBound {
		if start, ok = b.Bump(size); ok {
			return start, true
		}
	}
	if id := b.goodFit(size); id != 0 {
		return b.takeFront(id, size), true
	}
	return 0, false
}

// TakeFromSmallHole takes from one of the smallest holes that fit, if that has
// fewer than below positions and is not the current hole.
//
//go:norace
func (b *FreeList) TakeFromSmallHole(size, below int64) (start int64, ok bool) {
	b.updateIndexes()
	if id := b.goodFit(size); id != 0 && id != b.current && b.sizeOf(id) < below {
		return b.takeFront(id, size), true
	}
	return 0, false
}

// Find returns what Take would.
//
//go:norace
func (b *FreeList) Find(size int64) (start int64, ok bool) {
	b.updateIndexes()
	if id := b.goodFit(size); id != 0 {
		return b.holes[id].start, true
	}
	return 0, false
}

// TakeAt takes [start, end), or reports that not all of it is free.
//
//go:norace
func (b *FreeList) TakeAt(start, end int64) bool {
	b.updateIndexes()
	id := b.firstEndingAfter(start)
	s := b.holes[id]
	if start < s.start || end > s.end {
		return false
	}
	if start > s.start {
		b.insertBefore(id, s.start, start)
		b.holes[id].start = start
	}
	b.takeFront(id, end-start)
	return true
}

//go:norace
func (b *FreeList) takeFront(id int32, size int64) (start int64) {
	s := &b.holes[id]
	start = s.start
	s.start += size
	switch {
	case s.start < s.end:
		b.relist(id)
	case s.next == 0: // a tail stays, though empty
		b.unlist(id)
	default:
		b.remove(id)
	}
	return start
}
