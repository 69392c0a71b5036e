package malloc

import (
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A segment with small blocks has a second mapping, handed out to its spans in
// units. A unit is 64 states, and further on one word with a bit for each of
// those blocks that is free in its span. Units are taken lowest first, so only
// as much of the mapping is resident as the blocks need. They come in 64 rows of
// 64, and a span needs one row at most, so there is always room.
const (
	unitBlocks    = 64
	unitStateSize = unitBlocks * 4
	unitCount     = segmentPages * 64
	freeBitsStart = unitCount * unitStateSize
	statesSize    = freeBitsStart + pageSize
)

type stateBooks struct {
	used     [segmentPages]uint64 // a row of units each
	resident [statesSize / pageSize]uint16
}

//go:norace
func (h *Heap) statesOf(seg *segment) residency {
	return residency{account: h.account, base: seg.states, words: seg.stateBooks.resident[:], grain: vmem.PageSize()}
}

// freeBits returns the word of a unit that says which blocks are free in the span.
//
//go:norace
func (s *segment) freeBits(unit int) *uint64 {
	return (*uint64)(xunsafe.Pointer(s.states + freeBitsStart + uintptr(unit)*8))
}

// takeUnits returns the first of count units, whose states are all 0. The caller
// holds h.mu.
//
//go:norace
func (h *Heap) takeUnits(seg *segment, count int) (first int, err error) {
	if seg.states == 0 {
		mapping, err := vmem.Reserve(statesSize, 0)
		if err != nil {
			return 0, account.Refused(err)
		}
		seg.states = xunsafe.Address(mapping)
		h.account.Reserved.Add(statesSize)
	}
	row := 0
	for findRun(^seg.stateBooks.used[row], count) == 64 {
		row++
	}
	first = row*64 + findRun(^seg.stateBooks.used[row], count)
	memory := h.statesOf(seg)
	if err := memory.commit(first*unitStateSize, (first+count)*unitStateSize); err != nil {
		return 0, err
	}
	if err := memory.commit(freeBitsStart+first*8, freeBitsStart+(first+count)*8); err != nil {
		return 0, err
	}
	seg.stateBooks.used[row] |= runMask(first%64, count)
	return first, nil
}

//go:norace
func (s *segment) putUnits(first, count int) {
	s.stateBooks.used[first/64] &^= runMask(first%64, count)
}

// sweepUnits gives back the OS pages that no span's units are on. They stay
// readable, for a bad free that is on its way to one. The caller holds h.mu.
//
//go:norace
func (h *Heap) sweepUnits(seg *segment) {
	if seg.states == 0 {
		return
	}
	memory, start := h.statesOf(seg), 0
	release := func(end, freeBitsEnd int) {
		memory.discard(start*unitStateSize, end*unitStateSize)
		memory.discard(freeBitsStart+start*8, freeBitsEnd)
	}
	for row, used := range seg.stateBooks.used {
		for used != 0 {
			first, count := lowestRun(used)
			used &^= runMask(first, count)
			first += row * 64
			release(first, freeBitsStart+first*8)
			start = first + count
		}
	}
	release(unitCount, statesSize)
}

//go:norace
func (h *Heap) unmapStates(seg *segment) {
	if seg.states != 0 {
		vmem.Release(xunsafe.BytesAt(seg.states, statesSize))
		h.account.Reserved.Add(-statesSize)
		h.account.Refund(account.Mapped, int64(h.statesOf(seg).committed()))
	}
}
