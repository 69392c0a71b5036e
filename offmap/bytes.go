package offmap

import (
	"bytes"
	"iter"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/hashtable"
	"github.com/memyard/memyard/internal/engine/pages"
	"github.com/memyard/memyard/malloc"
)

// Bytes is an off-heap map whose keys and values are bytes of any length, none
// included. Make one with [NewBytes].
//
// The map owns copies of its keys and values until Close; one that is dropped
// without Close never gives its memory back. Get, View, All, Len and Stats may
// run together, and every other call needs the map to itself. After Close, Set
// returns [memyard.ErrClosed], and calls that reach for entries panic with it.
type Bytes struct {
	owner[hashtable.Link]
	cells   pages.CellStore
	heap    *malloc.Heap // for large entries; nil until there is one
	options Options

	usualLen int // of the value that was last stored; see find
}

// NewBytes returns an empty map, which maps nothing until it is used.
func NewBytes(o Options) *Bytes {
	m := &Bytes{options: o}
	m.open("offmap.Bytes", o, hashtable.LinkHash(m.hashAt))
	m.cells.Init(&m.pool, m.relink)
	return m
}

// Get appends the value of key to dst, and reports whether there is one.
func (m *Bytes) Get(dst, key []byte) ([]byte, bool) {
	link, value := m.find(m.hasher.Bytes(key), key)
	return append(dst, value...), link != nil
}

// View calls use with the value of key, in place and at any alignment, and
// reports whether there is one. The slice is good until use returns or changes
// the map. Writing to it updates the entry, and needs the map to itself as Set
// does.
func (m *Bytes) View(key []byte, use func(value []byte)) bool {
	link, value := m.find(m.hasher.Bytes(key), key)
	if link != nil {
		use(value)
	}
	return link != nil
}

// Set stores a copy of value under a copy of key. Either may be a slice that View
// or All gave. If the budget is spent or the OS refuses, it returns
// [memyard.ErrOutOfMemory] and the entries are as they were.
func (m *Bytes) Set(key, value []byte) error {
	if !m.isOpen {
		return errClosed
	}
	hash := m.hasher.Bytes(key)
	link, old := m.find(hash, key)
	if link != nil && m.overwrite(link.Ref(), old, value) {
		return nil
	}
	if m.cells.CanCompact() && (!m.cells.HasRoom(cellSize(key, value)) || link == nil && !m.table.HasRoom(hash)) {
		return m.compactAndStore(hash, link, key, value)
	}
	return m.store(hash, link, key, value)
}

// compactAndStore frees pages for a store that needs some, so that the map does
// not grow while deletes have left room. Compacting would spoil a key or value
// that lies in one of the map's own cells, so any that might is copied first.
func (m *Bytes) compactAndStore(hash uint64, link *hashtable.Link, key, value []byte) error {
	var keyCopy, valueCopy [pages.MaxCellSize]byte
	if len(key) <= pages.MaxCellSize {
		key = append(keyCopy[:0], key...)
	}
	if len(value) <= pages.MaxCellSize {
		value = append(valueCopy[:0], value...)
	}
	m.cells.Compact()
	if link == nil && !m.table.HasRoom(hash) {
		m.cells.Compact() // a split takes two pages
	}
	return m.store(hash, link, key, value)
}

// store writes a new entry, which replaces that of link unless link is nil.
func (m *Bytes) store(hash uint64, link *hashtable.Link, key, value []byte) error {
	if link == nil {
		if err := m.table.Reserve(hash); err != nil {
			return noRoom(err)
		}
	}
	cell, err := m.newEntry(key, value)
	if err != nil {
		return noRoom(err)
	}
	if link == nil {
		link = m.table.Insert(hash)
	} else {
		m.freeEntry(link.Ref())
	}
	*link, m.usualLen = hashtable.NewLink(hash, cell), len(value)
	return nil
}

// Delete removes key and reports whether it was there.
func (m *Bytes) Delete(key []byte) bool {
	m.mustBeOpen()
	hash := m.hasher.Bytes(key)
	link := m.table.Remove(hash, func(l *hashtable.Link) bool { return m.holds(*l, hash, key) })
	if link != nil {
		m.freeEntry(link.Ref())
	}
	return link != nil
}

// Len returns the number of entries.
func (m *Bytes) Len() int { return m.table.Len() }

// All returns the entries in no set order. The slices are views as with
// [Bytes.View], good until the loop goes on or changes the map, and the key must
// not be written to.
//
// The loop may delete any key, set one that is there, and call Clear. After
// adding a key or calling Trim it must stop, or All may panic with
// [memyard.ErrInvalidArgument].
func (m *Bytes) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		m.walk(func(l *hashtable.Link) bool { return yield(m.entry(l.Ref())) })
	}
}

// Clear removes every entry and gives all memory back to the OS.
func (m *Bytes) Clear() {
	m.clear()
	m.cells.Init(&m.pool, m.relink)
	if m.heap != nil {
		_ = m.heap.Close() // only the default heap refuses
		m.heap = nil
	}
}

// Trim shrinks the map to fit its entries and gives the rest back to the OS. It
// needs no memory from the budget.
func (m *Bytes) Trim() {
	for m.cells.CanCompact() {
		m.cells.Compact()
	}
	m.trim()
	if m.heap != nil {
		m.heap.Trim()
	}
}

// Stats returns the map's figures. Live is the bytes of its keys and values, and
// Allocs and Frees count the entries that came and went.
func (m *Bytes) Stats() memyard.Stats {
	s := m.stats()
	if m.heap != nil {
		large := m.heap.Stats()
		s.Committed += large.Committed
		s.Reserved += large.Reserved
	}
	return s
}

// Close gives all memory back to the OS. It may be repeated.
func (m *Bytes) Close() error {
	if m.isOpen {
		m.Clear()
		m.close()
	}
	return nil
}

// find returns the slot and the value of key, or nil.
func (m *Bytes) find(hash uint64, key []byte) (link *hashtable.Link, value []byte) {
	link, possible := m.table.Guess(hash)
	if link != nil && link.MayBe(hash) {
		// The header is often a cache miss. Slicing by lengths that are known without
		// it lets the processor speculate: it copies the value, and starts on the next
		// read, while the header is still on its way.
		h := m.header(link.Ref())
		pages.PrefetchCell(unsafe.Pointer(h))
		if int(h.keyLen) == len(key) && h.keyLen != largeMark {
			if int(h.valueLen) == m.usualLen {
				if stored, value := h.split(len(key), m.usualLen); hashtable.SameKey(stored, key) {
					return link, value
				}
			} else if stored, value := h.split(len(key), int(h.valueLen)); hashtable.SameKey(stored, key) {
				return link, value
			}
		}
	}
	if !possible {
		m.mustBeOpen()
		return nil, nil
	}
	if link = m.table.Find(hash, func(l *hashtable.Link) bool { return m.holds(*l, hash, key) }); link != nil {
		_, value = m.entry(link.Ref())
	}
	return link, value
}

func (m *Bytes) holds(l hashtable.Link, hash uint64, key []byte) bool {
	if !l.MayBe(hash) {
		return false
	}
	stored, _ := m.entry(l.Ref())
	return bytes.Equal(stored, key)
}

func (m *Bytes) hashAt(cell pages.Ref) uint64 {
	key, _ := m.entry(cell)
	return m.hasher.Bytes(key)
}

func (m *Bytes) relink(from, to pages.Ref) { hashtable.Relink(&m.table, m.hashAt(to), from, to) }
