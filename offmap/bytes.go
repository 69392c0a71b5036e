package offmap

import (
	"bytes"
	"iter"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/hashtable"
	"github.com/memyard/memyard/internal/engine/pages"
)

// Bytes is an off-heap map whose keys and values are bytes of any length, none
// included. Make one with [NewBytes].
//
// The map owns copies of its keys and values until Close. It lends their memory, so one that is
// dropped without Close is reported as a leak, and not freed. A copy of the map panics when it is used.
//
// Get, GetMany, View, All, Len and Stats may run together, and every other call needs the map
// to itself. A breach of that rule usually panics with [memyard.ErrInvalidArgument]. After Close,
// Set, Update and Grow return [memyard.ErrClosed], and other calls that reach for entries panic with it.
type Bytes struct {
	current state
	hasher  hashtable.Hasher
	store   store
	memory  memory
	room    [256]byte // for the function of Update to build a new value in
}

// NewBytes returns an empty map, which maps nothing until it is used.
func NewBytes(o Options) *Bytes {
	m := &Bytes{hasher: hashtable.NewHasher()}
	m.current.open()
	m.memory.open("offmap.Bytes", o, pages.CellPageSize)
	m.store.init(&m.memory, &m.hasher)
	return m
}

func (m *Bytes) state() *state {
	if m == nil {
		return &stateOfNil
	}
	return &m.current
}

// Get appends the value of key to dst, and reports whether there is one.
func (m *Bytes) Get(dst, key []byte) ([]byte, bool) {
	m.state().checkRead()
	if !hashtable.IsTwoWords(len(key)) {
		link, value := m.store.find(m.hasher.Bytes(key), key)
		return append(dst, value...), link != nil
	}
	// This repeats the start of find for the commonest keys, with no call. With fewer
	// instructions to a read, the processor overlaps the cache misses of more reads.
	first, last := hashtable.TwoWords(key)
	hash := m.hasher.Words(first, last, len(key))
	if link, _ := m.store.table.Guess(hash); link != nil && link.MayBe(hash) {
		h, want := (*header)(m.memory.pool.At(link.Ref())), header{uint16(len(key)), m.store.usualLen}
		if *h == want && hashtable.HasWords(unsafe.Add(unsafe.Pointer(h), headerSize), len(key), first, last) {
			return append(dst, h.value(want)...), true
		}
	}
	link, value := m.store.find(hash, key)
	return append(dst, value...), link != nil
}

// View calls use with the value of key, in place and at any alignment, and
// reports whether there is one. The slice is good until use returns or calls a
// method that writes. Writing to it updates the entry, and needs the map to itself
// as Set does.
func (m *Bytes) View(key []byte, use func(value []byte)) bool {
	m.state().checkRead()
	link, value := m.store.find(m.hasher.Bytes(key), key)
	if link == nil {
		return false
	}
	if m.memory.isChecked() {
		m.viewChecked(key, value, use)
	} else {
		use(value)
	}
	return true
}

// Set stores a copy of value under a copy of key. Either may be a slice that View
// or All gave. If the budget is spent or the OS refuses, it returns
// [memyard.ErrOutOfMemory] and the entries are as they were.
func (m *Bytes) Set(key, value []byte) error {
	if !m.state().begin(writing) {
		return errClosed
	}
	hash := m.hasher.Bytes(key)
	link, old := m.store.find(hash, key)
	err := m.store.put(hash, link, old, key, value)
	if err != nil {
		err = m.packAndPut(hash, link, key, value, err)
	}
	m.current.end(writing)
	return err
}

// Update looks key up once and calls change with its value. If change returns keep,
// the key then has a copy of the value that change returned; if not, it is absent.
// It fails as Set does.
//
// The value is a view as with [Bytes.View], so change may write to it and return it.
// Such writes stay even if Update fails or change panics. For an absent key, the value
// is empty, with some capacity to append to. change may read the map, but must not
// call a method that writes, nor change the bytes of key.
func (m *Bytes) Update(key []byte, change func(value []byte, found bool) (updated []byte, keep bool)) error {
	if !m.state().begin(updating) {
		return errClosed
	}
	defer m.current.end(updating)
	hash := m.hasher.Bytes(key)
	link, old := m.store.find(hash, key)
	if link == nil {
		old = m.room[:0]
	} else if m.memory.isChecked() {
		value, keep := m.changeChecked(old, change)
		return m.finishUpdate(hash, link, old, key, value, keep)
	}
	value, keep := change(old, link != nil)
	return m.finishUpdate(hash, link, old, key, value, keep)
}

func (m *Bytes) finishUpdate(hash uint64, link *hashtable.Link, old, key, value []byte, keep bool) error {
	// Only a write in place does not use the key again. Under a hash that is not its own, an
	// entry could never be found, nor moved.
	if isInPlace := keep && link != nil && len(value) == len(old); !isInPlace && m.hasher.Bytes(key) != hash {
		panic(errKeyChanged)
	}
	if !keep {
		if link != nil {
			m.store.remove(hash, key)
		}
		return nil
	}
	if err := m.store.put(hash, link, old, key, value); err != nil {
		return m.packAndPut(hash, link, key, value, err)
	}
	return nil
}

// packAndPut answers a refusal by freeing the room that deletes have left, and trying
// again. Other owners cannot do that for the map, which belongs to one goroutine.
func (m *Bytes) packAndPut(hash uint64, link *hashtable.Link, key, value []byte, refusal error) error {
	s := &m.store
	canShrink := link == nil && s.table.IsThinned() // setting a key that is there must not end an iteration
	couldFit := int64(len(key))+int64(len(value)) <= m.memory.pool.Stats().Committed
	if !couldFit || !canShrink && !s.cells.CanCompact() {
		return noRoom(refusal)
	}
	key, value = cloneIfInCell(key), cloneIfInCell(value)
	s.compact()
	if canShrink {
		s.table.Shrink()
	}
	link, old := s.find(hash, key)
	if err := s.put(hash, link, old, key, value); err != nil {
		return noRoom(err)
	}
	return nil
}

// cloneIfInCell copies b if it is short enough to be a view of a cell, which may move.
func cloneIfInCell(b []byte) []byte {
	if len(b) > pages.MaxCellSize {
		return b
	}
	return bytes.Clone(b)
}

// Delete removes key and reports whether it was there.
func (m *Bytes) Delete(key []byte) bool {
	m.state().mustBegin()
	found := m.store.remove(m.hasher.Bytes(key), key)
	m.current.end(writing)
	return found
}

// Grow makes room in the index for n more entries, so that adding them is faster.
// The room stays until Trim or Clear. Keys and values still take their memory as
// they come. It fails as Set does, or with [memyard.ErrInvalidArgument] if n is negative.
func (m *Bytes) Grow(n int) error {
	if !m.state().begin(writing) {
		return errClosed
	}
	defer m.current.end(writing)
	return grow(&m.store.table, &m.memory, n)
}

// Len returns the number of entries.
func (m *Bytes) Len() int {
	if !m.state().wasMade() {
		return 0
	}
	return m.store.table.Len()
}

// All returns the entries in no set order. The slices are views as with
// [Bytes.View], good until the loop goes on or writes to the map, and the key must
// not be written to.
//
// The loop may delete any key, set or update one that is there, and call Clear. After
// trying to add a key, or calling Grow or Trim, it must stop, or All may panic with
// [memyard.ErrInvalidArgument].
func (m *Bytes) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		m.state().checkRead()
		isChecked := m.memory.isChecked()
		if !m.store.table.Walk(func(l *hashtable.Link) bool {
			if isChecked {
				return m.yieldChecked(*l, yield)
			}
			return yield(m.store.entry(*l))
		}) {
			panic(errDisturbed)
		}
	}
}

// Clear removes every entry and gives all memory back to the OS.
func (m *Bytes) Clear() {
	m.state().mustBegin()
	defer m.current.end(writing)
	m.store.reset()
	m.memory.reset()
}

// Trim shrinks the map to fit its entries and gives the rest back to the OS. It
// needs no memory from the budget.
func (m *Bytes) Trim() {
	if m.state().begin(writing) {
		defer m.current.end(writing)
		m.store.shrink()
		m.memory.trim()
	}
}

// Stats returns the map's figures. Live is the bytes of its keys and values, and
// Allocs and Frees count the entries that came and went.
func (m *Bytes) Stats() memyard.Stats {
	if !m.state().wasMade() {
		return memyard.Stats{}
	}
	return m.memory.stats(m.store.counts)
}

// Close gives all memory back to the OS. It may be repeated.
func (m *Bytes) Close() error {
	if m.state().isOpen() {
		m.Clear()
		m.current.now = closed
		m.memory.pool.Account().Close()
	}
	return nil
}
