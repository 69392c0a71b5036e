package malloc

import (
	"errors"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// This file joins the heap to package sampler. The fast paths know only a countdown
// and the watched bit of a state.

var errWatched = errors.New("the block is watched")

//go:norace
func (h *Heap) sampler() *sampler.Sampler { return sampler.Of(h.account) }

// due says whether the next block, of n bytes, is to be sampled or checked.
//
//go:norace
func (h *Heap) due(n int) (due sampler.Due) {
	settings := h.sampler().Settings()
	xunsafe.HideSync()
	processor := xunsafe.Pin()
	if c := h.cacheOf(processor); c != nil {
		next := c.until
		due = next.Pass(settings, n)
		c.setCountdown(next)
	} else {
		due = sampler.Draw(settings, n)
	}
	xunsafe.Unpin(processor)
	xunsafe.ShowSync()
	return due
}

func (h *Heap) allocAsDue(due sampler.Due, n, align int, m mode) ([]byte, error) {
	if due.Check {
		return h.sampler().AllocChecked((*source)(h), due, n, max(align, minAlign), m&zeroed != 0)
	}
	if due.Sample {
		m |= watched
	}
	b, err := h.allocOrReclaim(n, align, m)
	if due.Sample && err == nil {
		h.sampler().Note(b)
	}
	return b, err
}

//go:norace
func (h *Heap) freeThroughSampler(addr uintptr) error {
	if h.isClosed() {
		return memyard.ErrClosed
	}
	known, err := h.sampler().Free((*source)(h), addr)
	if !known {
		return h.freeUnwatched(addr, true)
	}
	if h.sampler().Settings().ChecksAll() {
		h.account.NoteIdle() // the block may be in quarantine
	}
	return err
}

// checkedSize reports whether addr lies in a checked block, and gives its size if
// that is live and starts there.
func (h *Heap) checkedSize(addr uintptr) (size int, checked bool) {
	if !sampler.IsGuarded(addr) && !h.sampler().Settings().ChecksAll() {
		return 0, false
	}
	start, size, checked := h.sampler().LivePiece(addr)
	if start != addr {
		size = 0
	}
	return size, checked
}

// resizeMaybeWatched samples a resized block as if it were a new one. A checked
// block is always copied, so that a use of the old slice is caught.
func (h *Heap) resizeMaybeWatched(addr uintptr, n int, mayWaste bool) (resized, error) {
	if size, checked := h.checkedSize(addr); checked && size == 0 {
		return resized{}, h.freeThroughSampler(addr) // which says what is wrong
	} else if checked {
		return resized{}, nil
	}
	sample := n > 0 && h.due(n).Sample
	r, wasWatched, err := h.resize(addr, n, sample, mayWaste)
	if r.addr == addr && wasWatched { // growHuge drops the record of a block that it moves
		h.sampler().Drop(addr)
	}
	if r.addr != 0 && sample {
		h.sampler().Note(xunsafe.BytesAt(r.addr, n))
	}
	return r, err
}

// source is the heap as a sampler.Source.
type source Heap

func (s *source) AllocWatched(n, align int, zero bool) ([]byte, error) {
	if zero {
		return (*Heap)(s).allocOrReclaim(n, align, watched|zeroed)
	}
	return (*Heap)(s).allocOrReclaim(n, align, watched)
}

func (s *source) FreeWatched(b []byte) error {
	return (*Heap)(s).freeUnwatched(xunsafe.Address(b), true)
}
