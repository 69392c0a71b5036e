package image

import (
	"bytes"
	"unsafe"

	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// An index finds a node that equals a new one. It has a table for each type and size, so
// an entry needs to hold neither, and no single table's growth raises the peak by much.
type index struct {
	tables map[tableKey]*table
	recent [128]*table
	short  [mostQueuedBytes + 1]*table // of strings, by length
}

type tableKey struct {
	layout *layout.Layout // nil for the bytes of strings
	size   uintptr        // in bytes, or a map's entries
}

// A table is a set of addresses with linear probing.
type table struct {
	tableKey
	scratch     Scratch // of slots
	mask, count uintptr
}

// A slot has its address in halves, so that it takes 12 bytes. A hash of 0 marks an unused one.
type slot struct{ hash, low, high uint32 }

// markedBit of a slot's high half says that its node is marked as merged. No address has that bit.
const markedBit = 1 << 31

func (s *slot) address() uintptr { return uintptr(uint64(s.high&^markedBit)<<32 | uint64(s.low)) }

func newIndex() *index { return &index{tables: map[tableKey]*table{}} }

func (x *index) tableOf(l *layout.Layout, size uintptr) *table {
	key := tableKey{l, size}
	recent := &x.recent[uint32(uintptr(unsafe.Pointer(l))>>4+size)*0x9e3779b1>>25]
	if t := *recent; t != nil && t.tableKey == key {
		return t
	}
	t := x.tables[key]
	if t == nil {
		t = &table{tableKey: key}
		t.resize(4)
		if x.tables[key] = t; l == nil && size < uintptr(len(x.short)) {
			x.short[size] = t
		}
	}
	*recent = t
	return t
}

func (x *index) release() {
	for _, t := range x.tables {
		t.scratch.Release()
	}
}

func shorten(hash uint64) uint32 { return max(uint32(hash), 1) }

func (t *table) at(i uintptr) *slot {
	return (*slot)(xunsafe.Pointer(t.scratch.Start + i&t.mask*unsafe.Sizeof(slot{})))
}

// find returns a slot with that hash for whose address isEqual holds, or nil. It lasts until the next add.
func (t *table) find(hash uint64, isEqual func(uintptr) bool) *slot {
	h := shorten(hash)
	for i := uintptr(h); t.at(i).hash != 0; i++ {
		if s := t.at(i); s.hash == h && isEqual(s.address()) {
			return s
		}
	}
	return nil
}

// findBytes is find without a call through a closure.
func (t *table) findBytes(hash uint64, b []byte) *slot {
	h := shorten(hash)
	for i := uintptr(h); t.at(i).hash != 0; i++ {
		if s := t.at(i); s.hash == h && bytes.Equal(xunsafe.UncheckedBytesAt(s.address(), len(b)), b) {
			return s
		}
	}
	return nil
}

func (t *table) add(hash uint64, address uintptr) {
	const mostSlots = 1 << 31 // a hash has no more bits to tell slots by
	if t.count >= t.mask-t.mask/4 {
		if t.mask+1 >= mostSlots {
			return
		}
		t.resize(2 * (t.mask + 1))
	}
	t.count++
	*t.unused(shorten(hash)) = slot{shorten(hash), uint32(address), uint32(uint64(address) >> 32)}
}

func (t *table) unused(hash uint32) *slot {
	i := uintptr(hash)
	for t.at(i).hash != 0 {
		i++
	}
	return t.at(i)
}

func (t *table) resize(slots uintptr) {
	old := *t
	t.scratch, t.mask = NewScratch(uint64(slots)*uint64(unsafe.Sizeof(slot{}))), slots-1
	for i := uintptr(0); old.count > 0 && i <= old.mask; i++ {
		if s := old.at(i); s.hash != 0 {
			*t.unused(s.hash) = *s
		}
	}
	old.scratch.Release()
}
