// Package ranges keeps the books of a segregated-fit allocator that can free
// any part of what it handed out. It touches no managed memory, and is the
// engine of extent.Segregated, bytepool and compat/gomem.
//
// Only free ranges are recorded. Each is a span, which is in three structures:
//
//   - a list of its region's spans in order of position, which gives the two
//     neighbours that a freed range may overlap or merge with;
//   - a list of the spans of its size class (sizes.go), which finds a fit;
//   - a trie on its last position (index.go), which finds where in the first
//     list a freed range belongs. Taking from the low end of a span leaves that
//     key alone.
//
// Every region ends in a tail span, which may be empty and is never in the trie.
//
// Two spans get shortcuts, so that a stream of first-in, first-out buffers costs
// one addition at each end. The current span is in no size list, so Bump only
// moves its start. Extend only moves the end of the span last freed into, and
// leaves it to the next slower call to file that span again.
//
// Spans link by index, so the collector has nothing to scan. For callers that
// hide their lock from the race detector, everything is marked go:norace and
// stays away from append and copy.
package ranges

import "unsafe"

// RegionBits is the width of a position within its region, in books that have
// several: region i starts at position i<<RegionBits.
const RegionBits = 40

// MaxRegions is how many regions fit in a position.
const MaxRegions = 1 << (63 - RegionBits)

// A span is the free range [start, end). Index 0 stands for none; that span is
// empty, adjoins nothing, and takes stray writes to its links.
type span struct {
	start, end int64
	prev, next int32 // by position; next also chains unused spans

	// listPrev is 0 outside the size lists, and ^class at the head of one.
	listPrev, listNext int32
}

type region struct {
	tail  int32
	root  int32 // of the trie, or 0
	shift uint8 // a slot of the root covers 1<<shift positions
}

// Books record the free ranges of one or more regions, between which ranges
// never merge. The zero value has no region. One goroutine may call at a time.
// Callers pass only positive sizes, and ranges that lie within one region.
type Books struct {
	spans    []span
	current  int32
	freed    int32 // the span whose end a free last moved
	filedEnd int64 // the end by which the trie and the size lists know that span

	sizeLists
	regions     []region
	regionShift uint8
	branches    []branch

	unusedSpan, unusedBranch int32
}

// Init makes the books those of the one region [0, size), wholly free.
//
//go:norace
func (b *Books) Init(size int64) {
	*b = Books{regionShift: 63}
	b.current = b.addTail(0, 0, size)
}

// AddRegion adds a wholly free region of 0 < size < 1<<RegionBits under an
// unused id, and makes it the place where Bump goes on. It does not mix with Init.
//
//go:norace
func (b *Books) AddRegion(id int, size int64) {
	b.regionShift = RegionBits
	start := int64(id) << RegionBits
	tail := b.addTail(id, start, start+size)
	b.settle()
	b.makeCurrent(tail)
}

//go:norace
func (b *Books) addTail(id int, start, end int64) int32 {
	if b.spans == nil {
		b.spans = make([]span, 1, 4)
		b.spans[0] = span{start: -1, end: -1}
		b.filedEnd = -1
	}
	b.regions = Lengthen(b.regions, id+1)
	tail := b.newSpan(start, end, 0, 0)
	b.regions[id] = region{tail: tail}
	return tail
}

// RemoveRegion forgets a region that is wholly free.
//
//go:norace
func (b *Books) RemoveRegion(id int) {
	tail := b.regions[id].tail
	b.unlist(tail)
	b.retire(tail)
	b.regions[id] = region{}
}

// IsRegionFree reports whether nothing is taken from a region.
//
//go:norace
func (b *Books) IsRegionFree(id int) bool {
	return b.spans[b.regions[id].tail].start == int64(id)<<RegionBits
}

// Footprint returns the bytes of Go memory that the books hold.
//
//go:norace
func (b *Books) Footprint() int64 {
	return int64(cap(b.spans))*int64(unsafe.Sizeof(span{})) +
		int64(cap(b.branches))*int64(unsafe.Sizeof(branch{})) +
		int64(cap(b.rows))*int64(unsafe.Sizeof(row{})) +
		int64(cap(b.regions))*int64(unsafe.Sizeof(region{}))
}

// Ranges yields the start and size of each free range of the first region, in
// ascending order. It looks each up afresh, so yield may change the books.
//
//go:norace
func (b *Books) Ranges(yield func(start, size int64) bool) {
	for at := int64(0); len(b.regions) > 0 && at < b.spans[b.regions[0].tail].end; {
		b.settle()
		s := b.spans[b.firstEndingAfter(at)]
		start := max(s.start, at)
		if start == s.end || !yield(start, s.end-start) {
			return
		}
		at = s.end
	}
}

//go:norace
func (b *Books) newSpan(start, end int64, prev, next int32) int32 {
	id := b.unusedSpan
	if id != 0 {
		b.unusedSpan = b.spans[id].next
	} else {
		id = nextIndex(len(b.spans))
		b.spans = Lengthen(b.spans, len(b.spans)+1)
	}
	// Field by field: a whole span would go by way of the stack, and stall there.
	s := &b.spans[id]
	s.start, s.end, s.prev, s.next, s.listPrev = start, end, prev, next, 0
	return id
}

// insertBefore records a new span that adjoins no other.
//
//go:norace
func (b *Books) insertBefore(next int32, start, end int64) {
	prev := b.spans[next].prev
	id := b.newSpan(start, end, prev, next)
	b.spans[prev].next = id
	b.spans[next].prev = id
	b.index(id)
	b.list(id)
}

// remove forgets a span other than a tail.
//
//go:norace
func (b *Books) remove(id int32) {
	s := &b.spans[id]
	b.unlist(id)
	b.unindex(id, s.end)
	b.spans[s.prev].next = s.next
	b.spans[s.next].prev = s.prev
	b.retire(id)
}

//go:norace
func (b *Books) retire(id int32) {
	if id == b.current {
		b.current = 0
	}
	if id == b.freed {
		b.freed, b.filedEnd = 0, -1
	}
	b.spans[id].next = b.unusedSpan
	b.unusedSpan = id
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
		panic("memyard: more than 2^31 separate free ranges")
	}
	return int32(length)
}
