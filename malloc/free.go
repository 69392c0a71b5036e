package malloc

import (
	"fmt"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Free gives back the block that starts at b's first byte, whatever b's length.
// With cap(b) == 0 it does nothing. It panics with the error that
// [Heap.TryFree] would return.
func (h *Heap) Free(b []byte) { _ = h.free(startOf(b), panics) }

// TryFree is [Heap.Free] with an error: [memyard.ErrDoubleFree] if the block is
// free already, and [memyard.ErrInvalidFree] if b does not start a block of this
// heap. Where the addresses have gone back to the OS, the heap cannot tell which,
// and the error matches both. After an error nothing has changed.
func (h *Heap) TryFree(b []byte) error { return h.free(startOf(b), 0) }

// startOf returns 0 for a slice that holds no memory.
func startOf(b []byte) uintptr {
	if cap(b) == 0 {
		return 0
	}
	return xunsafe.Address(b)
}

// free is the fast path. The package doc says why it is safe with any address.
//
//go:norace
//go:nosplit
func (h *Heap) free(addr uintptr, m mode) error {
	xunsafe.HideSync()
	processor := xunsafe.Pin()
	if leaf := leafOf(addr).Load(); h != nil && leaf != nil && uint(processor) < maxProcessors {
		c, seg := h.slots.active[processor].Load(), leaf.entry(addr).Load()
		if c != nil && seg != nil && seg.misfit(c.owner, addr)|h.displacement() == 0 {
			w := seg.pageAt(addr)
			if invariant.Enabled {
				passGap(afterPageRead)
			}
			if bin := uint8(w); c.top[bin] != c.full[bin] {
				block := seg.blockAt(w, addr)
				state := block.state().Load()
				if slack := slackOf(state, addr); slack <= maxSlack {
					if block.state().CompareAndSwap(state, 0) {
						if seg.pageAt(addr) != w {
							return h.freeInNewSpan(processor, c, seg, block, int(slack))
						}
						n := int(c.size[bin] - slack)
						xunsafe.RaceFreeHidden(addr, n)
						c.tally.countFree(n)
						if c.put(bin, block) {
							xunsafe.Prefetch(addr)
						}
						xunsafe.Unpin(processor)
						xunsafe.ShowSync()
						return nil
					}
				}
			}
		}
	}
	xunsafe.Unpin(processor)
	xunsafe.ShowSync()
	return h.freeSlow(addr, m)
}

// misfit returns 0 if the segment is owner's, and addr is aligned and in its pages. A
// number lets those tests share one branch.
//
//go:norace
func (s *segment) misfit(owner *account.Account, addr uintptr) uintptr {
	return uintptr(unsafe.Pointer(s.owner)) ^ uintptr(unsafe.Pointer(owner)) | (addr-s.base)&notInSegment
}

// notInSegment masks the bits that no block's offset in a segment has.
const notInSegment = ^uintptr(segmentSize - minAlign)

// mayStartBlock reports whether addr is aligned, and in the pages of seg, a
// segment of this heap.
//
//go:norace
func (h *Heap) mayStartBlock(seg *segment, addr uintptr) bool {
	return seg != nil && seg.misfit(h.account, addr) == 0
}

// freeInNewSpan ends a pinned double free during which the span was replaced and the
// same address was handed out again. It has freed the new owner's block, as any late
// double free does. But that block must not enter the bin of the old class.
//
//go:norace
func (h *Heap) freeInNewSpan(processor int, c *cache, seg *segment, block smallBlock, slack int) error {
	c.tally.countFree(classes[seg.pageAt(block.addr).class()].size - slack)
	xunsafe.Unpin(processor)
	h.putBlocks([]smallBlock{block})
	xunsafe.ShowSync()
	return nil
}

func (h *Heap) freeSlow(addr uintptr, m mode) error {
	if addr == 0 {
		return nil
	}
	err := errWatched
	if !h.isMade() {
		err = errNotMade
	} else if !sampler.IsGuarded(addr) {
		err = h.freeUnwatched(addr, false)
	}
	if err == errWatched { //nolint:errorlint // it is never wrapped
		err = h.freeThroughSampler(addr)
	}
	if err == nil {
		return nil
	}
	if h.isMade() && h.isClosing() {
		err = memyard.ErrClosed // and not a double free, although Close has freed the block
	}
	return m.fail(freeError(addr, err))
}

func freeError(addr uintptr, err error) error {
	return fmt.Errorf("malloc: freeing %#x: %w", addr, err)
}

// freeUnwatched frees what the fast path could not. For a watched block it only returns
// errWatched, unless the sampler is done with the block.
//
//go:norace
func (h *Heap) freeUnwatched(addr uintptr, samplerIsDone bool) error {
	xunsafe.HideSync()
	defer xunsafe.ShowSync()
	b, err := h.holdBlock(addr)
	if err != nil {
		return err
	}
	if !samplerIsDone && b.isWatched() {
		b.unlock()
		return errWatched
	}
	if !b.page.isSmall() {
		h.freeLargeAndUnlock(b)
		return nil
	}
	block := b.seg.blockAt(b.page, addr)
	if b.mu == nil {
		passGap(afterStateRead)
	}
	if !block.state().CompareAndSwap(b.state, 0) {
		b.unlock()
		return errDoubleFree // a pinned free, which takes no lock, came first
	}
	class := b.seg.pageAt(addr).class() // read again; see freeInNewSpan
	size := classes[class].size - int(slackOf(b.state&^stateWatched, addr))
	xunsafe.RaceFreeHidden(addr, size)
	b.tally.countFree(size)
	if b.mu != nil {
		h.putInSpan(h.shards[b.page.shard()].Load(), b.seg, b.page, []smallBlock{block})
		b.unlock()
		h.ensureCache()
		return nil
	}
	c := h.cacheOf(b.processor)
	full := c != nil && c.top[class] == c.full[class]
	if b.unlock(); full {
		h.makeRoom(class)
	}
	h.putInCache(class, []smallBlock{block})
	return nil
}
