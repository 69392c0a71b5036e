package bytepool

import (
	"fmt"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Free frees b[:cap(b)], so b[:0] will do. With cap(b) == 0 it does nothing. It
// panics, changing nothing, where [Pool.TryFree] returns an error.
func (p *Pool) Free(b []byte) { _ = p.free(b[:cap(b)], watched|panics) }

// FreePart frees exactly b[:len(b)], which may be any part of an allocation.
// With len(b) == 0 it does nothing. It panics, changing nothing, where
// [Pool.TryFreePart] returns an error.
//
// Slices of the same allocation may still have the freed bytes within their
// capacity, where append and Free would reach them. [Pool.Keep] avoids that.
func (p *Pool) FreePart(b []byte) { _ = p.free(b, watched|panics) }

// TryFree is [Pool.Free] with an error in place of the panic:
// [memyard.ErrDoubleFree] if any of the bytes is free, [memyard.ErrInvalidFree]
// if they do not lie in one of the pool's slabs, or [memyard.ErrClosed].
func (p *Pool) TryFree(b []byte) error { return p.free(b[:cap(b)], watched) }

// TryFreePart is [Pool.FreePart] with the errors of [Pool.TryFree].
func (p *Pool) TryFreePart(b []byte) error { return p.free(b, watched) }

// Owns reports whether b is not empty and all of b[:len(b)] is allocated from
// this pool, so that [Pool.FreePart] would take it.
//
//go:norace
func (p *Pool) Owns(b []byte) bool {
	if len(b) == 0 {
		return false
	}
	if owns, checked := p.made().ownsChecked(b); checked {
		return owns
	}
	p.lock()
	defer p.unlock()
	if !p.makeRecent(b) {
		return false
	}
	offset, _ := p.recent.Offset(b)
	start := p.recentStart + offset
	return p.freeList.IsTaken(start, start+int64(len(b)))
}

// free implements every form of free.
//
//go:norace
func (p *Pool) free(b []byte, m mode) error {
	if len(b) == 0 {
		return nil
	}
	if p.made(); xunsafe.Sanitized && p.Owns(b) {
		xunsafe.RaceFree(b)
	}
	p.lock()
	offset, inside := p.recent.Offset(b)
	if !inside || p.tracking {
		if m&watched != 0 && !p.closed && (p.tracking || sampler.IsGuarded(xunsafe.Address(b))) {
			p.unlock()
			return p.freeWatched(b, m)
		}
		if !p.makeRecent(b) {
			closed := p.closed
			p.unlock()
			return m.fail(notInASlab(len(b), closed))
		}
		offset, _ = p.recent.Offset(b)
		// A free in another slab than the last is probably of memory that is not in the
		// cache. Fetch it now, or its next user's first write would stall that user's next Lock.
		xunsafe.Prefetch(xunsafe.Address(b))
	}
	start, size := p.recentStart+offset, int64(len(b))
	var merged int64
	if !p.freeList.Extend(start, start+size) {
		if merged = p.freeList.Free(start, start+size); merged == 0 {
			p.unlock()
			return m.fail(alreadyFree(len(b)))
		}
	}
	p.live -= size
	p.frees++
	invariant.NotNegative(p.live, "the live bytes of a byte pool")
	if merged == p.recent.Size() {
		p.unlockWithEmptySlab(slabOf(start))
		return nil
	}
	p.unlock()
	return nil
}

func notInASlab(n int, closed bool) error {
	if closed {
		return errClosed
	}
	return fmt.Errorf("bytepool: %w: these %d bytes are not from this pool, or were freed and their slab given back; "+
		"free each byte once, to the pool that gave it",
		memyard.ErrInvalidFree, n)
}

func alreadyFree(n int) error {
	return fmt.Errorf("bytepool: %w: some of these %d bytes are free already; "+
		"Free takes a slice's whole capacity, FreePart only its length; run with MEMYARD=guard=1 to see the earlier free", memyard.ErrDoubleFree, n)
}
