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
func (h *Heap) watcher() *sampler.Sampler { return sampler.Of(h.account) }

// due counts down by a block of n bytes.
//
//go:norace
func (h *Heap) due(n int) (due sampler.Due) {
	settings := h.watcher().Settings()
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

func (h *Heap) allocMaybeWatched(n, align int, m mode) ([]byte, error) {
	due := h.due(n)
	if due.Check {
		return h.watcher().AllocChecked((*source)(h), due, n, max(align, minAlign), m&zeroed != 0)
	}
	if due.Sample {
		m |= watched
	}
	b, err := h.allocOrReclaim(n, align, m)
	if due.Sample && err == nil {
		h.watcher().Note(b)
	}
	return b, err
}

func (h *Heap) freeThroughWatcher(addr uintptr) error {
	if h.isClosed() {
		return memyard.ErrClosed
	}
	known, err := h.watcher().Free((*source)(h), addr)
	if !known {
		return h.freeUnwatched(addr, true)
	}
	return err
}

// checkedSize reports whether addr lies in a checked block, and gives its size if
// that is live and starts there.
func (h *Heap) checkedSize(addr uintptr) (size int, checked bool) {
	if !sampler.IsGuarded(addr) && !h.watcher().Settings().ChecksAll() {
		return 0, false
	}
	start, size, checked := h.watcher().LivePiece(addr)
	if start != addr {
		size = 0
	}
	return size, checked
}

// resizeMaybeWatched counts a block that stays in place as a new one. A checked
// block always moves, so that a use of the old slice is caught.
func (h *Heap) resizeMaybeWatched(addr uintptr, n int, mayWaste bool) (dirty int, ok bool, err error) {
	if size, checked := h.checkedSize(addr); checked && size == 0 {
		return 0, false, h.freeThroughWatcher(addr) // which says what is wrong
	} else if checked {
		return 0, false, nil
	}
	sample := n > 0 && h.due(n).Sample
	dirty, ok, wasWatched, err := h.resize(addr, n, sample, mayWaste)
	if ok && wasWatched {
		h.watcher().Drop(addr)
	}
	if ok && sample {
		h.watcher().Note(xunsafe.BytesAt(addr, n))
	}
	return dirty, ok, err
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

// A pressedSource frees on behalf of another allocator, which unlike the heap's
// users may overlap Close.
type pressedSource struct{ *source }

//go:norace
func (s pressedSource) FreeWatched(b []byte) error {
	xunsafe.HideSync()
	s.sweeping.Lock()
	xunsafe.ShowSync()
	err := s.source.FreeWatched(b)
	xunsafe.HideSync()
	s.sweeping.Unlock()
	xunsafe.ShowSync()
	return err
}
