package offmap

import (
	"fmt"
	"iter"
	"reflect"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/hashtable"
	"github.com/memyard/memyard/internal/engine/shape"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A Map is an off-heap map of types without Go pointers. Keys are equal as with
// ==, so 0.0 finds -0.0 and a NaN finds nothing. Make one with [New].
//
// The map owns copies of its keys and values until Close. It lends their memory, so one that is
// dropped without Close is reported as a leak, and not freed. A copy of the map panics when it is used.
//
// Get, GetMany, View, All, Len and Stats may run together, and every other call needs the map
// to itself. A breach of that rule usually panics with [memyard.ErrInvalidArgument]. After Close,
// Set, Update and Grow return [memyard.ErrClosed], and other calls that reach for entries panic with it.
type Map[K comparable, V any] struct {
	current    state
	integerKey bool
	hasher     hashtable.Hasher
	table      hashtable.Table[pair[K, V]]
	counts     entryCounter
	memory     memory
	lent       V // what the function of Update changes; a local would escape to the Go heap
}

// The value comes first because a last field of size zero would be padded.
type pair[K comparable, V any] struct {
	value V
	key   K
}

// New returns an empty map, which maps nothing until it is used. It panics with
// [memyard.ErrHasPointers] if K or V holds a Go pointer, and with
// [memyard.ErrInvalidArgument] if they take more than 16 KiB together.
func New[K comparable, V any](o Options) *Map[K, V] {
	const instead = "use Concurrent or Bytes, or malloc.Ptr and malloc.Slice"
	refusePointers[K](instead)
	refusePointers[V](instead)
	if size := unsafe.Sizeof(pair[K, V]{}); size > hashtable.MaxSlotSize {
		panic(fmt.Errorf("offmap: %w: a key and a value take %d bytes, and the most is %d; use Bytes or malloc.Ptr",
			memyard.ErrInvalidArgument, size, hashtable.MaxSlotSize))
	}
	zero := reflect.Zero(reflect.TypeFor[K]())
	m := &Map[K, V]{hasher: hashtable.NewHasher(), integerKey: zero.CanInt() || zero.CanUint()}
	m.current.open()
	m.memory.open("offmap.Map", o, hashtable.PageSize[pair[K, V]]())
	m.table.Init(&m.memory.pool, func(p *pair[K, V], _ int) uint64 { return m.hash(p.key) })
	return m
}

func refusePointers[T any](advice string) {
	if where := shape.DescribePointer[T](); where != "" {
		panic(fmt.Errorf("offmap: %w: %s; %s", memyard.ErrHasPointers, where, advice))
	}
}

// Get returns the value of key, and whether there is one.
func (m *Map[K, V]) Get(key K) (value V, ok bool) {
	// This repeats find, in the caller and with no call for an integer key. With fewer
	// instructions to a read, the processor overlaps the cache misses of more reads.
	ok = xunsafe.InlineOuter(func() bool {
		if m == nil || !m.current.isReadable() {
			m.state().refuseRead()
		}
		hash := m.hash(key)
		p, possible := m.table.Guess(hash)
		if p == nil || p.key != key {
			if !possible {
				return false
			}
			if p = m.search(hash, key); p == nil {
				return false
			}
		}
		value = p.value
		return true
	})
	return value, ok
}

// View calls use with the value of key, in place, and reports whether there is
// one. The pointer is good until use returns or calls a method that writes. Writing
// through it updates the entry, and needs the map to itself as Set does.
func (m *Map[K, V]) View(key K, use func(value *V)) bool {
	m.state().checkRead()
	_, p := m.find(key)
	if p == nil {
		return false
	}
	if m.memory.isChecked() {
		m.viewChecked(key, &p.value, use)
	} else {
		use(&p.value)
	}
	return true
}

// Set stores value under key. If the budget is spent or the OS refuses, it
// returns [memyard.ErrOutOfMemory] and the entries are as they were.
func (m *Map[K, V]) Set(key K, value V) (err error) {
	if !m.state().begin(writing) {
		return errClosed
	}
	// As in Get, the usual cases make no call, so that the next write can start while this one waits for memory.
	hash := m.hash(key)
	if p, possible := m.table.Guess(hash); p != nil && p.key == key {
		p.key, p.value = key, value
	} else if possible {
		err = m.searchAndSet(hash, key, &value)
	} else if p = m.table.InsertAtHome(hash); p != nil {
		m.fill(p, key, &value)
	} else {
		err = m.add(hash, key, &value)
	}
	m.current.end(writing)
	return err
}

func (m *Map[K, V]) searchAndSet(hash uint64, key K, value *V) error {
	p := m.search(hash, key)
	if p == nil {
		return m.add(hash, key, value)
	}
	p.key, p.value = key, *value
	return nil
}

// Update looks key up once and calls change with a copy of its value, or with the zero
// value if it is absent. If change returns true, the key then has the changed value; if
// not, it is absent. If change panics, or Update fails as Set does, the entry is as it was.
//
// change must not keep the pointer. It may read the map, but must not call a method
// that writes.
func (m *Map[K, V]) Update(key K, change func(value *V, found bool) (keep bool)) error {
	if !m.state().begin(updating) {
		return errClosed
	}
	defer m.current.end(updating)
	hash, p := m.find(key)
	if p == nil {
		var zero V
		if m.lent = zero; change(&m.lent, false) {
			return m.add(hash, key, &m.lent)
		}
	} else if m.lent = p.value; change(&m.lent, true) {
		p.value = m.lent
	} else {
		m.remove(hash, key)
	}
	return nil
}

func (m *Map[K, V]) add(hash uint64, key K, value *V) error {
	err := m.table.Reserve(hash)
	if err != nil && m.table.IsThinned() {
		m.table.Shrink()
		err = m.table.Reserve(hash)
	}
	if err != nil {
		return noRoom(err)
	}
	m.fill(m.table.Insert(hash), key, value)
	return nil
}

// fill completes the insertion of a new slot.
func (m *Map[K, V]) fill(p *pair[K, V], key K, value *V) {
	xunsafe.Inline(func() (_ struct{}) {
		p.key, p.value = key, *value
		m.counts.added(int(unsafe.Sizeof(*p)))
		m.table.MergeNext()
		return
	})
}

// Delete removes key and reports whether it was there.
func (m *Map[K, V]) Delete(key K) bool {
	m.state().mustBegin()
	found := m.remove(m.hash(key), key)
	m.current.end(writing)
	return found
}

func (m *Map[K, V]) remove(hash uint64, key K) bool {
	p := m.table.Remove(hash, func(p *pair[K, V]) bool { return p.key == key })
	if p != nil {
		m.counts.removed(int(unsafe.Sizeof(*p)))
	}
	return p != nil
}

// Grow makes room for n more entries, so that adding them is faster and seldom needs
// memory. The room stays until Trim or Clear. It fails as Set does, or with
// [memyard.ErrInvalidArgument] if n is negative.
func (m *Map[K, V]) Grow(n int) error {
	if !m.state().begin(writing) {
		return errClosed
	}
	defer m.current.end(writing)
	return grow(&m.table, &m.memory, n)
}

// Len returns the number of entries.
func (m *Map[K, V]) Len() int {
	if !m.state().wasMade() {
		return 0
	}
	return m.table.Len()
}

// All returns the entries in no set order. The loop may delete any key, set or update
// one that is there, and call Clear. After trying to add a key, or calling Grow or Trim,
// it must stop, or All may panic with [memyard.ErrInvalidArgument].
func (m *Map[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		m.state().checkRead()
		if !m.table.Walk(func(p *pair[K, V]) bool { return yield(p.key, p.value) }) {
			panic(errDisturbed)
		}
	}
}

// Clear removes every entry and gives all memory back to the OS.
func (m *Map[K, V]) Clear() {
	m.state().mustBegin()
	defer m.current.end(writing)
	m.table.Reset()
	m.counts.removedAll()
	m.memory.reset()
}

// Trim shrinks the map to fit its entries and gives the rest back to the OS. It
// needs no memory from the budget.
func (m *Map[K, V]) Trim() {
	if m.state().begin(writing) {
		defer m.current.end(writing)
		m.table.Shrink()
		m.memory.trim()
	}
}

// Stats returns the map's figures. Live is the bytes of its keys and values, and
// Allocs and Frees count the entries that came and went.
func (m *Map[K, V]) Stats() memyard.Stats {
	if !m.state().wasMade() {
		return memyard.Stats{}
	}
	return m.memory.stats(m.counts)
}

// Close gives all memory back to the OS. It may be repeated.
func (m *Map[K, V]) Close() error {
	if m.state().isOpen() {
		m.Clear()
		m.current.now = closed
		m.memory.pool.Account().Close()
	}
	return nil
}

func (m *Map[K, V]) state() *state {
	if m == nil {
		return &stateOfNil
	}
	return &m.current
}

func (m *Map[K, V]) hash(key K) uint64 {
	return xunsafe.Inline(func() uint64 {
		// The size is a constant in each instantiation, so one case is compiled.
		switch size := unsafe.Sizeof(key); {
		case size == 8 && m.integerKey:
			return hashWord(&m.hasher, *(*uint64)(unsafe.Pointer(&key)))
		case size == 4 && m.integerKey:
			return hashWord(&m.hasher, uint64(*(*uint32)(unsafe.Pointer(&key))))
		default:
			return hashtable.Comparable(&m.hasher, key)
		}
	})
}

// hashWord lets Word be inlined into a Map. The compiler builds a generic type's methods in
// the user's package, where it knows only the bodies that were inlined into this one.
func hashWord(h *hashtable.Hasher, x uint64) uint64 { return h.Word(x) }

func (m *Map[K, V]) find(key K) (hash uint64, p *pair[K, V]) {
	hash = m.hash(key)
	p, possible := m.table.Guess(hash)
	if p != nil && p.key == key {
		return hash, p
	}
	if !possible {
		return hash, nil
	}
	return hash, m.search(hash, key)
}

// search is the slow path of find.
func (m *Map[K, V]) search(hash uint64, key K) *pair[K, V] {
	return m.table.Find(hash, func(p *pair[K, V]) bool { return p.key == key })
}
