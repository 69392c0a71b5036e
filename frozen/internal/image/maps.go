package image

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/codec"
	"github.com/memyard/memyard/internal/engine/equal"
	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A Map is one whose entries are being made. They wait in two rows until they are whole, and
// only then are hashed: a key that holds a pointer hashes by its new address.
type Map struct {
	In          Destination
	Keys, Elems xunsafe.Row

	layout          *layout.Layout
	len             int
	before          progress
	patches         int           // the builder's count when it was opened
	keyRow, elemRow reflect.Value // hold the rows of an ordinary map
	hashes          uintptr       // the start of the scratch of any other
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
	size := l.MapBytes(entries)
	if size > math.MaxInt {
		FailTooLarge()
	}
	return uintptr(size)
}

// NewMap gives a map its address before its entries are made, as others' references to it need.
func (b *Builder) NewMap(via *layout.Op, l *layout.Layout, entries int, sharing Sharing) Ref {
	b.settle(Ordinary, b.progress, sharing)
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
	m.In, m.layout, m.len, m.before, m.patches = in, l, entries, b.progress, len(b.patches)
	if in == Ordinary {
		b.openOrdinary(m)
		return
	}
	// The hashes come first, and then each key beside its element.
	hashes, stride := uint64(entries)*8, equal.Stride(l)
	m.hashes = b.rows.push(hashes + uint64(entries)*uint64(stride))
	m.Keys = xunsafe.Row{Start: m.hashes + uintptr(hashes), Stride: stride}
	m.Elems = xunsafe.Row{Start: m.Keys.Start + equal.ElemOffset(l), Stride: stride}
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
	b.resolveSince(m.before)
	b.singles = m.before.singles
	if m.In == Ordinary {
		b.fillOrdinary(m, header.At)
		return
	}
	b.build(m, header.At)
	b.rows.pop()
}

// CloseMap ends a map that has one reference, and returns it or its equal.
func (b *Builder) CloseMap(m *Map, via *layout.Op) Ref {
	b.resolveSince(m.before)
	l, mayMerge := m.layout, b.settle(m.In, m.before, Mergeable)
	if m.In == Ordinary {
		header := b.newMap(via, l, m.len, Ordinary)
		b.fillOrdinary(m, header.At)
		return header
	}
	defer b.rows.pop()
	if !mayMerge {
		return b.placeMap(m, via)
	}
	entries := equal.Entries{Layout: l, Start: m.Keys.Start, Len: m.len}
	t, hash := b.tableOf(l, uintptr(m.len)), entries.Hash()
	isEqual := func(other uintptr) bool {
		xunsafe.PrefetchPair(other + 64) // a small map's entries follow its header
		return entries.Match(xunsafe.Pointer(other))
	}
	if found := t.find(hash, isEqual); found != nil {
		b.original += uint64(MapSize(l, m.len))
		return Ref{b.merge(found, alignment), ReadOnly}
	}
	header := b.placeMap(m, via)
	t.add(hash, uintptr(header.At))
	return header
}

func (b *Builder) placeMap(m *Map, via *layout.Op) (header Ref) {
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
			copy(xunsafe.BytesOf(m.Keys.At(next), l.Key.Size), xunsafe.BytesOf(key, l.Key.Size))
			copy(xunsafe.BytesOf(m.Elems.At(next), l.Elem.Size), xunsafe.BytesOf(elem, l.Elem.Size))
			next++
		}
	}
	clear(xunsafe.BytesOf(header, MapSize(l, m.len)))
	if entries := m.entries(); !l.Table.Build(header, &entries) {
		failEqualKeys(l)
	}
	b.rows.pop()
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

func insertAll(l *layout.Layout, header unsafe.Pointer, keys, elems reflect.Value) {
	m := l.MapAt(header)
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
