package image

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/codec"
	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A Map is one whose entries are being made. They wait in two rows until they are whole, and
// only then are hashed: a key that holds a pointer hashes by its new address.
type Map struct {
	In          Destination
	Keys, Elems xunsafe.Row

	layout           *layout.Layout
	len              int
	singles, patches int           // the builder's counts when it was opened
	keyRow, elemRow  reflect.Value // hold the rows of an ordinary map
	hashes           uintptr       // the start of the scratch of any other
}

// rows is a stack of scratch, one for each map that is open.
type rows struct {
	scratch []Scratch
	open    int
}

func (r *rows) push(size uint64) uintptr {
	if r.open == len(r.scratch) {
		r.scratch = append(r.scratch, Scratch{})
	}
	s := &r.scratch[r.open]
	if r.open++; size < uint64(s.Size) {
		clear(s.Bytes()[:size])
	} else {
		s.Release()
		*s = NewScratch(max(size+1, 512))
	}
	return s.Start
}

func (r *rows) pop() {
	if r.open--; r.scratch[r.open].Size > leastMapped {
		r.scratch[r.open].Release()
	}
}

func (r *rows) release() {
	for i := range r.scratch {
		r.scratch[i].Release()
	}
}

// MapSize returns about how many bytes a map of so many entries takes.
func MapSize(l *layout.Layout, entries int) uintptr {
	var size uint64
	if l.Table != nil {
		size = l.Table.Size(entries)
	} else {
		size = 48 + max(uint64(entries)*3/2, xunsafe.GroupSlots)*uint64(1+l.Key.Size+l.Elem.Size)
	}
	if size > math.MaxInt {
		FailTooLarge()
	}
	return uintptr(size)
}

// NewMap gives a map its address before its entries are made, as others' references to it need.
func (b *Builder) NewMap(via *layout.Op, l *layout.Layout, entries int, sharing Sharing) Ref {
	b.settle(Ordinary, b.singles, sharing)
	return b.newMap(via, l, entries, b.DestinationOf(l))
}

func (b *Builder) newMap(via *layout.Op, l *layout.Layout, entries int, in Destination) Ref {
	header, size := Ref{In: in}, MapSize(l, entries)
	if b.original += uint64(size); in == Ordinary {
		b.addOrdinary(uint64(size))
		if header.At = reflect.MakeMapWithSize(l.Type, entries).UnsafePointer(); b.outermost == nil {
			b.outermost = header.At
		}
	} else {
		_, header.At = b.take(readOnlyArea, size)
	}
	b.note(header, via, l, size)
	return header
}

// OpenMap makes the rows of a map, which are zero. Maps are closed in the reverse order.
func (b *Builder) OpenMap(m *Map, l *layout.Layout, entries int, in Destination) {
	m.In, m.layout, m.len, m.singles, m.patches = in, l, entries, b.singles, len(b.patches)
	if in == Ordinary {
		b.openOrdinary(m)
		return
	}
	// The hashes come first, and then each key beside its element.
	hashes, stride := uint64(entries)*8, padded(l.Key.Size)+padded(l.Elem.Size)
	m.hashes = b.rows.push(hashes + uint64(entries)*uint64(stride))
	m.Keys = xunsafe.Row{Start: m.hashes + uintptr(hashes), Stride: stride}
	m.Elems = xunsafe.Row{Start: m.Keys.Start + padded(l.Key.Size), Stride: stride}
}

func (b *Builder) openOrdinary(m *Map) {
	l := m.layout
	if size := uint64(m.len) * uint64(l.Key.Size+l.Elem.Size); size > 1<<20 {
		b.checkRoom(size)
	}
	m.keyRow, m.elemRow = reflect.MakeSlice(l.Key.SliceType, m.len, m.len), reflect.MakeSlice(l.Elem.SliceType, m.len, m.len)
	m.Keys, m.Elems = xunsafe.Row{Start: m.keyRow.Pointer(), Stride: l.Key.Size}, xunsafe.Row{Start: m.elemRow.Pointer(), Stride: l.Elem.Size}
}

// FillMap closes m as the map that NewMap returned.
func (b *Builder) FillMap(m *Map, header Ref) {
	b.singles = m.singles
	if m.In == Ordinary {
		b.fillOrdinary(m, header.At)
		return
	}
	b.build(m, header.At)
	b.rows.pop()
}

// CloseMap ends a map that has one reference, and returns it or its equal.
func (b *Builder) CloseMap(m *Map, via *layout.Op) Ref {
	l, mayMerge := m.layout, b.settle(m.In, m.singles, Mergeable)
	if m.In == Ordinary {
		header := b.newMap(via, l, m.len, Ordinary)
		b.fillOrdinary(m, header.At)
		return header
	}
	defer b.rows.pop()
	if !mayMerge {
		return b.place(m, via)
	}
	t, hash := b.tableOf(l, uintptr(m.len)), uint64(0)
	for i := range m.len { // a sum, so that their order does not matter
		hash += b.index.hash(BytesAt(m.Keys.At(i), m.Keys.Stride))
	}
	if equal := t.find(hash, m.equals); equal != 0 {
		b.original += uint64(MapSize(l, m.len))
		b.stage.markMerged(equal, alignment)
		return Ref{xunsafe.Pointer(equal), ReadOnly}
	}
	header := b.place(m, via)
	t.add(hash, uintptr(header.At))
	return header
}

func (b *Builder) place(m *Map, via *layout.Op) (header Ref) {
	l, entries := m.layout, m.entries()
	if size := l.Table.PackedSize(&entries); size == 0 {
		header = b.newMap(via, l, m.len, ReadOnly)
	} else {
		_, header.At = b.take(packedArea, size)
		header.In = ReadOnly
		b.original += uint64(MapSize(l, m.len))
		b.note(header, via, l, size)
	}
	b.build(m, header.At)
	return header
}

func (m *Map) entries() xunsafe.Entries {
	return xunsafe.Entries{Keys: m.Keys, Elems: m.Elems, Hashes: unsafe.Slice((*uintptr)(xunsafe.Pointer(m.hashes)), m.len)}
}

// A rehash is a map in the stage whose keys hash by addresses that are going to change, or by
// boxes that may not be filled yet.
type rehash struct {
	layout *layout.Layout
	header uintptr
}

func (b *Builder) build(m *Map, header unsafe.Pointer) {
	l, entries := m.layout, m.entries()
	if entries.IsProvisional = l.Key.HasAddress && m.len > 0; entries.IsProvisional {
		b.rehashes = append(b.rehashes, rehash{l, uintptr(header)})
	}
	if !l.Table.Build(header, &entries) {
		failEqualKeys(l)
	}
	c := b.stage.chunkOf(uintptr(header))
	for slot := range l.Table.OwnPointers(header) {
		c.pointers.set(c.wordOf(slot))
	}
	for part := 0; l.IsFollowed && part < xunsafe.MapParts(header); part++ {
		for slot := range l.Table.Slots(header, part) {
			key, elem := l.Table.Entry(slot)
			c.markPointers(l.Key, uintptr(key), 1)
			c.markPointers(l.Elem, uintptr(elem), 1)
		}
	}
}

// buildAgain is called once the map has left the stage.
func (b *Builder) buildAgain(r rehash) {
	l, header := r.layout, xunsafe.Pointer(b.stage.moved(r.header))
	var m Map
	b.OpenMap(&m, l, xunsafe.MapLen(header), ReadOnly)
	next := 0
	for part := range xunsafe.MapParts(header) {
		for slot := range l.Table.Slots(header, part) {
			key, elem := l.Table.Entry(slot)
			copy(BytesAt(m.Keys.At(next), l.Key.Size), BytesAt(key, l.Key.Size))
			copy(BytesAt(m.Elems.At(next), l.Elem.Size), BytesAt(elem, l.Elem.Size))
			next++
		}
	}
	clear(BytesAt(header, MapSize(l, m.len)))
	if entries := m.entries(); !l.Table.Build(header, &entries) {
		failEqualKeys(l)
	}
	b.rows.pop()
}

// An entry is the bytes of a key and its element.
type entry struct{ key, elem []byte }

func (e entry) compare(other entry) int {
	if order := bytes.Compare(e.key, other.key); order != 0 {
		return order
	}
	return bytes.Compare(e.elem, other.elem)
}

func (m *Map) entryOf(key, elem unsafe.Pointer) entry {
	return entry{BytesAt(key, m.layout.Key.Size), BytesAt(elem, m.layout.Elem.Size)}
}

// equals compares m's rows with a built map of the same layout and length.
func (m *Map) equals(header uintptr) bool {
	table, other := m.layout.Table, xunsafe.Pointer(header)
	var room [2][xunsafe.GroupSlots]entry
	ours, theirs := room[0][:0], room[1][:0]
	isSame := true // small maps that were filled alike have one order
	for part := range xunsafe.MapParts(other) {
		for slot := range table.Slots(other, part) {
			a, b := m.entryOf(m.Keys.At(len(ours)), m.Elems.At(len(ours))), m.entryOf(table.Entry(slot))
			ours, theirs = append(ours, a), append(theirs, b)
			isSame = isSame && bytes.Equal(a.key, b.key) && bytes.Equal(a.elem, b.elem)
		}
	}
	if isSame {
		return true
	}
	slices.SortFunc(ours, entry.compare)
	slices.SortFunc(theirs, entry.compare)
	return slices.EqualFunc(ours, theirs, func(a, b entry) bool { return a.compare(b) == 0 })
}

// fillOrdinary waits until the end if the rows are still to change.
func (b *Builder) fillOrdinary(m *Map, header unsafe.Pointer) {
	l, keys, elems := m.layout, m.keyRow, m.elemRow
	if len(b.patches) == m.patches && !l.Key.HasInterface && !l.Elem.HasSyncMap {
		insertAll(l, header, keys, elems)
	} else {
		b.Later(func() { insertAll(l, header, keys, elems) })
	}
}

// MapAt returns the map whose header is m.
func MapAt(l *layout.Layout, m unsafe.Pointer) reflect.Value {
	return reflect.NewAt(l.Type, unsafe.Pointer(&m)).Elem()
}

func insertAll(l *layout.Layout, header unsafe.Pointer, keys, elems reflect.Value) {
	m := MapAt(l, header)
	for i := range keys.Len() {
		m.SetMapIndex(keys.Index(i), elems.Index(i))
	}
	if m.Len() == keys.Len() {
		return
	}
	m.Clear()
	for i := range keys.Len() {
		if m.MapIndex(keys.Index(i)).IsValid() && !codec.SeparateZones(keys.Index(i)) {
			failEqualKeys(l)
		}
		m.SetMapIndex(keys.Index(i), elems.Index(i))
	}
}

// ErrEqualKeys is for keys that differed only in what a copy does not have, such as the
// state of a lock.
var ErrEqualKeys = errors.New("a map has keys that are equal once they are copied")

func failEqualKeys(l *layout.Layout) {
	layout.Fail(fmt.Errorf("%w: %s: %w", memyard.ErrInvalidArgument, l.Path, ErrEqualKeys))
}
