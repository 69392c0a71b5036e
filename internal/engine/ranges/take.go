package ranges

const (
	// A span that was last freed into and has streamRun positions is taken for the
	// wake of a stream, which is best followed.
	streamRun = 32 << 10

	// A stream turns back from a tail to a wake of lap positions, so that it keeps
	// to memory that is warm. Bump gives it the chance at each multiple of lap.
	lap = 256 << 10
)

// Bump is the fast path of TakeNext, which must follow if it fails.
//
//go:norace
func (b *Books) Bump(size int64) (start int64, ok bool) {
	if id := uint(b.current); id < uint(len(b.spans)) {
		s := &b.spans[id]
		if start = s.start; size < s.end-start && start^(start+size) < lap {
			s.start += size
			return start, true
		}
	}
	return 0, false
}

// TakeNext takes from the range it last took from for as long as that fits, and
// then moves on to the wake of a stream or else to a good fit. Ranges that are
// taken together thus lie together, and merge at once if they are freed in the
// same order. It fails only if nothing fits.
//
//go:norace
func (b *Books) TakeNext(size int64) (start int64, ok bool) {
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
func (b *Books) FindNext(size int64) (start int64, ok bool) {
	if id := b.nextFit(size); id != 0 {
		return b.spans[id].start, true
	}
	return 0, false
}

//go:norace
func (b *Books) nextFit(size int64) int32 {
	if b.spans == nil {
		return 0
	}
	b.settle()
	wake, current := b.sizeOf(b.freed), &b.spans[b.current]
	switch fits := current.end-current.start >= size; {
	case fits && (wake < max(size, lap) || current.next != 0):
		return b.current
	case wake >= max(size, streamRun):
		return b.freed
	}
	return b.goodFit(size)
}

//go:norace
func (b *Books) makeCurrent(id int32) {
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
func (b *Books) Take(size int64) (start int64, ok bool) {
	b.settle()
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

// Find returns what Take would.
//
//go:norace
func (b *Books) Find(size int64) (start int64, ok bool) {
	b.settle()
	if id := b.goodFit(size); id != 0 {
		return b.spans[id].start, true
	}
	return 0, false
}

// TakeAt takes [start, end), or reports that not all of it is free.
//
//go:norace
func (b *Books) TakeAt(start, end int64) bool {
	b.settle()
	id := b.firstEndingAfter(start)
	s := b.spans[id]
	if start < s.start || end > s.end {
		return false
	}
	if start > s.start {
		b.insertBefore(id, s.start, start)
		b.spans[id].start = start
	}
	b.takeFront(id, end-start)
	return true
}

//go:norace
func (b *Books) takeFront(id int32, size int64) (start int64) {
	s := &b.spans[id]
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
