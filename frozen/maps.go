package frozen

import (
	"fmt"
	"reflect"
	"sync/atomic"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// An openMap is a map whose entries are being made. They wait in two rows until their
// keys are whole, and only then are hashed: a key that holds a pointer hashes by its
// new address, and a file has no hashes at all.
type openMap struct {
	layout      *layout
	header      unsafe.Pointer
	len         int
	keys, elems xunsafe.Row

	isInPlace       bool          // the rows are the slots of the map's one group
	scratch         []uint64      // holds the rows and the hashes of any other map in an image
	keyRow, elemRow reflect.Value // hold the rows of a map in ordinary memory
}

// A lateMap is finished when all else is, because several tasks fill it or because
// its keys have boxes or long strings that are filled later.
type lateMap struct {
	openMap
	filled atomic.Int64 // entries that a task has taken on
}

// mostAtOnce is the most entries of a map that one task fills and finishes.
const mostAtOnce = 1024

// mustBeLate also covers keys that lose the state of a lock and so may become equal.
// A map would then drop an entry into which a task has yet to write.
func (l *layout) mustBeLate(entries int) bool {
	return entries > mostAtOnce || l.key.hasInterface || l.key.isWritable
}

// newMap returns the header of a map that is going to have so many entries.
func (b *builder) newMap(l *layout, entries int) unsafe.Pointer {
	if b.image == nil {
		header := reflect.MakeMapWithSize(l.typ, entries).UnsafePointer()
		b.madeOrdinary(l, uintptr(entries), header)
		return header
	}
	header := b.readOnly.take(padded(l.table.Size(entries)))
	xunsafe.StartMap(header, entries)
	return header
}

// open makes the rows for a map from newMap, which has entries. They are zero.
func (b *builder) open(m *openMap, l *layout, header unsafe.Pointer, entries int) {
	m.layout, m.header, m.len = l, header, entries
	switch table := l.table; {
	case b.image == nil:
		m.keyRow, m.keys = ordinaryRow(l.key, entries)
		m.elemRow, m.elems = ordinaryRow(l.elem, entries)
	case entries <= xunsafe.GroupSlots && !table.Key.IsIndirect && !table.Elem.IsIndirect:
		m.isInPlace, m.keys, m.elems = true, table.Key.Slots(header), table.Elem.Slots(header)
	default:
		b.openInScratch(m)
	}
}

func ordinaryRow(l *layout, n int) (reflect.Value, xunsafe.Row) {
	row := reflect.MakeSlice(l.sliceType, n, n)
	return row, xunsafe.Row{Start: row.Pointer(), Stride: l.size}
}

// openInScratch puts the hashes first, then the rows. A row whose values are too large
// for a slot goes straight into the image, where the slots will point.
func (b *builder) openInScratch(m *openMap) {
	l, n := m.layout, uint64(m.len)
	size := n * 8
	place := func(row *xunsafe.Row, column *xunsafe.Column, of *layout) (offset uint64) {
		row.Stride = of.size
		if column.IsIndirect {
			row.Start = uintptr(b.readOnly.take(padded(n * uint64(of.size))))
			return 0
		}
		offset, size = size, size+padded(n*uint64(of.size))
		return offset
	}
	keysAt, elemsAt := place(&m.keys, &l.table.Key, l.key), place(&m.elems, &l.table.Elem, l.elem)
	m.scratch = b.takeScratch(int(size/8) + 1) // a row without a size must not start past the end
	if start := uintptr(unsafe.Pointer(&m.scratch[0])); keysAt != 0 {
		m.keys.Start = start + uintptr(keysAt)
	}
	if start := uintptr(unsafe.Pointer(&m.scratch[0])); elemsAt != 0 {
		m.elems.Start = start + uintptr(elemsAt)
	}
}

func (b *builder) takeScratch(words int) []uint64 {
	if last := len(b.scratch) - 1; last >= 0 && words <= mostAtOnce*64 {
		scratch := b.scratch[last]
		if b.scratch = b.scratch[:last]; words <= cap(scratch) {
			clear(scratch[:words])
			return scratch[:words]
		}
	}
	return make([]uint64, words)
}

func (b *builder) openLate(l *layout, header unsafe.Pointer, entries int) *lateMap {
	m := new(lateMap)
	b.open(&m.openMap, l, header, entries)
	b.lateMaps = append(b.lateMaps, m)
	return m
}

// finishNow finishes a map that is not late.
func (b *builder) finishNow(m *openMap) {
	m.finish(1)
	if m.scratch != nil {
		b.scratch = append(b.scratch, m.scratch)
	}
}

func (m *openMap) finish(workers int) {
	switch {
	case m.isInPlace:
		m.layout.table.FinishSmall(m.header)
	case m.scratch == nil:
		built := m.layout.mapAt(m.header)
		for i := range m.len {
			built.SetMapIndex(m.keyRow.Index(i), m.elemRow.Index(i))
		}
	default:
		m.finishFromScratch(workers)
	}
}

func (m *openMap) finishFromScratch(workers int) {
	split := func(n int, do func(from, to int)) {
		if workers == 1 {
			do(0, n)
			return
		}
		cut := func(i int) int { return int(int64(n) * int64(i) / int64(workers)) }
		inParallel(workers, workers, func(_, i int) { do(cut(i), cut(i+1)) })
	}
	hashes := unsafe.Slice((*uintptr)(unsafe.Pointer(&m.scratch[0])), m.len)
	if !m.layout.table.Finish(m.header, m.keys, m.elems, hashes, split) {
		fail(fmt.Errorf("%w: %s: %w", memyard.ErrInvalidArgument, m.layout.path, errEqualKeys))
	}
}

// finishLateMaps shares each very large map among the workers, and deals out the others.
func finishLateMaps(builders []*builder, workers int) {
	var others []*lateMap
	for _, b := range builders {
		for _, m := range b.lateMaps {
			if m.len >= largeMap {
				m.finish(workers)
			} else {
				others = append(others, m)
			}
		}
		b.lateMaps, b.scratch = nil, nil
	}
	inParallel(len(others), workers, func(_, i int) { others[i].finish(1) })
}
