package malloc

import (
	"errors"
	"fmt"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Realloc resizes the block that b starts to n bytes, in place where it can. On
// Linux a block of over 4 MiB grows without a copy, even if its address changes. The
// result keeps b[:min(len(b), n)] and is zero after that; b must not be used
// again. A block that moves is aligned to 16, whatever it was before. With
// cap(b) == 0 it is [Heap.Alloc], and with n == 0 it frees b. It panics with the
// error that [Heap.TryRealloc] would return.
func (h *Heap) Realloc(b []byte, n int) []byte {
	b, _ = h.realloc(b, n, panics)
	return b
}

// TryRealloc is [Heap.Realloc] with the errors of [Heap.TryAlloc] and
// [Heap.TryFree]. After an error it returns b, which is unchanged and still the
// caller's.
func (h *Heap) TryRealloc(b []byte, n int) ([]byte, error) {
	resized, err := h.realloc(b, n, 0)
	if err != nil {
		return b, err
	}
	return resized, nil
}

func (h *Heap) realloc(b []byte, n int, m mode) ([]byte, error) {
	addr := startOf(b)
	if addr == 0 || !h.isMade() || n < 0 || n > maxSize {
		return h.alloc(n, m|zeroed)
	}
	keep := min(len(b), n)
	same, err := h.reallocWithoutCopy(addr, keep, n, false)
	if err != nil {
		return nil, m.fail(fmt.Errorf("malloc: reallocating %#x: %w", addr, err))
	} else if same != nil {
		return same, nil
	}

	if n > len(b) {
		m |= growing
	}
	// A large block is zeroed lazily. Of a small one, only the part after the copy is cleared.
	if n > maxSmall {
		m |= zeroed
	}
	moved, err := h.alloc(n, m&^panics)
	if err != nil {
		// There is no room for both, so a block that shrinks stays where it is after all.
		if same, _ = h.reallocWithoutCopy(addr, keep, n, true); same != nil {
			return same, nil
		}
		return nil, m.fail(err)
	}
	if copy(moved, b); m&zeroed == 0 {
		clear(moved[keep:])
	}
	if err := h.free(addr, 0); err != nil { // another goroutine freed b meanwhile
		h.Free(moved)
		return nil, m.fail(err)
	}
	return moved, nil
}

// resized is where a block lies after a change of size. Its bytes from dirty on are
// zero. The zero value means that the block is unchanged and has to be copied.
type resized struct {
	addr  uintptr
	dirty int
}

// reallocWithoutCopy returns nil and no error if the block has to be copied.
func (h *Heap) reallocWithoutCopy(addr uintptr, keep, n int, mayWaste bool) ([]byte, error) {
	r, err := h.resizeMaybeWatched(addr, n, mayWaste)
	if errors.Is(err, memyard.ErrOutOfMemory) {
		err = account.Retry(err, account.OneCharge, func() (err error) {
			r, err = h.resizeMaybeWatched(addr, n, mayWaste)
			return err
		})
	}
	if r.addr == 0 {
		return nil, err
	}
	b := handOut(r.addr, n, 0)
	h.zero(b[keep:max(r.dirty, keep)])
	return b, nil
}

// resize changes a block's size without copying it. Unless mayWaste is set, it does
// not shrink a block that would fit in much less. watch says whether the result is
// to be watched.
//
//go:norace
func (h *Heap) resize(addr uintptr, n int, watch, mayWaste bool) (r resized, wasWatched bool, err error) {
	xunsafe.HideSync()
	defer xunsafe.ShowSync()
	b, err := h.holdBlock(addr)
	if err != nil {
		return resized{}, false, err
	}
	wasWatched = b.isWatched()
	defer b.unlock()
	switch {
	case n == 0, !mayWaste && b.isTooRoomyFor(n):
	case b.page.isSmall():
		if b.resizeSmall(addr, n, watch) {
			r = resized{addr, n}
		}
	case b.seg.isHuge:
		r, err = h.resizeHuge(&b, n)
	default:
		r, err = h.resizeRun(b, n)
	}
	if r.addr == 0 {
		return r, wasWatched, err
	}
	if !b.page.isSmall() {
		b.seg.spans[b.page.firstPage()].watched = watch
	}
	b.tally.live += int64(n - b.size)
	if n < b.size {
		xunsafe.RaceFreeHidden(addr+uintptr(n), b.size-n)
	}
	return r, wasWatched, nil
}

// isTooRoomyFor reports whether n bytes belong in a smaller class or kind of block.
//
//go:norace
func (b *liveBlock) isTooRoomyFor(n int) bool {
	switch {
	case b.page.isSmall():
		size := classes[b.page.class()].size
		return size-n > max(size/2, minAlign)
	case b.seg.isHuge:
		return n <= segmentSize/2
	default:
		return n <= maxSmall/2
	}
}

//go:norace
func (b *liveBlock) resizeSmall(addr uintptr, n int, watch bool) bool {
	slack := classes[b.page.class()].size - n
	if slack < 0 || slack > maxSlack {
		return false
	}
	state := liveState(addr, slack)
	if watch {
		state |= stateWatched
	}
	return b.seg.blockAt(b.page, addr).state().CompareAndSwap(b.state, state)
}
