package region

import (
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/owner/account"
)

// This file is the life of a chunk: acquire, enter, rewind, release.

const (
	// firstTypedChunk is small because every type in use has one.
	firstTypedChunk = 512

	// sparesSearched bounds the search for a spare chunk that is large enough.
	sparesSearched = 16
)

// Start follows Init, and makes the first raw chunk now.
func (r *Region) Start() error {
	_, err := r.advance(&r.raw, r.policy.FirstChunk, 0)
	return err
}

// advance moves s to the start of a chunk of at least n > 0 bytes, and reports
// whether that chunk is new and so meets need. Chunks stay in the order of their
// use, so the same requests after Reset find the same chunks. On an error every
// allocation and the room after it are as before.
func (r *Region) advance(s *store, n int, need account.Need) (isNew bool, err error) {
	r.needsFullReset = true
	if r.policy.FirstChunk == 0 {
		r.policy = DefaultPolicy().WithChecks(memyard.Debug{})
	}
	if s == &r.raw {
		r.leaveEmptyChunk()
	}
	c := s.unlinkSpare(n)
	if isNew = c == nil; isNew {
		if c, err = r.acquire(s, n, need); err != nil {
			return false, err
		}
	}
	r.enter(s, c)
	return isNew, nil
}

// leaveEmptyChunk makes a spare of the raw chunk that Reset entered, if nothing
// has been put in it.
func (r *Region) leaveEmptyChunk() {
	if r.raw.used() == 0 && !r.policy.KeepFirst {
		r.raw.moveTo(position{})
	}
}

func (s *store) unlinkSpare(n int) *chunk {
	link := s.after(s.current)
	for i := 0; i < sparesSearched && *link != nil; i++ {
		c := *link
		if c.size >= n {
			*link = c.next
			return c
		}
		link = &c.next
	}
	return nil
}

// enter links c after the current chunk and moves the cursor to its start.
func (r *Region) enter(s *store, c *chunk) {
	link := s.after(s.current)
	c.next, *link = *link, c
	behind := 0
	if s.current != nil {
		s.current.used = s.off
		behind = s.behind + s.current.size
	}
	if s.elements != nil {
		s.clearFrom(c, 0) // what ClearLate put off
		if s.current == nil {
			r.active = append(r.active, s)
		}
	}
	s.moveTo(position{chunk: c, behind: behind})
}

// acquire makes a chunk of at least n bytes. If the usual size is refused, it
// gives up every spare chunk and then asks for less.
func (r *Region) acquire(s *store, n int, need account.Need) (*chunk, error) {
	// The new chunk replaces a spare that was too small. Otherwise ever larger
	// requests between rewinds would pile up chunks.
	if link := s.after(s.current); *link != nil {
		r.release(link)
	}
	unit := 1
	if s.elements != nil {
		unit = s.elements.size()
	}
	for size := r.nextSize(s, n); ; {
		size -= size % unit
		base, err := r.newChunk(s, size, need)
		switch {
		case err == nil:
			r.held += size
			r.chunks++
			return &chunk{base: base, size: size, elements: s.elements}, nil
		case r.releaseSpares():
		case size > n:
			size = max(n, size/2)
		default:
			return nil, err
		}
	}
}

func (r *Region) newChunk(s *store, size int, need account.Need) (unsafe.Pointer, error) {
	if s.elements != nil {
		return s.elements.newChunk(r.supply, size)
	}
	b, err := r.supply.Bytes(size, need)
	return unsafe.Pointer(unsafe.SliceData(b)), err
}

func (r *Region) nextSize(s *store, n int) int {
	size, least, most := r.policy.FirstChunk, n, r.policy.MaxChunk
	if s.elements != nil {
		size = min(size, firstTypedChunk)
	}
	if s.current != nil {
		size = min(s.current.size, most)
		least = max(n, size+1)
	}
	if n > most {
		return n
	}
	for size < least && size < most {
		size += min(size, most-size)
	}
	return size
}

// rewind moves the cursor of s back to p. It is the one place where memory is
// given up for reuse, as long as needsFullReset is set.
func (r *Region) rewind(s *store, p position) {
	if s.current != nil && (s.elements != nil || r.policy.NeverReuse) {
		p = r.vacate(s, p)
	}
	s.moveTo(p)
}

// vacate deals with what lies between p and the cursor, and returns where the
// cursor may go.
func (r *Region) vacate(s *store, p position) position {
	s.current.used = s.off
	switch {
	case r.policy.NeverReuse:
		if p.chunk != nil {
			if r.policy.Scrub {
				p.chunk.scrub(p.off, p.chunk.used)
			}
			p.off = p.chunk.used
		}
		s.moveTo(p) // first, so that s.base is never that of a released chunk
		for link := s.after(p.chunk); *link != nil; {
			r.release(link)
		}
	case !r.policy.ClearLate:
		if p.chunk != nil {
			s.clearFrom(p.chunk, p.off)
		}
		for c := *s.after(p.chunk); c != s.current.next; c = c.next {
			s.clearFrom(c, 0)
		}
	}
	return p
}

// clearFrom zeroes what was used of a typed chunk from off on.
func (s *store) clearFrom(c *chunk, off int) {
	if off < c.used {
		s.elements.clear(unsafe.Add(c.base, off), c.used-off)
		c.used = off
	}
}

// release unlinks a chunk and gives it back.
func (r *Region) release(link **chunk) {
	c := *link
	*link = c.next
	r.held -= c.size
	r.chunks--
	if r.policy.Scrub {
		c.scrub(0, c.size)
	}
	base := c.base
	c.base = nil // the collector must not meet the address of an unmapped chunk
	r.supply.Release(base, c.size)
}

// releaseSpares reports whether there were any.
func (r *Region) releaseSpares() bool {
	before := r.chunks
	r.leaveEmptyChunk()
	for s := range r.stores() {
		for link := s.after(s.current); *link != nil; {
			r.release(link)
		}
	}
	return r.chunks < before
}

// shed releases chunks until at most limit bytes are held, keeping those in use
// before the spare ones. It leaves every store fit only to be rewound to its
// start. What is released is not cleared, which saves the time.
func (r *Region) shed(limit int) {
	room := limit
	for s := range r.stores() {
		last := s.current
		if last == nil {
			continue
		}
		last.used = s.off
		s.moveTo(position{})
		var kept *chunk
		for more := true; more; {
			link := s.after(kept)
			c := *link
			if more = c != last; c.size <= room {
				room -= c.size
				kept = c
			} else {
				r.release(link)
			}
		}
		if kept != nil {
			s.moveTo(position{chunk: kept, off: kept.used})
		}
	}
	for s := range r.stores() {
		for link := s.after(s.current); *link != nil; {
			if c := *link; c.size <= room {
				room -= c.size
				link = &c.next
			} else {
				r.release(link)
			}
		}
	}
}
