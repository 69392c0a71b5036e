// Package ranges records which ranges of some memory are free, and which slab
// holds an address. It never touches that memory. It is the engine of
// extent.Segregated, bytepool and compat/gomem.
//
// # The free list
//
// A [FreeList] is a segregated-fit allocator that can free any part of what it handed
// out. It covers one or more areas. An area is a contiguous range of positions:
// one slab, or all the offsets of an extent allocator. Only free ranges, called
// holes, are recorded. Each hole is in three structures:
//
//   - a list of its area's holes in order of position, which gives the two
//     neighbours that a freed range may overlap or merge with;
//   - a list of the holes of its size class (sizes.go), which finds a fit;
//   - a trie keyed by its last position (index.go), which finds where in the first
//     list a freed range belongs. Allocating from the low end of a hole leaves
//     that key alone. An area gets its trie only when it needs one (walk.go).
//
// Every area ends in a tail hole, which may be empty and is never in the trie.
//
// Two holes get shortcuts, so that a stream of first-in, first-out buffers costs
// one addition to allocate and one to free. The current hole, which allocations
// come from, is in no size list, so Bump only moves its start. Extend only moves
// the end of the hole last freed into; the next slower call updates the trie and
// the size lists for it.
//
// Holes link by index, so the collector has nothing to scan.
//
// # Directory
//
// A [Directory] is a hash table from addresses to slabs. It turns a freed slice
// into the area and position that the free list needs.
//
// # The race detector
//
// Callers hide their lock from the race detector, so that it does not order their
// users' accesses. Everything here is therefore marked go:norace, and avoids
// append, copy and maps, which the detector sees regardless.
package ranges

import (
	"errors"
	"unsafe"
)

// AreaBits is the width of a position within its area, in a free list that has
// several: area i starts at position i<<AreaBits.
const AreaBits = 40

// MaxAreas is how many areas fit in a position.
const MaxAreas = 1 << (63 - AreaBits)

// A hole is the free range [start, end). Index 0 stands for none. That hole is
// empty and adjoins nothing, and its links may be written, which saves tests for 0.
type hole struct {
	start, end int64
	prev, next int32 // by position; next also chains unused holes

	// listPrev is 0 outside the size lists, and ^class at the head of one.
	listPrev, listNext int32
}

type area struct {
	tail  int32
	root  int32 // of the trie, or 0 while the area does without one (walk.go)
	shift uint8 // a slot of the root covers 1<<shift positions

	// These two are 0 while there is a trie.
	unindexed  int32 // the holes besides the tail
	savedSteps int32 // how far lookups may still walk
}

// A FreeList records the free ranges of one or more areas, between which ranges
// never merge. The zero value has no area. One goroutine may call at a time.
// Callers pass only positive sizes, and ranges that lie within one area.
type FreeList struct {
	holes    []hole
	current  int32
	freed    int32 // the hole whose end a free last moved
	filedEnd int64 // the end of that hole as the trie and the size lists last saw it

	sizeLists
	areas     []area
	areaShift uint8
	branches  []branch

	unusedHole, unusedBranch int32
}

// Init makes the free list that of the one area [0, size), wholly free.
//
//go:norace
func (b *FreeList) Init(size int64) {
	*b = FreeList{areaShift: 63}
	b.current = b.addTail(0, 0, size)
}

// AddArea adds a wholly free area of 0 < size < 1<<AreaBits under an unused id,
// and makes it the current hole. A free list that was set up by Init cannot take one.
//
//go:norace
func (b *FreeList) AddArea(id int, size int64) {
	b.areaShift = AreaBits
	start := int64(id) << AreaBits
	tail := b.addTail(id, start, start+size)
	b.updateIndexes()
	b.makeCurrent(tail)
}

//go:norace
func (b *FreeList) addTail(id int, start, end int64) int32 {
	if b.holes == nil {
		b.holes = make([]hole, 1, 4)
		b.holes[0] = hole{start: -1, end: -1}
		b.filedEnd = -1
	}
	b.areas = Lengthen(b.areas, id+1)
	tail := b.newHole(start, end, 0, 0)
	b.areas[id] = area{tail: tail}
	return tail
}

// RemoveArea forgets an area that is wholly free.
//
//go:norace
func (b *FreeList) RemoveArea(id int) {
	tail := b.areas[id].tail
	b.unlist(tail)
	b.retire(tail)
	b.areas[id] = area{}
}

// IsAreaFree reports whether nothing is taken from an area.
//
//go:norace
func (b *FreeList) IsAreaFree(id int) bool {
	return b.holes[b.areas[id].tail].start == int64(id)<<AreaBits
}

// Footprint returns the bytes of Go memory that the free list holds.
//
//go:norace
func (b *FreeList) Footprint() int64 {
	return int64(cap(b.holes))*int64(unsafe.Sizeof(hole{})) +
		int64(cap(b.branches))*int64(unsafe.Sizeof(branch{})) +
		int64(cap(b.firstChild))*int64(unsafe.Sizeof(int32(0))) +
		int64(cap(b.rows))*int64(unsafe.Sizeof(row{})) +
		int64(cap(b.areas))*int64(unsafe.Sizeof(area{}))
}

// Ranges yields the start and size of each free range of the first area, in
// ascending order. It looks each up afresh, so yield may change the free list.
//
//go:norace
func (b *FreeList) Ranges(yield func(start, size int64) bool) {
	for at := int64(0); len(b.areas) > 0 && at < b.holes[b.areas[0].tail].end; {
		b.updateIndexes()
		s := b.holes[b.firstEndingAfter(at)]
		start := max(s.start, at)
		if start == s.end || !yield(start, s.end-start) {
			return
		}
		at = s.end
	}
}

//go:norace
func (b *FreeList) newHole(start, end int64, prev, next int32) int32 {
	id := b.unusedHole
	if id != 0 {
		b.unusedHole = b.holes[id].next
	} else {
		id = nextIndex(len(b.holes))
		b.holes = Lengthen(b.holes, len(b.holes)+1)
	}
	// Assigning a whole struct would copy it through the stack, which stalls the processor.
	s := &b.holes[id]
	s.start, s.end, s.prev, s.next, s.listPrev = start, end, prev, next, 0
	return id
}

// insertBefore records a new hole that adjoins no other.
//
//go:norace
func (b *FreeList) insertBefore(next int32, start, end int64) {
	prev := b.holes[next].prev
	id := b.newHole(start, end, prev, next)
	b.holes[prev].next = id
	b.holes[next].prev = id
	b.index(id)
	b.list(id)
}

// remove forgets a hole other than a tail.
//
//go:norace
func (b *FreeList) remove(id int32) {
	s := &b.holes[id]
	b.unlist(id)
	b.unindex(id, s.end)
	b.holes[s.prev].next = s.next
	b.holes[s.next].prev = s.prev
	b.retire(id)
}

//go:norace
func (b *FreeList) retire(id int32) {
	if id == b.current {
		b.current = 0
	}
	if id == b.freed {
		b.freed, b.filedEnd = 0, -1
	}
	b.holes[id].next = b.unusedHole
	b.unusedHole = id
}

// Lengthen returns s with at least n elements. It stands in for append, whose
// copying the race detector sees even in a go:norace function.
//
//go:norace
func Lengthen[T any](s []T, n int) []T {
	if n <= cap(s) {
		return s[:max(n, len(s))]
	}
	longer := make([]T, n, max(n, 2*cap(s)))
	for i := 0; i != len(s); i++ {
		longer[i] = s[i]
	}
	return longer
}

func nextIndex(length int) int32 {
	if length >= 1<<31-1 {
		panic(errors.New("memyard: more than 2^31 separate free ranges; split the space between allocators"))
	}
	return int32(length)
}
