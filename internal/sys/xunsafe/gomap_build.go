package xunsafe

import (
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

// Size returns the bytes that a map of so many entries takes, without the values
// that its slots hold indirectly.
func (l *MapLayout) Size(entries int) uint64 {
	switch {
	case entries == 0:
		return uint64(mapHeaderSize)
	case entries <= GroupSlots:
		return uint64(mapHeaderSize + l.groupSize)
	}
	tables, groups := tablesFor(entries)
	return uint64(mapHeaderSize) + uint64(tables)*uint64(8+mapTableSize+groups*l.groupSize)
}

// StartMap writes the header of a map at m, which has Size(entries) zero bytes.
func StartMap(m unsafe.Pointer, entries int) {
	h := (*mapHeader)(m)
	h.used, h.seed = uint64(entries), uintptr(rand.Uint64())
	if entries > 0 {
		h.directory = uintptr(m) + mapHeaderSize
	}
}

// A Row is values that lie at equal distances.
type Row struct{ Start, Stride uintptr }

// At returns the address of one value.
func (r Row) At(i int) unsafe.Pointer { return Pointer(r.Start + uintptr(i)*r.Stride) }

// Slots returns the slots of a column in a started map of up to GroupSlots entries.
func (c *Column) Slots(m unsafe.Pointer) Row {
	return Row{(*mapHeader)(m).directory + c.Offset, c.Stride}
}

// FinishSmall finishes a started map of 1 to GroupSlots entries, whose keys and
// elements have been put into its first slots.
func (l *MapLayout) FinishSmall(m unsafe.Pointer) {
	h := (*mapHeader)(m)
	word := uint64(unusedSlots)
	for slot := range uintptr(h.used) {
		word = withSlotUsed(word, slot, l.hash(l.Key.value(h.directory, slot), h.seed))
	}
	*control(h.directory) = word
}

func withSlotUsed(word uint64, slot, hash uintptr) uint64 {
	return word&^(0xff<<(8*slot)) | uint64(hash&0x7f)<<(8*slot)
}

// Finish moves keys and elems into a started map that has entries. The values of an
// indirect column stay where they are. hashes is scratch, one for each entry. split
// must call its argument, from any goroutines, on ranges that together make 0 to n.
//
// It reports false if the keys crowd into one table under every seed that it tries,
// which takes hundreds of equal keys.
func (l *MapLayout) Finish(m unsafe.Pointer, keys, elems Row, hashes []uintptr, split func(n int, do func(from, to int))) bool {
	h := (*mapHeader)(m)
	if len(hashes) <= GroupSlots {
		for i := range hashes {
			l.Key.store(h.directory, uintptr(i), keys.At(i))
			l.Elem.store(h.directory, uintptr(i), elems.At(i))
		}
		l.FinishSmall(m)
		return true
	}
	l.layTables(h)
	for attempt := 0; ; attempt++ {
		split(len(hashes), func(from, to int) {
			for i := from; i < to; i++ {
				hashes[i] = l.hash(keys.At(i), h.seed)
			}
		})
		if h.countLoads(hashes) {
			break
		} else if attempt == 16 {
			return false
		}
		h.seed = uintptr(rand.Uint64())
	}
	split(h.tables, func(from, to int) { l.fillTables(h, uintptr(from), uintptr(to), keys, elems, hashes) })
	return true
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

func (l *MapLayout) fillTables(h *mapHeader, from, to uintptr, keys, elems Row, hashes []uintptr) {
	for i := from; i < to; i++ {
		t := h.table(i)
		for group := range uintptr(t.groupMask) + 1 {
			*control(t.groups + group*l.groupSize) = unusedSlots
		}
	}
	for i, hash := range hashes {
		index := h.tableIndex(hash)
		if index < from || index >= to {
			continue
		}
		// This is the runtime's probe sequence, in triangular numbers.
		t := h.table(index)
		for at, step := hash>>7, uintptr(1); ; at, step = at+step, step+1 {
			group := t.groups + at&uintptr(t.groupMask)*l.groupSize
			if word := *control(group); word&unusedSlots != 0 {
				slot := firstSlot(word & unusedSlots)
				*control(group) = withSlotUsed(word, slot, hash)
				l.Key.store(group, slot, keys.At(i))
				l.Elem.store(group, slot, elems.At(i))
				break
			}
		}
	}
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
		StartMap(ours, n)
		whole := func(n int, do func(from, to int)) { do(0, n) }
		built := l.Finish(ours, Row{start, 16}, Row{start + 8, 16}, make([]uintptr, n), whole)
		runtime.KeepAlive(pairs)
		if !built || !reflect.DeepEqual(*(*map[uint64]uint64)(unsafe.Pointer(&ours)), *theirs) ||
			!reflect.DeepEqual(*theirs, *(*map[uint64]uint64)(unsafe.Pointer(&ours))) {
			return false
		}
	}
	return true
}
