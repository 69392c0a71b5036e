package malloc

import (
	"github.com/memyard/memyard/internal/owner/hugepage"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// This file applies the default policy of package hugepage. Alloc cannot know whether a block
// will be touched all over, so the heap looks at how the memory of its last growth was used.

const pagesInHugePage = hugepage.Size / pageSize

// unsplitBit returns the bit of segment.unsplit for an offset.
func unsplitBit(offset int) uint64 { return 1 << (offset / hugepage.Size) }

// fetchHugePages commits each unused half of seg that some free pages reach into as one huge
// page, if the heap should grow that way. All its pages are then idle, so those that nobody
// takes go back as freed ones do.
//
// The caller holds h.mu throughout, so that a spent budget waits for the memory and can take it back.
//
//go:norace
func (h *Heap) fetchHugePages(seg *segment, wanted uint64) {
	for start := 0; start < segmentSize; start += hugepage.Size {
		pages := runMask(start/pageSize, pagesInHugePage)
		if pages&wanted == 0 || seg.free&^seg.idle&pages != pages || !h.growsDensely(seg) {
			continue
		}
		h.noteIdleIn(seg)
		if h.memoryOf(seg).commit(start, start+hugepage.Size) != nil {
			return
		}
		h.fetch(seg, start)
		seg.idle, seg.clean, seg.written = seg.idle|pages, seg.clean|pages, seg.written&^pages
		h.reindex(seg)
	}
}

// fetch makes the committed and unused huge page at an offset resident.
//
//go:norace
func (h *Heap) fetch(seg *segment, start int) {
	h.pacer.Fetch(seg.bytes()[start:][:hugepage.Size])
	seg.unsplit.Or(unsplitBit(start))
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
	return earlier != nil && h.isLarge() && hugepage.IsDense(segmentSize, earlier.looksUsed)
}

// looksUsed guesses whether the OS page at an offset has been touched. The caller holds h.mu.
//
//go:norace
func (s *segment) looksUsed(offset int) bool {
	addr := s.base + uintptr(offset)
	if w := s.pageAt(addr); w.isSmall() {
		// A span hands out its lowest blocks first. Without its shard's lock the count may be stale, which changes only the guess.
		c := &classes[w.class()]
		isTaken := offset-w.firstPage()*pageSize < (c.blocks-int(s.spans[w.firstPage()].freeBlocks))*c.size
		return isTaken && (c.size <= vmem.PageSize() || looksWritten(addr)) // each page then has the start of a block
	}
	return (s.isHuge || s.free>>(offset/pageSize)&1 == 0) && looksWritten(addr)
}

// largestFetchedBlock bounds how long one Alloc waits, and what a wrong guess costs.
const largestFetchedBlock = 16 << 20

// fetchHugeBlock makes a new huge block of n bytes resident if the last one is of a like size, and the
// last few are in full use. One would not do: a program may take full and sparse blocks by turns.
//
//go:norace
func (h *Heap) fetchHugeBlock(seg *segment, n int) {
	if n < hugepage.Size || n > largestFetchedBlock || !h.isLarge() {
		return
	}
	h.mu.Lock()
	last := h.liveHuge.head // one that is being resized has no size meanwhile
	isDense := last != nil && last.spans[0].size >= n/2
	for seen := 0; isDense && last != nil && seen < 2*largestFetchedBlock; last = last.links[heapLink].next {
		size := last.spans[0].size
		isDense = size > 0 && hugepage.IsDense(size, last.looksUsed)
		seen += min(last.size, 2*largestFetchedBlock)
	}
	h.mu.Unlock()
	for start := 0; isDense && start+hugepage.Size <= n; start += hugepage.Size {
		h.fetch(seg, start)
	}
}

//go:norace
func (h *Heap) isLarge() bool {
	return h.policy.GrowsByHugePages(h.account.Committed(), h.account.Room())
}

// breakUp splits each whole huge page of which a part, between two offsets, is about to go back.
//
//go:norace
func (r residency) breakUp(start, end int) {
	for r.unsplit != nil && start < min(end, largestFetchedBlock) {
		next := min(xunsafe.AlignUp(start+1, hugepage.Size), end)
		if bit := unsplitBit(start); r.unsplit.Load()&bit != 0 {
			if r.unsplit.And(^bit); next-start < hugepage.Size {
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
func (h *Heap) zero(b []byte) {
	if len(b) == 0 {
		return
	}
	xunsafe.HideSync()
	seg := segmentOf(xunsafe.Address(b))
	unsplit := seg.unsplit.Load()
	xunsafe.ShowSync()
	for offset := int(xunsafe.Address(b) - seg.base); len(b) > 0 && unsplit>>(offset/hugepage.Size) != 0; {
		part := b[:min(len(b), hugepage.Size-offset%hugepage.Size)]
		if unsplit&unsplitBit(offset) != 0 {
			clear(part)
		} else {
			vmem.Zero(part)
		}
		b, offset = b[len(part):], offset+len(part)
	}
	vmem.ZeroInPages(b, h.grain)
}
