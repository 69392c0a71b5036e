package malloc

import (
	"fmt"

	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Realloc resizes the block that b starts to n bytes, in place where it can. The
// result keeps b[:min(len(b), n)] and is zero after that; b must not be used
// again. A block that moves is aligned to 16, whatever it was before. With
// cap(b) == 0 it is [Heap.Alloc], and with n == 0 it frees b. It panics with the
// error that [Heap.TryRealloc] would return.
func (h *Heap) Realloc(b []byte, n int) []byte {
	b, _ = h.realloc(b, n, panics)
	return b
}

// TryRealloc is [Heap.Realloc] with the errors of [Heap.TryAlloc] and
// [Heap.TryFree]. After an error b is unchanged and still the caller's.
func (h *Heap) TryRealloc(b []byte, n int) ([]byte, error) { return h.realloc(b, n, 0) }

func (h *Heap) realloc(b []byte, n int, m mode) ([]byte, error) {
	addr := startOf(b)
	if addr == 0 || n < 0 || n > maxSize {
		return h.alloc(n, m|zeroed)
	}
	keep := min(len(b), n)
	resized, err := h.reallocInPlace(addr, keep, n, false)
	if err != nil {
		return nil, m.fail(fmt.Errorf("malloc: reallocating %#x: %w", addr, err))
	} else if resized != nil {
		return resized, nil
	}

	if n > len(b) {
		m |= growing
	}
	// Zeroing a large block is lazy, and a small one is cheaper to finish by hand.
	if n > maxSmall {
		m |= zeroed
	}
	moved, err := h.alloc(n, m&^panics)
	if err != nil {
		// There is no room for both, but idle memory has now been given up.
		if resized, _ = h.reallocInPlace(addr, keep, n, true); resized != nil {
			return resized, nil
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

// reallocInPlace returns nil if the block has to move.
func (h *Heap) reallocInPlace(addr uintptr, keep, n int, mayWaste bool) ([]byte, error) {
	dirty, ok, err := h.resizeMaybeWatched(addr, n, mayWaste)
	if !ok {
		return nil, err
	}
	b := handOut(addr, n, 0)
	vmem.Zero(b[keep:max(dirty, keep)])
	return b, nil
}

// resize changes a block's size in place, if that wastes little or it may waste.
// Bytes from dirty on are zero.
//
//go:norace
func (h *Heap) resize(addr uintptr, n int, watch, mayWaste bool) (dirty int, ok, wasWatched bool, err error) {
	xunsafe.HideSync()
	defer xunsafe.ShowSync()
	b, err := h.holdBlock(addr)
	if err != nil {
		return 0, false, false, err
	}
	wasWatched = b.isWatched()
	defer b.unlock()
	switch {
	case n == 0, !mayWaste && b.isTooRoomyFor(n):
	case b.page.isSmall():
		dirty, ok = n, b.resizeSmall(addr, n, watch)
	case b.seg.isHuge:
		dirty, ok = h.resizeHuge(b.seg, n)
	default:
		dirty, ok = h.resizeRun(b, n)
	}
	if ok && !b.page.isSmall() {
		b.seg.spans[b.page.firstPage()].watched = watch
	}
	if ok {
		b.tally.live += int64(n - b.size)
		if n < b.size {
			xunsafe.RaceFreeHidden(addr+uintptr(n), b.size-n)
		}
	}
	return dirty, ok, wasWatched, nil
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
