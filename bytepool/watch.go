package bytepool

import (
	"fmt"
	"math"

	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// This file joins the pool to package sampler. By default the profile samples whole
// slabs, since a free of any part would otherwise have to look for a sample.

// watching says when the pool next calls its sampler. Pool.mu guards it.
type watching struct {
	untilDue int  // allocations; the one that makes it negative goes to allocWatched
	guardDue bool // untilDue counts down to a guarded allocation; false while it is the initial 0
	tracking bool // every allocation has a record, so every free goes to freeWatched

	mayQuarantine bool // a checked allocation has been made, which its free may hold back
}

// allocWatched lets the sampler record or guard an allocation. The caller holds the
// lock, and allocWatched releases it.
//
//go:norace
func (p *Pool) allocWatched(n int, m mode) ([]byte, error) {
	w := sampler.Of(p.account)
	settings := w.Settings()
	due := sampler.Due{Sample: settings.TracksAll(), Check: p.guardDue}
	if !p.guardDue {
		due.Check = sampler.Draw(settings, n).Check
	}
	if due.Sample && !p.tracking {
		p.tracking = true
		for _, slab := range p.slabs {
			w.Drop(xunsafe.Address(slab))
		}
	}
	p.untilDue, p.guardDue = 0, !due.Sample && settings.GuardEvery > 0
	if !due.Sample {
		// This allocation is counted again when it goes back to alloc.
		p.untilDue = 1 + min(sampler.NewCountdown(settings).Blocks, math.MaxInt-1)
	}
	p.mayQuarantine = p.mayQuarantine || due.Check
	p.unlock()

	if due.Check {
		b, err := w.AllocChecked((*source)(p), due, n, 1, m&zeroed != 0)
		if err != nil {
			return nil, m.fail(err)
		}
		return b, nil
	}
	b, err := p.alloc(n, m&^watched)
	if due.Sample && err == nil {
		w.Note(b)
	}
	return b, err
}

func (p *Pool) freeWatched(b []byte, m mode) error {
	w := sampler.Of(p.account)
	known, err := w.FreePart((*source)(p), b)
	if err != nil {
		return m.fail(fmt.Errorf("bytepool: %w", err))
	} else if known {
		p.account.NoteIdle()
		return nil
	}
	if p.Owns(b) {
		w.Forget(xunsafe.Address(b), len(b))
	}
	return p.free(b, m&^watched)
}

// ownsChecked is Owns for b in a checked allocation.
func (p *Pool) ownsChecked(b []byte) (owns, checked bool) {
	start, size, checked := sampler.Of(p.account).LivePiece(xunsafe.Address(b))
	return xunsafe.Address(b)+uintptr(len(b)) <= start+uintptr(size), checked
}

func (p *Pool) trimUnderPressure() {
	sampler.Of(p.account).Drain((*source)(p))
	p.Trim()
}

// source is the pool as a sampler.Source.
type source Pool

func (s *source) AllocWatched(n, _ int, zero bool) ([]byte, error) {
	if zero {
		return (*Pool)(s).alloc(n, zeroed)
	}
	return (*Pool)(s).alloc(n, 0)
}

func (s *source) FreeWatched(b []byte) error { return (*Pool)(s).free(b, 0) }
