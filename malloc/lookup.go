package malloc

import (
	"fmt"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

var (
	errDoubleFree = fmt.Errorf("%w: the block is free already; drop every reference to a block when freeing it, "+
		"and run with MEMYARD=guard=1 to see where it was allocated and first freed", memyard.ErrDoubleFree)
	errForeign = fmt.Errorf("%w: the memory is not from this heap; free it where it was allocated, "+
		"and note that the built-in append may have moved it", memyard.ErrInvalidFree)
	errInterior = fmt.Errorf("%w: no block starts here; pass a slice that begins at the block's first byte",
		memyard.ErrInvalidFree)
	errUnmapped = fmt.Errorf("%w or %w: a heap has given these addresses back to the OS; "+
		"run with MEMYARD=guard=1 to see where the block was allocated and first freed",
		memyard.ErrDoubleFree, memyard.ErrInvalidFree)
)

// A liveBlock is a block that was found live. Until unlock, its metadata is protected
// by a lock, or by a pin on a processor that has a cache.
type liveBlock struct {
	seg   *segment
	page  pageWord
	size  int    // as asked for
	state uint32 // of a small block
	tally *tally // which that lock or pin protects too

	mu        *invariant.HeldMutex // nil if pinned
	processor int
}

func (b *liveBlock) unlock() {
	if b.mu != nil {
		b.mu.Unlock()
	} else {
		xunsafe.Unpin(b.processor)
	}
}

//go:norace
func (b *liveBlock) isWatched() bool {
	if b.page.isSmall() {
		return b.state&stateWatched != 0
	}
	return b.seg.spans[b.page.firstPage()].watched
}

// SizeOf returns the size that the block at b's first byte was asked for with.
// It returns false unless b starts a live block of this heap.
func (h *Heap) SizeOf(b []byte) (n int, ok bool) {
	if !h.isMade() {
		return 0, false
	}
	if size, checked := h.checkedSize(startOf(b)); checked {
		return size, size > 0
	}
	xunsafe.HideSync()
	defer xunsafe.ShowSync()
	block, err := h.holdBlock(startOf(b))
	if err != nil {
		return 0, false
	}
	block.unlock()
	return block.size, true
}

// holdBlock is lockBlock that avoids the lock where it can.
//
//go:norace
func (h *Heap) holdBlock(addr uintptr) (liveBlock, error) {
	processor := xunsafe.Pin()
	if c, seg := h.cacheOf(processor), segmentOf(addr); c != nil && h.mayStartBlock(seg, addr) {
		b := liveBlock{seg: seg, page: seg.pageAt(addr), tally: &c.tally, processor: processor}
		passGap(afterPageRead)
		if b.page.isSmall() && b.readState(addr) && seg.pageAt(addr) == b.page {
			return b, nil
		}
	}
	xunsafe.Unpin(processor)
	return h.lockBlock(addr)
}

// lockBlock finds the live block at addr and takes the lock that guards it.
//
//go:norace
func (h *Heap) lockBlock(addr uintptr) (liveBlock, error) {
	seg := segmentOf(addr)
	switch {
	case h.closed.Load():
		return liveBlock{}, memyard.ErrClosed
	case seg == &unmapped:
		return liveBlock{}, errUnmapped
	case seg == nil || seg.owner != h.account || addr-seg.base >= uintptr(seg.size):
		return liveBlock{}, errForeign
	case !h.mayStartBlock(seg, addr):
		return liveBlock{}, errInterior
	}
	b := liveBlock{seg: seg}
	b.page, b.mu, b.tally = h.lockPage(seg, addr)
	if h.closed.Load() { // Close came between the check above and the lock
		b.unlock()
		return liveBlock{}, memyard.ErrClosed
	}
	if b.page.isSmall() {
		if b.readState(addr) {
			return b, nil
		}
	} else if b.size = seg.spans[b.page.firstPage()].size; b.size != 0 && b.page.class() == largeClass && b.page.startsBlock(addr) {
		return b, nil
	}
	b.unlock()
	if b.page.startsBlock(addr) {
		return liveBlock{}, errDoubleFree
	}
	return liveBlock{}, errInterior
}

// lockPage takes the lock that keeps the word of the page at addr from changing: its
// shard's if the page is in a span, and otherwise h.mu.
//
//go:norace
func (h *Heap) lockPage(seg *segment, addr uintptr) (pageWord, *invariant.HeldMutex, *tally) {
	for {
		w := seg.pageAt(addr)
		mu, t := invariant.Held(&h.mu), &h.tally
		if w.isSmall() {
			sh := h.shards[w.shard()].Load()
			sh.mu.Lock()
			mu, t = invariant.Held(&sh.mu), &sh.tally
		} else {
			h.mu.Lock()
		}
		if seg.pageAt(addr) == w {
			return w, mu, t
		}
		mu.Unlock()
	}
}

// readState reports whether a small block is live at addr, and notes its size.
//
//go:norace
func (b *liveBlock) readState(addr uintptr) bool {
	b.state = b.seg.blockAt(b.page, addr).state().Load()
	slack := slackOf(b.state&^stateWatched, addr)
	b.size = classes[b.page.class()].size - int(slack)
	return slack <= maxSlack
}

// startsBlock reports whether a block starts at addr, or did when the page was
// last in use.
func (w pageWord) startsBlock(addr uintptr) bool {
	offset := int(w.spanOffset(addr % segmentSize))
	switch w.class() {
	case 0:
		return false
	case largeClass:
		return offset == 0
	}
	c := &classes[w.class()]
	return offset%c.size == 0 && offset/c.size < c.blocks
}
