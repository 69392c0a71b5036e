package xunsafe

import (
	"iter"
	"math/bits"
	"math/rand/v2"
	"reflect"
	"runtime"
	"unsafe"
)

// The maps built here lie in memory that the collector does not scan, so their
// addresses are stored as numbers. They must never be written to again, but they
// keep every rule of the runtime's own, because maps.Clone copies them as they are
// and the clone may be written to.

const (
	mapHeaderSize = (unsafe.Sizeof(mapHeader{}) + 7) &^ 7
	mapTableSize  = (unsafe.Sizeof(mapTable{}) + 7) &^ 7
	mostPerTable  = mostTableSlots * 7 / 8
)

// tablesFor returns the tables of a map of more than GroupSlots entries. Where there
// are several, the mean load leaves each at least 4.6 standard deviations of room.
func tablesFor(entries int) (tables, groupsEach uintptr) {
	if entries <= mostPerTable {
		return 1, 1 << bits.Len(uint((entries+6)/7-1))
	}
	meanLoad := 768
	if entries > 1<<24 {
		meanLoad = 700
	}
	return 1 << bits.Len(uint((entries-1)/meanLoad)), mostTableSlots / GroupSlots
}

// Size returns the bytes that a map of so many entries takes. The values that its slots
// hold indirectly lie at its end.
func (l *MapLayout) Size(entries int) uint64 {
	return l.slotsEnd(entries) + l.Key.indirectSize(entries) + l.Elem.indirectSize(entries)
}

func (l *MapLayout) slotsEnd(entries int) uint64 {
	size := uint64(mapHeaderSize)
	if entries > GroupSlots {
		tables, groups := tablesFor(entries)
		size += uint64(tables) * uint64(8+mapTableSize+groups*l.groupSize)
	} else if entries > 0 {
		size += uint64(l.groupSize)
	}
	return (size + 7) &^ 7
}

func (c *Column) indirectSize(entries int) uint64 {
	if !c.IsIndirect {
		return 0
	}
	return (uint64(entries)*uint64(c.size) + 7) &^ 7
}

// A Row is values that lie at equal distances.
type Row struct{ Start, Stride uintptr }

// At returns the address of one value.
func (r Row) At(i int) unsafe.Pointer { return Pointer(r.Start + uintptr(i)*r.Stride) }

// Entries are what a map is built from.
type Entries struct {
	Keys, Elems Row
	Hashes      []uintptr // scratch, one for each entry

	// IsProvisional says that the keys cannot be hashed yet. The map can then be iterated
	// and no more, until it is built again.
	IsProvisional bool
}

// Build makes a map at m, which has Size zero bytes. A small map has its entries in
// their order in its first slots, and nothing after those is written.
//
// It reports false if two keys are equal.
func (l *MapLayout) Build(m unsafe.Pointer, e *Entries) bool {
	h, n := (*mapHeader)(m), len(e.Hashes)
	if h.used, h.seed = uint64(n), newSeed(); n == 0 {
		return true
	}
	h.directory = uintptr(m) + mapHeaderSize
	keys, elems := e.Keys, e.Elems
	if l.Key.IsIndirect || l.Elem.IsIndirect {
		end := uintptr(m) + uintptr(l.slotsEnd(n))
		keys, elems = l.Key.moveIfIndirect(keys, n, end), l.Elem.moveIfIndirect(elems, n, end+uintptr(l.Key.indirectSize(n)))
	}
	if l.hashAll(e, h.seed); n <= GroupSlots {
		return l.fillGroup(h.directory, keys, elems, e)
	}
	l.layTables(h)
	// Only hundreds of equal keys crowd into one table under every seed.
	for attempt := 0; !h.countLoads(e.Hashes); attempt++ {
		if attempt == 16 {
			return false
		}
		h.seed = newSeed()
		l.hashAll(e, h.seed)
	}
	return l.fillTables(h, keys, elems, e)
}

// newSeed returns a seed whose top bits are 10. So it is no address on a 64-bit CPU.
func newSeed() uintptr { return uintptr(rand.Uint64()>>2 | 1<<63) }

func (l *MapLayout) hashAll(e *Entries, seed uintptr) {
	for i := range e.Hashes {
		if e.IsProvisional {
			e.Hashes[i] = uintptr((uint64(i) + uint64(seed)) * 0x9e3779b97f4a7c15 >> (64 - hashBits()))
		} else {
			e.Hashes[i] = l.hash(e.Keys.At(i), seed)
		}
	}
}

func (c *Column) moveIfIndirect(values Row, n int, to uintptr) Row {
	if !c.IsIndirect {
		return values
	}
	moved := Row{to, c.size}
	for i := range n {
		copy(BytesAt(uintptr(moved.At(i)), int(c.size)), BytesAt(uintptr(values.At(i)), int(c.size)))
	}
	return moved
}

func (l *MapLayout) fillGroup(group uintptr, keys, elems Row, e *Entries) bool {
	*control(group) = unusedSlots
	for i := range e.Hashes {
		if !l.add(group, keys.At(i), elems.At(i), e.Hashes[i], e.IsProvisional) {
			return false
		}
	}
	return true
}

// add puts an entry in the first unused slot of a group, unless the group has its key.
func (l *MapLayout) add(group uintptr, key, elem unsafe.Pointer, hash uintptr, isProvisional bool) bool {
	word := *control(group)
	if !isProvisional && l.has(group, key, hash) {
		return false
	}
	slot := firstSlot(word & unusedSlots)
	*control(group) = word&^(0xff<<(8*slot)) | uint64(hash&0x7f)<<(8*slot)
	l.Key.store(group, slot, key)
	l.Elem.store(group, slot, elem)
	return true
}

func (l *MapLayout) has(group uintptr, key unsafe.Pointer, hash uintptr) bool {
	const ones = 0x0101010101010101
	// A byte is zero here only in a used slot with the same 7 bits. The borrow may flag a
	// few more slots, which are in use too.
	differences := *control(group) ^ ones*uint64(hash&0x7f)
	for alike := (differences - ones) &^ differences & unusedSlots; alike != 0; alike &= alike - 1 {
		if l.equal(key, l.Key.value(group, firstSlot(alike))) {
			return true
		}
	}
	return false
}

// OwnPointers yields the words of a built map that point into the map itself.
func (l *MapLayout) OwnPointers(m unsafe.Pointer) iter.Seq[uintptr] {
	return func(yield func(uintptr) bool) {
		h := (*mapHeader)(m)
		more := yield(uintptr(m) + unsafe.Offsetof(h.directory))
		for i := range uintptr(h.tables) {
			more = more && yield(h.directory+i*WordSize) && yield(uintptr(unsafe.Pointer(&h.table(i).groups)))
		}
		for _, c := range [2]*Column{&l.Key, &l.Elem} {
			for part := 0; c.IsIndirect && part < MapParts(m); part++ {
				for s := range l.Slots(m, part) {
					more = more && yield(uintptr(s/GroupSlots)+c.Offset+uintptr(s%GroupSlots)*c.Stride)
				}
			}
		}
	}
}

func (l *MapLayout) layTables(h *mapHeader) {
	tables, groups := tablesFor(int(h.used))
	h.tables, h.globalDepth = int(tables), uint8(bits.TrailingZeros(uint(tables)))
	h.globalShift = hashBits() - h.globalDepth
	firstTable := h.directory + tables*8
	firstGroup := firstTable + tables*mapTableSize
	for i := range tables {
		*(*uintptr)(Pointer(h.directory + i*WordSize)) = firstTable + i*mapTableSize
		*h.table(i) = mapTable{
			capacity: uint16(groups * GroupSlots), localDepth: h.globalDepth, index: int(i),
			groups: firstGroup + i*groups*l.groupSize, groupMask: uint64(groups - 1),
		}
	}
}

func (h *mapHeader) tableIndex(hash uintptr) uintptr {
	if h.tables == 1 {
		return 0
	}
	return hash >> h.globalShift
}

// countLoads sets each table's counts, unless one would be too full.
func (h *mapHeader) countLoads(hashes []uintptr) (fits bool) {
	for i := range uintptr(h.tables) {
		t := h.table(i)
		t.used, t.growthLeft = 0, t.capacity/8*7
	}
	for _, hash := range hashes {
		t := h.table(h.tableIndex(hash))
		if t.growthLeft == 0 {
			return false
		}
		t.used++
		t.growthLeft--
	}
	return true
}

func (l *MapLayout) fillTables(h *mapHeader, keys, elems Row, e *Entries) bool {
	for i := range uintptr(h.tables) {
		t := h.table(i)
		for group := range uintptr(t.groupMask) + 1 {
			*control(t.groups + group*l.groupSize) = unusedSlots
		}
	}
	groupAt := func(hash, at uintptr) uintptr {
		t := h.table(h.tableIndex(hash))
		return t.groups + at&uintptr(t.groupMask)*l.groupSize
	}
	for i, hash := range e.Hashes {
		if ahead := i + 16; h.tables > 1 && ahead < len(e.Hashes) {
			group := groupAt(e.Hashes[ahead], e.Hashes[ahead]>>7)
			Prefetch(group)
			Prefetch(group + 64)
		}
		// This is the runtime's probe sequence, in triangular numbers.
		at := hash >> 7
		for step := uintptr(1); *control(groupAt(hash, at))&unusedSlots == 0; at, step = at+step, step+1 {
			if !e.IsProvisional && l.has(groupAt(hash, at), keys.At(i), hash) {
				return false
			}
		}
		if !l.add(groupAt(hash, at), keys.At(i), elems.At(i), hash, e.IsProvisional) {
			return false
		}
	}
	return true
}

func (c *Column) store(group, slot uintptr, value unsafe.Pointer) {
	if to := group + c.Offset + slot*c.Stride; c.IsIndirect {
		*(*uintptr)(Pointer(to)) = uintptr(value)
	} else {
		copy(BytesAt(to, int(c.size)), BytesAt(uintptr(value), int(c.size)))
	}
}

// checkMapLayout reads maps that the runtime built, and has the runtime read maps
// built here, with one group, one table and several tables.
func checkMapLayout() bool {
	l := MapLayoutOf(reflect.TypeFor[map[uint64]uint64]())
	for _, n := range []int{GroupSlots - 1, 100, 2 * mostTableSlots} {
		theirs := Escaped(map[uint64]uint64{})
		for i := range uint64(n) {
			(*theirs)[i] = ^i
		}
		m := *(*unsafe.Pointer)(unsafe.Pointer(theirs))
		var pairs []uint64
		for part := range MapParts(m) {
			for slot := range l.Slots(m, part) {
				key, elem := l.Entry(slot)
				pairs = append(pairs, *(*uint64)(key), *(*uint64)(elem))
			}
		}
		if len(pairs) != 2*n || MapLen(m) != n {
			return false
		}
		start := uintptr(unsafe.Pointer(&(*Escaped(pairs))[0]))
		ours := *Escaped(unsafe.Pointer(&make([]uint64, l.Size(n)/8+1)[0]))
		built := l.Build(ours, &Entries{Keys: Row{start, 16}, Elems: Row{start + 8, 16}, Hashes: make([]uintptr, n)})
		runtime.KeepAlive(pairs)
		if !built || !l.equal(Pointer(start), Pointer(start)) || l.equal(Pointer(start), Pointer(start+8)) ||
			!reflect.DeepEqual(*(*map[uint64]uint64)(unsafe.Pointer(&ours)), *theirs) ||
			!reflect.DeepEqual(*theirs, *(*map[uint64]uint64)(unsafe.Pointer(&ours))) {
			return false
		}
	}
	return true
}
