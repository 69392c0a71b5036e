package bump

import (
	"unsafe"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A store is a list of chunks: those in use, ending with current, and then the
// spare ones.
type store struct {
	base       unsafe.Pointer // of the current chunk
	off, end   int            // its bytes from off to end are free
	id         uintptr        // of the element type
	sameBucket *store         // the next in its chain of Arena.typed

	first, current *chunk
	behind         int      // total size of the chunks before current
	elements       elements // nil in the raw store
	unit           int      // the size of an element; 0 in the raw store

	_ [40]byte // keeps the cursors of two arenas out of one cache line
}

type chunk struct {
	base unsafe.Pointer
	size int
	used int // where the cursor was when it left this chunk
	next *chunk

	elements elements            // of its store
	shared   *sharedCursor       // in a Shared
	record   *xunsafe.ArenaChunk // if it lies in Go's heap
}

// A position is where a store's cursor stands. The zero value is before the
// first chunk.
type position struct {
	chunk       *chunk
	off, behind int
}

func (s *store) used() int { return s.behind + s.off }

func (s *store) moveTo(p position) {
	s.off, s.behind = p.off, p.behind
	if p.chunk == s.current {
		return
	}
	s.current, s.base, s.end = p.chunk, nil, 0
	if p.chunk != nil {
		s.base, s.end = p.chunk.base, p.chunk.size
	}
}

// take consumes the size > 0 bytes at start, which are known to be free.
func (s *store) take(start, size int) unsafe.Pointer {
	s.off = start + size
	return unsafe.Add(s.base, start)
}

// after returns the link to the chunk that follows c, or to the first if c is nil.
func (s *store) after(c *chunk) **chunk {
	if c == nil {
		return &s.first
	}
	return &c.next
}

func (s *store) contains(address uintptr) bool {
	for c := s.first; c != *s.after(s.current); c = c.next {
		if address-uintptr(c.base) < uintptr(c.size) {
			return true
		}
	}
	return false
}
