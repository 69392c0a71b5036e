package intern

import (
	"math/bits"
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// An index is the entries of a table. It is replaced whole to change its size.
type index struct {
	table *Table
	sets  []set
	held  atomic.Int64 // the sum of what the entries reach
}

const ways = 6

// A set has the entries for some hashes, in two cache lines. A writer makes its version odd while it
// works. A reader takes no lock, and trusts what it read only if the version was even and has not changed.
type set struct {
	version atomic.Uint32
	missed  atomic.Uint32 // see wasMissedElsewhere
	marks   [ways]mark
	entries [ways]entry
}

type entry struct {
	sizes atomic.Uint64 // a key's shape, with the packed reach in its low bits
	data  atomic.Pointer[byte]
}

// A mark is the high bits of an entry's hash above a count of its uses, or 0 if there is no entry.
type mark struct{ atomic.Uint32 }

const (
	mostUses = 7
	newUses  = 1
)

// A key is what is known of a part without comparing its bytes.
type key struct {
	shape uint64 // from the top: the number of the type, the kind, the count, and room for a reach
	hash  uint32 // as in a mark
}

const (
	reachBits = 12
	countBits = 28
	kindBits  = 3
	reachMask = 1<<reachBits - 1

	// What is beyond these stays out of the table. A part reaches more bytes than its count.
	mostReach      = 1<<countBits - 1
	mostTypeNumber = 1<<(64-kindBits-countBits-reachBits) - 1
)

func shapeOf(typeNumber uint64, kind partKind, count int) uint64 {
	return ((typeNumber<<kindBits|uint64(kind))<<countBits | uint64(count)) << reachBits
}

func newKey(shape, contentHash uint64) key {
	return key{shape, uint32((contentHash+shape>>reachBits*0x9e3779b97f4a7c15)>>32)&^mostUses | (mostUses + 1)}
}

// packReach rounds up to a floating-point number with an exponent of 5 bits and a mantissa of 7.
func packReach(reach uint64) uint64 {
	exponent := max(bits.Len64(reach)-6, 0)
	return uint64(exponent)<<7 | (reach+1<<exponent-1)>>exponent
}

func reachIn(sizes uint64) int64 { return int64(sizes&127) << (sizes & reachMask >> 7) }

func newIndex(t *Table, sets int) *index {
	x := &index{table: t, sets: make([]set, sets)}
	touch(unsafe.Pointer(&x.sets[0]), uintptr(sets)*uintptr(setBytes))
	return x
}

const setBytes = int64(unsafe.Sizeof(set{}))

func (x *index) size() int64 { return int64(len(x.sets))*setBytes + x.held.Load() }

func (x *index) setOf(hash uint32) *set { return &x.sets[uint64(hash)*uint64(len(x.sets))>>32] }

// prefetch starts to load a set. For a part that is new, waiting for that would take longer than all else.
func (x *index) prefetch(hash uint32) { xunsafe.PrefetchPair(uintptr(unsafe.Pointer(x.setOf(hash)))) }

// wayOf returns the way whose mark has a hash, or ways. It has no branch, since none could be predicted.
func (s *set) wayOf(hash uint32) int {
	matches := func(way int) uint64 { return (uint64(s.marks[way].Load()^hash) - (mostUses + 1)) >> 63 << way }
	return bits.TrailingZeros64(matches(0) | matches(1) | matches(2) | matches(3) | matches(4) | matches(5) | 1<<ways)
}

// find returns the part with that key, or nil. The caller has yet to compare its bytes.
func (x *index) find(k key) (unsafe.Pointer, *mark) {
	s := x.setOf(k.hash)
	if way := s.wayOf(k.hash); way < ways {
		version, e := s.version.Load(), &s.entries[way]
		data, shape := e.data.Load(), e.sizes.Load()&^reachMask
		if shape == k.shape && version%2 == 0 && s.version.Load() == version {
			return unsafe.Pointer(data), &s.marks[way]
		}
	}
	return nil, nil
}

// countUse reports whether this was the entry's first use. A count that is lost to a race does no harm.
func (m *mark) countUse() (isFirst bool) {
	old := m.Load()
	return old != 0 && old&mostUses < mostUses && m.CompareAndSwap(old, old+1) && old&mostUses == newUses
}

// wasMissedElsewhere reports whether the last part to miss this set had the same hash and another
// address. It takes that part's place.
func (x *index) wasMissedElsewhere(k key, source uintptr) bool {
	const addressBits = 10
	miss := k.hash/(mostUses+1)>>1<<addressBits | uint32(source)*0x9e3779b1>>(32-addressBits)
	last := x.setOf(k.hash).missed.Swap(miss)
	return last != miss && last>>addressBits == miss>>addressBits
}

func (s *set) lock() {
	for version := s.version.Load(); version%2 != 0 || !s.version.CompareAndSwap(version, version+1); version = s.version.Load() {
		runtime.Gosched()
	}
}

func (s *set) unlock() { s.version.Add(1) }

// enter adds a part in place of one with its hash, or else of the least used of its set. It returns
// the change in what is held.
func (x *index) enter(k key, data unsafe.Pointer, reach uint64) int64 {
	return x.put(k.hash|newUses, (*byte)(data), k.shape|packReach(reach))
}

func (x *index) put(newMark uint32, data *byte, sizes uint64) (change int64) {
	s := x.setOf(newMark)
	s.lock()
	way := s.wayOf(newMark)
	if way == ways {
		way = s.leastUsed()
	}
	e := &s.entries[way]
	s.marks[way].Store(newMark)
	e.data.Store(data)
	old := e.sizes.Swap(sizes)
	s.unlock()
	return reachIn(sizes) - reachIn(old)
}

// leastUsed returns the way to give up. If all have been used, each loses a use, so that what was
// once shared makes room in the end.
func (s *set) leastUsed() (least int) {
	fewest := uint32(mostUses + 1)
	first := int(s.version.Load() / 2 % ways) // so that equals take turns
	for i := range ways {
		way := (first + i) % ways
		if m := s.marks[way].Load(); m == 0 {
			return way
		} else if m&mostUses < fewest {
			least, fewest = way, m&mostUses
		}
	}
	for way := 0; fewest > newUses && way < ways; way++ {
		s.marks[way].Add(^uint32(0))
	}
	return least
}

// age halves the counts of a set, and removes the entries whose count was 0. It returns what they reached.
func (s *set) age() (freed int64) {
	s.lock()
	defer s.unlock()
	for way := range s.marks {
		if m := s.marks[way].Load(); m&mostUses != 0 {
			s.marks[way].Store(m&^mostUses | m&mostUses/2)
		} else if m != 0 {
			s.marks[way].Store(0)
			s.entries[way].data.Store(nil)
			freed += reachIn(s.entries[way].sizes.Swap(0))
		}
	}
	return freed
}

// resized returns an index with the same entries, as far as they fit. What is entered into x meanwhile is lost.
func (x *index) resized(sets int) *index {
	next, held := newIndex(x.table, sets), int64(0)
	for i := range x.sets {
		s := &x.sets[i]
		s.lock()
		for way := range s.marks {
			if m, e := s.marks[way].Load(), &s.entries[way]; m != 0 {
				held += next.put(m, e.data.Load(), e.sizes.Load())
			}
		}
		s.unlock()
	}
	next.held.Store(held)
	return next
}
