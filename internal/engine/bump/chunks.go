package bump

import (
	"math"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/check/guard"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/owner/registry"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// This file follows a chunk through its life: acquire, enter, rewind, release.

// sparesSearched bounds the search for a spare chunk that is large enough. It covers
// every size that doubling gives.
const sparesSearched = 32

// Start follows Init, and makes the first raw chunk now.
func (a *Arena) Start() error {
	_, err := a.advance(&a.raw, a.policy.FirstChunk, 0)
	return err
}

// advance moves s to the start of a chunk of at least n > 0 bytes, and reports
// whether that chunk is new and so meets need. Chunks stay in the order of their
// use, so the same requests after Reset find the same chunks. On an error every
// allocation and the room after it are as before.
func (a *Arena) advance(s *store, n int, need account.Need) (isNew bool, err error) {
	a.needsFullReset = true
	if a.policy.FirstChunk == 0 {
		a.Init(DefaultPolicy().WithChecks(memyard.Debug{}), account.GoSupply)
	}
	if s == &a.raw {
		a.leaveEmptyChunk()
	}
	if a.policy.hasParts(s) && s.current != nil {
		return a.advanceInParts(s, n, need)
	}
	return a.enterNext(s, n, need)
}

// advanceInParts is advance that keeps the cursor where it would be if the first
// MaxChunk bytes were one chunk.
func (a *Arena) advanceInParts(s *store, n int, need account.Need) (isNew bool, err error) {
	whole := a.policy.MaxChunk
	behind, end := s.used(), whole-s.used()
	if n > end {
		behind, end, n = max(s.behind+s.end, whole), math.MaxInt, max(n, whole)
	}
	if isNew, err = a.enterNext(s, n, need); err == nil {
		s.behind, s.end = behind, min(s.end, end)
	}
	return isNew, err
}

func (a *Arena) enterNext(s *store, n int, need account.Need) (isNew bool, err error) {
	c := s.unlinkSpare(n)
	if isNew = c == nil; isNew {
		if c, err = a.acquire(s, n, need); err != nil {
			return false, err
		}
	}
	a.enter(s, c)
	return isNew, nil
}

// leaveEmptyChunk makes a spare of the raw chunk that Reset entered, if nothing
// has been put in it.
func (a *Arena) leaveEmptyChunk() {
	if a.raw.used() == 0 && !a.policy.KeepSmall {
		a.raw.moveTo(position{})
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
func (a *Arena) enter(s *store, c *chunk) {
	link := s.after(s.current)
	c.next, *link = *link, c
	behind := 0
	if s.current != nil {
		s.current.used = s.off
		behind = s.behind + s.current.size
	}
	if s.elements != nil {
		s.clearFrom(c, 0) // under ClearLate, its old values are still there
		if s.current == nil {
			a.active = append(a.active, s)
		}
	}
	s.moveTo(position{chunk: c, behind: behind})
}

// worthReclaiming is the largest chunk for which other owners give up memory, unless
// the request itself is larger. Above it a chunk is only taken from room that is free.
const worthReclaiming = 32 << 10

// acquire makes a chunk of at least n bytes. If the usual size is refused, it
// releases every spare chunk and then asks for less. A request that cannot fit even
// then leaves the spares alone.
func (a *Arena) acquire(s *store, n int, need account.Need) (*chunk, error) {
	hasFailed := false
	for size := a.policy.nextSize(s, n); ; hasFailed = true {
		size -= size % max(s.unit, 1)
		ask := need
		if size > max(n, worthReclaiming) || !hasFailed && a.hasSpare(s) {
			ask |= account.IfRoom
		}
		base, err := a.newChunk(s, size, ask)
		switch {
		case err == nil:
			if a.hasSpare(s) && !a.policy.KeepSmall {
				a.release(s.after(s.current))
			}
			a.held += size
			a.chunks++
			c := &chunk{base: base, size: size, elements: s.elements}
			if supply, ok := a.source.(*account.Supply); s.elements != nil || ok && (!supply.IsBacked() || xunsafe.IsGoHeap(base)) {
				c.record = xunsafe.NoteArenaChunk(base, size) // so that frozen takes nothing in it for a singleton
			}
			return c, nil
		case !hasFailed && !a.source.MightFit(n, a.held-a.Used()):
			if size == n {
				return nil, err
			}
			size = n // for an error that names the request
		case !hasFailed && a.releaseSpares():
		case size > n:
			size = max(n, size/2)
		default:
			return nil, err
		}
	}
}

func (a *Arena) hasSpare(s *store) bool { return *s.after(s.current) != nil }

func (a *Arena) newChunk(s *store, size int, need account.Need) (unsafe.Pointer, error) {
	if s.elements != nil {
		if err := a.source.ChargeGo(size, need); err != nil {
			return nil, err
		}
		return s.elements.make(size), nil
	}
	if a.fencesChunks() {
		if err := a.source.ChargeGo(size, need); err != nil {
			return nil, err
		}
		return unsafe.Pointer(&guard.Fenceable(size)[0]), nil
	}
	b, err := a.source.Bytes(size, need)
	return unsafe.Pointer(unsafe.SliceData(b)), err
}

// rewind moves the cursor of s back to p. All freeing goes through it, except the
// short path of Reset.
func (a *Arena) rewind(s *store, p position) {
	if s.current != nil && (s.elements != nil || a.policy.NeverReuse) {
		p = a.vacate(s, p)
	}
	s.moveTo(p)
}

// vacate clears or releases what lies between p and the cursor, and returns where
// the cursor may go.
func (a *Arena) vacate(s *store, p position) position {
	s.current.used = s.off
	switch {
	case a.policy.NeverReuse:
		if p.chunk != nil {
			if a.policy.Scrub {
				p.chunk.scrub(p.off, p.chunk.used)
			}
			p.off = p.chunk.used
		}
		s.moveTo(p) // first, so that s.base is never that of a released chunk
		a.releaseAfter(s, p.chunk)
	case !a.policy.ClearLate:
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
func (a *Arena) release(link **chunk) {
	c := *link
	*link = c.next
	a.held -= c.size
	a.chunks--
	if a.policy.Scrub {
		c.scrub(0, c.size)
		if c.elements == nil && a.fencesChunks() {
			guard.Fence(unsafe.Slice((*byte)(c.base), c.size), staleUse, registry.Here())
		}
	}
	c.record.Forget()
	base := c.base
	c.base = nil // the collector must not meet the address of an unmapped chunk
	if c.shared != nil {
		c.shared.bytes = nil
	}
	a.source.Release(base, c.size)
}

// releaseAfter releases the chunks of s that follow c, or all of them if c is nil.
func (a *Arena) releaseAfter(s *store, c *chunk) {
	for link := s.after(c); *link != nil; {
		a.release(link)
	}
}

// releaseSpares releases every spare chunk, and reports whether there were any.
func (a *Arena) releaseSpares() bool {
	before := a.chunks
	a.leaveEmptyChunk()
	for s := range a.stores() {
		a.releaseAfter(s, s.current)
	}
	return a.chunks < before
}

// releaseBeyond releases chunks until at most limit bytes are held, keeping those in use
// before the spare ones. The caller must then rewind every store to its start.
// Releasing first saves clearing the chunks that go.
func (a *Arena) releaseBeyond(limit int) {
	room := limit
	for s := range a.stores() {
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
				a.release(link)
			}
		}
		if kept != nil {
			s.moveTo(position{chunk: kept, off: kept.used})
		}
	}
	for s := range a.stores() {
		for link := s.after(s.current); *link != nil; {
			if c := *link; c.size <= room {
				room -= c.size
				link = &c.next
			} else {
				a.release(link)
			}
		}
	}
}
