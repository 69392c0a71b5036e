package malloc

import (
	"sync/atomic"
	"unsafe"

	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/owner/hugepage"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

const (
	pageShift    = 16
	pageSize     = 1 << pageShift
	segmentShift = 22
	segmentSize  = 1 << segmentShift
	segmentPages = segmentSize / pageSize // one bit each of a uint64
	allPages     = 1<<segmentPages - 1

	segmentHeaderSize = int64(unsafe.Sizeof(segment{}))
)

// A segment describes one mapping: 64 pages, or one huge block. It is Go memory,
// so a bad free can still read it safely after the mapping is gone. Its pointers come first, and the collector skips the rest.
type segment struct {
	nextUnswept *segment               // in Heap.unswept; written by whoever sets isListed
	links       [linkCount]segmentLink // guarded by Heap.mu
	_           [64]byte               // keeps those writes off the cache line that every free reads

	owner  *account.Account // names the heap without keeping it alive
	base   uintptr
	size   int     // of the mapping
	states uintptr // the mapping that units.go describes; set before the first span
	pages  [segmentPages]atomic.Uint64

	// spans is indexed by first page. An entry and its pages' part of resident are
	// guarded by the span's shard, and otherwise by Heap.mu.
	spans    [segmentPages]span
	resident [segmentPages]uint16

	// Guarded by Heap.mu. The masks have a bit for each page.
	free          uint64
	idle          uint64 // free, and not yet given back to the OS
	aged          uint64 // idle since before the last tick
	written       uint64 // free, and was written all over when a tick gave it back
	clean         uint64 // idle, and not used since it came in a huge page
	unitTable     unitTable
	isHuge        bool
	hugeCommitted int

	// unsplit has a bit for each huge page that was fetched and is still whole.
	unsplit atomic.Uint64

	// Spans and large blocks that may cover idle OS pages, by first page.
	unswept     atomic.Uint64
	unsweptAged uint64      // those that were marked at the last tick; guarded by Heap.sweeping
	isListed    atomic.Bool // in Heap.unswept
}

// A span is a run of pages that holds small blocks of one class, or one large block.
type span struct {
	next, prev uintptr // starts of the neighbours in a shard's list
	size       int     // of a live large block, as asked for; otherwise 0
	freeBlocks uint16
	firstFree  uint8 // no unit below this one has a free block
	watched    bool  // as stateWatched, for a large block
}

//go:norace
func (s *segment) pageAt(addr uintptr) pageWord {
	return pageWord(s.pages[addr>>pageShift%segmentPages].Load())
}

//go:norace
func (s *segment) blockAt(w pageWord, addr uintptr) smallBlock {
	return smallBlock{addr, s.states + 4*w.stateIndex(addr%segmentSize)}
}

//go:norace
func (s *segment) pageAddr(page int) uintptr { return s.base + uintptr(page)<<pageShift }

//go:norace
func (s *segment) bytes() []byte { return xunsafe.BytesAt(s.base, s.size) }

//go:norace
func (s *segment) setPages(first, count int, w pageWord) {
	for page := first; page < first+count; page++ {
		s.pages[page].Store(uint64(w))
	}
}

func pagesFor(n int) int { return (n + pageSize - 1) / pageSize }

// mapSegment reserves size bytes, a multiple of segmentSize. It first checks that the
// budget also has room for the need bytes that the caller is about to commit, so
// that a refused request leaves no mapping behind.
//
//go:norace
func (h *Heap) mapSegment(size, align, need int) (*segment, error) {
	if err := vmem.CheckSize(size); err != nil {
		return nil, account.Refused(err)
	}
	if err := h.account.Charge(account.GoHeap, segmentHeaderSize+int64(need)); err != nil {
		return nil, err
	}
	h.account.Refund(account.GoHeap, int64(need))
	mapping, err := hugepage.Reserve(size, max(align, segmentSize), h.grain)
	if err != nil {
		h.account.Refund(account.GoHeap, segmentHeaderSize)
		return nil, account.Refused(err)
	}
	seg := &segment{owner: h.account, base: xunsafe.Address(mapping), size: size}
	h.account.Reserved.Add(int64(size))
	setSegment(seg.base, size, seg)
	return seg, nil
}

// unmap releases a segment that the heap no longer uses, except for its states.
//
//go:norace
func (s *segment) unmap() {
	setSegment(s.base, s.size, &unmapped)
	vmem.Release(s.bytes())
	s.owner.Reserved.Add(-int64(s.size))
	s.owner.Refund(account.Mapped, int64(s.hugeCommitted+residency{words: s.resident[:]}.committed()))
	s.owner.Refund(account.GoHeap, segmentHeaderSize)
}

// A segmentList is linked through one of each segment's links.
type segmentList struct{ head *segment }

// The links of a segment.
const (
	heapLink = iota // for Heap.segments, liveHuge or idleHuge
	freeLink        // for Heap.byFreeRun
	idleLink        // for Heap.byIdleRun
	linkCount
)

type segmentLink struct {
	next, prev *segment
	run        int // the list of a runIndex that the segment is in, or 0
}

//go:norace
func (l *segmentList) push(seg *segment, link int) {
	seg.links[link].next, seg.links[link].prev = l.head, nil
	if l.head != nil {
		l.head.links[link].prev = seg
	}
	l.head = seg
}

//go:norace
func (l *segmentList) remove(seg *segment, link int) {
	next, prev := seg.links[link].next, seg.links[link].prev
	if next != nil {
		next.links[link].prev = prev
	}
	if prev != nil {
		prev.links[link].next = next
	} else {
		l.head = next
	}
	seg.links[link] = segmentLink{}
}
