package image

import (
	"bytes"
	"hash/maphash"
	"unsafe"

	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// An index finds a node that equals a new one. It has a table for each type and size, so
// an entry needs to hold neither, and no single table's growth raises the peak by much.
type index struct {
	seed   maphash.Seed
	tables map[tableKey]*table
	recent [128]*table
}

type tableKey struct {
	layout *layout.Layout // nil for the bytes of strings
	size   uintptr        // in bytes, or a map's entries
}

// A table is a set of addresses with linear probing. Their hashes lie apart from them, so
// that looking for something new reads one cache line.
type table struct {
	tableKey
	scratch     Scratch // the hashes, where 0 is an unused slot, and then the addresses
	mask, count uintptr
}

func newIndex() *index { return &index{seed: maphash.MakeSeed(), tables: map[tableKey]*table{}} }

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
		x.tables[key] = t
	}
	*recent = t
	return t
}

func (x *index) hash(b []byte) uint64 { return maphash.Bytes(x.seed, b) }

func (x *index) release() {
	for _, t := range x.tables {
		t.scratch.Release()
	}
}

func short(hash uint64) uint32 { return max(uint32(hash), 1) }

func (t *table) hashAt(slot uintptr) *uint32 {
	return (*uint32)(xunsafe.Pointer(t.scratch.Start + 4*slot))
}

func (t *table) addressAt(slot uintptr) *uintptr {
	return (*uintptr)(xunsafe.Pointer(t.scratch.Start + 4*(t.mask+1) + xunsafe.WordSize*slot))
}

// find returns an address with that hash for which isEqual holds, or 0.
func (t *table) find(hash uint64, isEqual func(uintptr) bool) uintptr {
	h := short(hash)
	for slot := uintptr(h) & t.mask; *t.hashAt(slot) != 0; slot = (slot + 1) & t.mask {
		if *t.hashAt(slot) == h && isEqual(*t.addressAt(slot)) {
			return *t.addressAt(slot)
		}
	}
	return 0
}

func (t *table) findBytes(hash uint64, b []byte) uintptr {
	return t.find(hash, func(other uintptr) bool { return bytes.Equal(xunsafe.UncheckedBytesAt(other, len(b)), b) })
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
	t.put(short(hash), address)
}

func (t *table) put(h uint32, address uintptr) {
	slot := uintptr(h) & t.mask
	for *t.hashAt(slot) != 0 {
		slot = (slot + 1) & t.mask
	}
	*t.hashAt(slot), *t.addressAt(slot) = h, address
}

func (t *table) resize(slots uintptr) {
	old := *t
	t.scratch, t.mask = NewScratch(uint64(slots)*uint64(4+xunsafe.WordSize)), slots-1
	for slot := uintptr(0); old.count > 0 && slot <= old.mask; slot++ {
		if h := *old.hashAt(slot); h != 0 {
			t.put(h, *old.addressAt(slot))
		}
	}
	old.scratch.Release()
}
