package intern

import (
	"runtime"
	"sync/atomic"
	"unsafe"
)

// An index is the entries of a table. It is replaced whole to change its size.
type index struct {
	table *Table
	sets  []set
	held  atomic.Int64 // the sum of what the entries reach
}

const ways = 7

// A set has the entries for some hashes. A writer makes its version odd while it works. A reader
// takes no lock, and trusts what it read only if the version was even and has not changed.
type set struct {
	version atomic.Uint32
	marks   [ways]mark
	missed  atomic.Uint64 // see wasMissedElsewhere
	entries [ways]entry
}

type entry struct {
	sizes atomic.Uint64 // the count in the high half, and the reach in the low
	data  atomic.Pointer[byte]
	id    atomic.Uintptr
}

// A mark is the high bits of an entry's hash above a count of its uses, or 0 if there is no entry.
type mark struct{ atomic.Uint32 }

const (
	mostUses = 7
	newUses  = 1
)

// A key is what is known of a part without comparing its bytes.
type key struct {
	id    uintptr // the type and the kind
	count uint32
	hash  uint32 // as in a mark
}

func newKey(id uintptr, count int, contentHash uint64) key {
	hash := uint32((contentHash + uint64(id)*0x9e3779b97f4a7c15) >> 32)
	return key{id, uint32(count), hash&^mostUses | (mostUses + 1)}
}

func newIndex(t *Table, sets int) *index { return &index{table: t, sets: make([]set, sets)} }

const setBytes = int64(unsafe.Sizeof(set{}))

func (x *index) size() int64 { return int64(len(x.sets))*setBytes + x.held.Load() }

func (x *index) setOf(hash uint32) *set { return &x.sets[uint64(hash)*uint64(len(x.sets))>>32] }

// find returns the part with that key for which isEqual holds, or nil.
func (x *index) find(k key, isEqual func(unsafe.Pointer) bool) (unsafe.Pointer, *mark) {
	s := x.setOf(k.hash)
	for way := range s.marks {
		if s.marks[way].Load()&^mostUses != k.hash {
			continue
		}
		version, e := s.version.Load(), &s.entries[way]
		data, isAlike := unsafe.Pointer(e.data.Load()), e.id.Load() == k.id && uint32(e.sizes.Load()>>32) == k.count
		if isAlike && data != nil && version%2 == 0 && s.version.Load() == version && isEqual(data) {
			return data, &s.marks[way]
		}
	}
	return nil, nil
}

func (m *mark) isFull() bool { return m.Load()&mostUses == mostUses }

// countUse reports whether this was the entry's first use. A count that is lost to a race does no harm.
func (m *mark) countUse() (isFirst bool) {
	old := m.Load()
	return old != 0 && old&mostUses < mostUses && m.CompareAndSwap(old, old+1) && old&mostUses == newUses
}

// wasMissedElsewhere reports whether the last part to miss this set had the same hash and another
// address. It takes that part's place.
func (x *index) wasMissedElsewhere(k key, source unsafe.Pointer) bool {
	miss := uint64(k.hash)<<32 | uint64(uint32(uintptr(source)))
	last := x.setOf(k.hash).missed.Swap(miss)
	return last != miss && last>>32 == miss>>32
}

func (s *set) lock() {
	for version := s.version.Load(); version%2 != 0 || !s.version.CompareAndSwap(version, version+1); version = s.version.Load() {
		runtime.Gosched()
	}
}

func (s *set) unlock() { s.version.Add(1) }

// enter adds a part in place of the least used of its set, and returns the change in what is held.
func (x *index) enter(k key, data unsafe.Pointer, reach uint32) int64 {
	return x.put(k.hash|newUses, k.id, (*byte)(data), uint64(k.count)<<32|uint64(reach))
}

func (x *index) put(newMark uint32, id uintptr, data *byte, sizes uint64) (change int64) {
	s := x.setOf(newMark)
	s.lock()
	way := s.leastUsed()
	e := &s.entries[way]
	s.marks[way].Store(newMark)
	e.data.Store(data)
	e.id.Store(id)
	old := e.sizes.Swap(sizes)
	s.unlock()
	return int64(uint32(sizes)) - int64(uint32(old))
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
			freed += int64(uint32(s.entries[way].sizes.Swap(0)))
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
				held += next.put(m, e.id.Load(), e.data.Load(), e.sizes.Load())
			}
		}
		s.unlock()
	}
	next.held.Store(held)
	return next
}
