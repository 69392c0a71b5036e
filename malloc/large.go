package malloc

import (
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// allocLarge serves large and huge blocks. It clears only the part that has been
// used before, and does so without the lock.
func (h *Heap) allocLarge(n, align int, m mode) ([]byte, error) {
	var addr uintptr
	var dirty int
	var written uint64
	var err error
	xunsafe.HideSync()
	if n <= segmentSize && align <= pageSize {
		addr, dirty, written, err = h.takeRun(n, m)
	} else {
		addr, dirty, err = h.takeHuge(n, align, m)
	}
	xunsafe.ShowSync()
	if err != nil {
		return nil, err
	}
	b := xunsafe.BytesAt(addr, n)
	xunsafe.RaceAlloc(b)
	if m&zeroed != 0 {
		h.zero(b[:dirty])
	}
	refault(b, written)
	return b, nil
}

// refault makes those pages of a large block resident that were in full use before a tick
// gave them back. They are likely to be so again, and one system call is much cheaper than
// a fault for each OS page. RSS is then what it would have been without that tick.
func refault(b []byte, pages uint64) {
	for pages != 0 {
		first, count := lowestRun(pages)
		pages &^= runMask(first, count)
		committed := vmem.WholePages(b)
		vmem.Populate(committed[first*pageSize : min((first+count)*pageSize, len(committed))])
	}
}

// takeRun returns a large block, of which the first dirty bytes may not be zero, and its
// part of segment.written.
//
//go:norace
func (h *Heap) takeRun(n int, m mode) (addr uintptr, dirty int, written uint64, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	seg, first, err := h.findPages(pagesFor(n), xunsafe.AlignUp(n, h.grain))
	if err != nil {
		return 0, 0, 0, err
	}
	start, memory := first*pageSize, h.memoryOf(seg)
	dirty = memory.dirtyEnd(start, start+n, seg.clean) - start
	if err := memory.commit(start, start+n); err != nil {
		h.account.NoteIdle() // the segment may be new, and stay empty
		return 0, 0, 0, err
	}
	written = seg.written >> first & runMask(0, pagesFor(n))
	h.takePages(seg, runMask(first, pagesFor(n)))
	seg.spans[first] = span{size: n, watched: m&watched != 0}
	seg.setPages(first, pagesFor(n), largeWord(first))
	h.noteLeftovers(seg, first, start+n, start+pagesFor(n)*pageSize)
	h.tally.countAlloc(n)
	return seg.pageAddr(first), dirty, written, nil
}

//go:norace
func (h *Heap) freeLargeAndUnlock(b liveBlock) {
	first := b.page.firstPage()
	xunsafe.RaceFreeHidden(b.seg.pageAddr(first), b.size)
	b.seg.spans[first] = span{}
	h.tally.countFree(b.size)
	if !b.seg.isHuge {
		h.putPages(b.seg, first, pagesFor(b.size))
		b.unlock()
		return
	}
	excess := h.putHuge(b.seg)
	h.unmapping.Add(1)
	b.unlock()
	unmapHuge(excess)
	h.unmapping.Add(-1)
}

// resizeRun changes a large block's size in place, if the pages after it allow.
// The caller holds h.mu.
//
//go:norace
func (h *Heap) resizeRun(b liveBlock, n int) (resized, error) {
	seg, first := b.seg, b.page.firstPage()
	had, need := pagesFor(b.size), pagesFor(n)
	if first+need > segmentPages {
		return resized{}, nil
	}
	extra := runMask(first+had, max(need-had, 0))
	if seg.free&extra != extra {
		return resized{}, nil
	}
	start, memory := first*pageSize, h.memoryOf(seg)
	dirty := memory.dirtyEnd(start, start+n, seg.clean) - start
	if err := memory.commit(start, start+n); err != nil {
		return resized{}, err
	}
	if need > had {
		h.takePages(seg, extra)
		seg.setPages(first+had, need-had, b.page)
	} else if need < had {
		h.putPages(seg, first+need, had-need)
	}
	seg.spans[first].size = n
	h.noteLeftovers(seg, first, start+n, start+need*pageSize)
	return resized{seg.pageAddr(first), dirty}, nil
}
