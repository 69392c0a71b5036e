package malloc

import (
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A segment with small blocks has a second mapping, which its spans share out in
// units. A unit serves up to 64 blocks. It is 64 states, in the first part of the
// mapping, and one word in the second part with a bit for each block that is free in
// its span. Units are taken lowest first, so only as much of the mapping is resident
// as the blocks need. They form 64 rows of 64. A span needs one row at most and a
// segment has 64 spans at most, so there is always room.
const (
	unitBlocks    = 64
	unitStateSize = unitBlocks * 4
	unitCount     = segmentPages * 64
	freeBitsStart = unitCount * unitStateSize
	statesSize    = freeBitsStart + pageSize

	leastStatePages = 2 // OS pages that one unit commits, one in each part
)

type unitTable struct {
	used     [segmentPages]uint64 // a row of units each
	resident [statesSize / pageSize]uint16
}

//go:norace
func (s *segment) stateMemory() residency {
	return residency{account: s.owner, base: s.states, words: s.unitTable.resident[:], grain: vmem.PageSize()}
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
	for findRun(^seg.unitTable.used[row], count) == 64 {
		row++
	}
	first = row*64 + findRun(^seg.unitTable.used[row], count)
	memory := seg.stateMemory()
	if err := memory.commit(first*unitStateSize, (first+count)*unitStateSize); err != nil {
		return 0, err
	}
	if err := memory.commit(freeBitsStart+first*8, freeBitsStart+(first+count)*8); err != nil {
		return 0, err
	}
	seg.unitTable.used[row] |= runMask(first%64, count)
	return first, nil
}

//go:norace
func (s *segment) putUnits(first, count int) {
	s.unitTable.used[first/64] &^= runMask(first%64, count)
}

// sweepUnits gives back the OS pages that no span's units are on. They stay
// readable, because a bad free may be about to read one. The caller holds h.mu.
//
//go:norace
func (h *Heap) sweepUnits(seg *segment) {
	if seg.states == 0 {
		return
	}
	memory, start := seg.stateMemory(), 0
	release := func(end, freeBitsEnd int) {
		memory.discard(start*unitStateSize, end*unitStateSize)
		memory.discard(freeBitsStart+start*8, freeBitsEnd)
	}
	for row, used := range seg.unitTable.used {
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

// unmapStates follows unmap. If a pinned free may have found the segment before that,
// the pages go back now, and the addresses after the next stop of the world.
//
//go:norace
func (s *segment) unmapStates(mayBeRead bool) {
	if s.states == 0 {
		return
	}
	mapping := xunsafe.BytesAt(s.states, statesSize)
	s.owner.Reserved.Add(-statesSize)
	if mayBeRead {
		s.stateMemory().discard(0, statesSize)
		vmem.ReleaseAfterPins(mapping)
		requestTick()
	} else {
		vmem.Release(mapping)
		s.owner.Refund(account.Mapped, int64(s.stateMemory().committed()))
	}
}
