package malloc

import (
	"github.com/memyard/memyard/internal/owner/hugepage"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// This file applies the default policy of package hugepage. Alloc cannot know whether a block
// will be touched all over, so the heap looks at how the memory of its last growth was used.

const pagesInHugePage = hugepage.Size / pageSize

// pagesAround returns the pages of the huge page in which an offset lies.
func pagesAround(offset int) uint64 {
	return runMask(offset/hugepage.Size*pagesInHugePage, pagesInHugePage)
}

// fetchHugePages commits each unused half of seg that some free pages reach into as one huge
// page, if the heap should grow that way. All its pages are then idle, so those that nobody
// takes go back as freed ones do.
//
// The caller holds h.mu throughout, so that a spent budget waits for the memory and can take it back.
//
//go:norace
func (h *Heap) fetchHugePages(seg *segment, wanted uint64) {
	for start := 0; start < segmentSize; start += hugepage.Size {
		pages := pagesAround(start)
		if pages&wanted == 0 || seg.free&^seg.idle&pages != pages || !h.growsDensely(seg) {
			continue
		}
		h.noteIdleIn(seg)
		if h.memoryOf(seg).commit(start, start+hugepage.Size) != nil {
			return
		}
		hugepage.Fetch(seg.bytes()[start:][:hugepage.Size])
		seg.unsplit.Or(pages)
		seg.idle, seg.clean, seg.written = seg.idle|pages, seg.clean|pages, seg.written&^pages
		h.reindex(seg)
	}
}

// growsDensely notes that the heap is growing into seg, and reports whether that should be by
// a huge page. It judges by the segment before the last, whose users have had time to
// write their blocks. The caller holds h.mu, which keeps that segment mapped.
//
//go:norace
func (h *Heap) growsDensely(seg *segment) bool {
	if h.grownInto[2] != seg {
		h.grownInto = [3]*segment{h.grownInto[1], h.grownInto[2], seg}
	}
	earlier := h.grownInto[0]
	return earlier != nil && h.policy.GrowsByHugePages(h.account.Committed(), h.account.Room()) &&
		hugepage.IsDense(segmentSize, earlier.looksUsed)
}

// looksUsed guesses whether the OS page at an offset has been touched. The caller holds h.mu.
//
//go:norace
func (s *segment) looksUsed(offset int) bool {
	addr := s.base + uintptr(offset)
	if w := s.pageAt(addr); w.isSmall() && classes[w.class()].size <= vmem.PageSize() {
		return true // no page of the span is without the start of a block
	}
	return (s.isHuge || s.free>>(offset/pageSize)&1 == 0) && looksWritten(addr)
}

// grainForHuge returns the grain of a new huge block of n bytes. That is a huge page if the
// newest huge block is of a like size and in full use, and a wrong guess would cost little.
//
//go:norace
func (h *Heap) grainForHuge(n int) int {
	held, rounded := h.account.Committed(), xunsafe.AlignUp(n, hugepage.Size)
	if int64(n) > held/4 || rounded-n > n/8 || !h.policy.GrowsByHugePages(held, h.account.Room()-int64(rounded)) {
		return h.grain
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	// A block that is being moved has no size meanwhile.
	if last := h.liveHuge.head; last != nil && last.spans[0].size >= n/2 && hugepage.IsDense(last.spans[0].size, last.looksUsed) {
		return hugepage.Size
	}
	return h.grain
}

// reviewGrain takes a huge block's mapping back to the heap's grain if it is to hold n bytes,
// and grainForHuge chose for another size.
//
//go:norace
func (h *Heap) reviewGrain(seg *segment, n int) {
	if seg.grain != h.grain && seg.hugeCommitted != 0 && seg.hugeCommitted != xunsafe.AlignUp(n, seg.grain) {
		hugepage.Withdraw(seg.bytes())
		seg.grain = h.grain
	}
}

// breakUp splits each whole huge page of which a part, between two offsets, is about to go back.
//
//go:norace
func (r residency) breakUp(start, end int) {
	for r.unsplit != nil && start < end {
		next := min(xunsafe.AlignUp(start+1, hugepage.Size), end)
		if pages := pagesAround(start); r.unsplit.Load()&pages != 0 {
			if r.unsplit.And(^pages); next-start < hugepage.Size {
				hugepage.Split(xunsafe.BytesAt(r.base+uintptr(start), next-start))
			}
		}
		start = next
	}
}

// zero clears a part of a live block. It splits no huge page, and leaves other pages that
// were never touched out of RSS.
//
//go:norace
func zero(b []byte) {
	if len(b) == 0 {
		return
	}
	xunsafe.HideSync()
	seg := segmentOf(xunsafe.Address(b))
	unsplit := seg.unsplit.Load()
	xunsafe.ShowSync()
	if unsplit == 0 {
		vmem.ZeroInPages(b, seg.grain)
		return
	}
	for len(b) > 0 {
		offset := int(xunsafe.Address(b) - seg.base)
		part := b[:min(len(b), hugepage.Size-offset%hugepage.Size)]
		if b = b[len(part):]; unsplit&pagesAround(offset) != 0 {
			clear(part)
		} else {
			vmem.Zero(part)
		}
	}
}
