package malloc

import (
	"math"
	"math/bits"
	"sync/atomic"

	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A residency is a mapping, with a bitmap of the parts that are committed and so
// charged. What is not committed is known to be zero. The bitmap has a bit for each
// 4 KiB and a word for each page, so that pages can be under different locks.
type residency struct {
	account *account.Account
	base    uintptr
	words   []uint16
	grain   int            // the unit of committing: an OS page or a huge page
	unsplit *atomic.Uint64 // segment.unsplit, or nil
	eager   bool           // commit makes pages resident too
}

const bitSize = pageSize / 16

//go:norace
func (h *Heap) memoryOf(seg *segment) residency {
	return residency{account: h.account, base: seg.base, words: seg.resident[:], grain: h.grain, unsplit: &seg.unsplit}
}

// bitsOf returns the bits of one word that lie between two offsets.
func bitsOf(word, start, end int) uint16 {
	first := max(start-word*pageSize, 0) / bitSize
	limit := min(end-word*pageSize, pageSize) / bitSize
	return uint16(runMask(first, limit-first))
}

// count returns the committed bytes between two offsets, multiples of bitSize.
//
//go:norace
func (r residency) count(start, end int) int {
	n := 0
	for word := start / pageSize; word*pageSize < end; word++ {
		n += bits.OnesCount16(r.words[word] & bitsOf(word, start, end))
	}
	return n * bitSize
}

func (r residency) committed() int { return r.count(0, len(r.words)*pageSize) }

// dirtyEnd returns an offset, from start to end, past which all is zero. start
// must be the start of a page. The clean pages are zero though committed.
//
//go:norace
func (r residency) dirtyEnd(start, end int, clean uint64) int {
	for word := (end - 1) / pageSize; word*pageSize >= start; word-- {
		if r.words[word] != 0 && clean>>word&1 == 0 {
			return min(end, word*pageSize+bits.Len16(r.words[word])*bitSize)
		}
	}
	return start
}

// writtenPages returns those of some free pages whose last user seems to have written all
// their OS pages.
//
//go:norace
func (r residency) writtenPages(pages uint64) (written uint64) {
	for ; pages != 0 && r.grain < pageSize; pages &= pages - 1 {
		page := bits.TrailingZeros64(pages)
		start, third := r.base+uintptr(page)*pageSize, uintptr(xunsafe.AlignDown(pageSize/3, r.grain))
		if r.words[page] == math.MaxUint16 && looksWritten(start+third) && looksWritten(start+2*third) {
			written |= 1 << page
		}
	}
	return written
}

func looksWritten(osPage uintptr) bool {
	return vmem.LooksWritten(xunsafe.BytesAt(osPage, vmem.PageSize()))
}

// commit makes the bytes between two offsets usable.
//
//go:norace
func (r residency) commit(start, end int) error {
	start, end = xunsafe.AlignDown(start, r.grain), xunsafe.AlignUp(end, r.grain)
	missing := int64(end - start - r.count(start, end))
	if missing == 0 {
		return nil
	}
	if err := r.account.Charge(account.Mapped, missing); err != nil {
		return err
	}
	pages := xunsafe.BytesAt(r.base+uintptr(start), end-start)
	if err := vmem.Commit(pages); err != nil {
		r.account.Refund(account.Mapped, missing)
		return account.Refused(err)
	}
	if r.eager && missing > 2*int64(r.grain) {
		vmem.Populate(pages)
	}
	for word := start / pageSize; word*pageSize < end; word++ {
		// With huge pages, a word that is full already may be under another lock, so it is not written.
		if add := bitsOf(word, start, end) &^ r.words[word]; add != 0 {
			r.words[word] |= add
		}
	}
	return nil
}

// release gives back the whole OS pages between two offsets, through
// vmem.Decommit or vmem.Discard.
//
//go:norace
func (r residency) release(start, end int, giveBack func(pages []byte)) {
	start, end = xunsafe.AlignUp(start, r.grain), xunsafe.AlignDown(end, r.grain)
	if start >= end {
		return
	}
	held := r.count(start, end)
	if held == 0 {
		return
	}
	r.breakUp(start, end)
	giveBack(xunsafe.BytesAt(r.base+uintptr(start), end-start))
	for word := start / pageSize; word*pageSize < end; word++ {
		r.words[word] &^= bitsOf(word, start, end)
	}
	r.account.Refund(account.Mapped, int64(held))
}

// discard is release for pages that must stay readable. It skips those that are
// not committed, since vmem.Discard may write to what it is given.
//
//go:norace
func (r residency) discard(start, end int) {
	start, end = xunsafe.AlignUp(start, r.grain), xunsafe.AlignDown(end, r.grain)
	for page := start; page < end; page += r.grain {
		if r.count(page, page+r.grain) == 0 {
			r.release(start, page, vmem.Discard)
			start = page + r.grain
		}
	}
	r.release(start, end, vmem.Discard)
}
