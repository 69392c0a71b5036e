package offmap

import (
	"fmt"
	"iter"
	"reflect"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/hashtable"
	"github.com/memyard/memyard/internal/engine/shape"
)

// A Map is an off-heap map of types without Go pointers. Keys are equal as with
// ==, so 0.0 finds -0.0 and a NaN finds nothing. Make one with [New].
//
// The map owns copies of its keys and values until Close; one that is dropped
// without Close never gives its memory back. Get, View, All, Len and Stats may
// run together, and every other call needs the map to itself. After Close, Set
// returns [memyard.ErrClosed], and calls that reach for entries panic with it.
type Map[K comparable, V any] struct {
	owner[pair[K, V]]
	integerKey bool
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
	for _, where := range []string{shape.DescribePointer[K](), shape.DescribePointer[V]()} {
		if where != "" {
			panic(fmt.Errorf("offmap: %w: %s; use Bytes, or malloc.Ptr and malloc.Slice", memyard.ErrHasPointers, where))
		}
	}
	if size := unsafe.Sizeof(pair[K, V]{}); size > hashtable.MaxSlotSize {
		panic(fmt.Errorf("offmap: %w: a key and a value take %d bytes, and the most is %d; use Bytes or malloc.Ptr",
			memyard.ErrInvalidArgument, size, hashtable.MaxSlotSize))
	}
	zero := reflect.Zero(reflect.TypeFor[K]())
	m := &Map[K, V]{integerKey: zero.CanInt() || zero.CanUint()}
	m.open("offmap.Map", o, func(p *pair[K, V], _ int) uint64 { return m.hash(p.key) })
	return m
}

// Get returns the value of key, and whether there is one.
func (m *Map[K, V]) Get(key K) (value V, ok bool) {
	// This repeats the start of find for the commonest keys. With fewer instructions
	// to a read, the processor overlaps the cache misses of more reads.
	if unsafe.Sizeof(key) == 8 && m.integerKey {
		if p, _ := m.table.Guess(m.hasher.Word(*(*uint64)(unsafe.Pointer(&key)))); p != nil && p.key == key {
			return p.value, true
		}
	}
	if _, p := m.find(key); p != nil {
		return p.value, true
	}
	return value, false
}

// View calls use with the value of key, in place, and reports whether there is
// one. The pointer is good until use returns or changes the map. Writing through
// it updates the entry, and needs the map to itself as Set does.
func (m *Map[K, V]) View(key K, use func(value *V)) bool {
	_, p := m.find(key)
	if p != nil {
		use(&p.value)
	}
	return p != nil
}

// Set stores value under key. If the budget is spent or the OS refuses, it
// returns [memyard.ErrOutOfMemory] and the entries are as they were.
func (m *Map[K, V]) Set(key K, value V) error {
	if !m.isOpen {
		return errClosed
	}
	hash, p := m.find(key)
	if p == nil {
		if err := m.table.Reserve(hash); err != nil {
			return noRoom(err)
		}
		p = m.table.Insert(hash)
		m.added(int(unsafe.Sizeof(*p)))
	}
	p.key, p.value = key, value
	return nil
}

// Delete removes key and reports whether it was there.
func (m *Map[K, V]) Delete(key K) bool {
	m.mustBeOpen()
	p := m.table.Remove(m.hash(key), func(p *pair[K, V]) bool { return p.key == key })
	if p != nil {
		m.removed(int(unsafe.Sizeof(*p)))
	}
	return p != nil
}

// Len returns the number of entries.
func (m *Map[K, V]) Len() int { return m.table.Len() }

// All returns the entries in no set order. The loop may delete any key, set one
// that is there, and call Clear. After adding a key or calling Trim it must stop,
// or All may panic with [memyard.ErrInvalidArgument].
func (m *Map[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		m.walk(func(p *pair[K, V]) bool { return yield(p.key, p.value) })
	}
}

// Clear removes every entry and gives all memory back to the OS.
func (m *Map[K, V]) Clear() { m.clear() }

// Trim shrinks the map to fit its entries and gives the rest back to the OS. It
// needs no memory from the budget.
func (m *Map[K, V]) Trim() { m.trim() }

// Stats returns the map's figures. Live is the bytes of its keys and values, and
// Allocs and Frees count the entries that came and went.
func (m *Map[K, V]) Stats() memyard.Stats { return m.stats() }

// Close gives all memory back to the OS. It may be repeated.
func (m *Map[K, V]) Close() error {
	m.close()
	return nil
}

func (m *Map[K, V]) hash(key K) uint64 {
	// The size is a constant in each instantiation, so one case is compiled.
	switch size := unsafe.Sizeof(key); {
	case size == 8 && m.integerKey:
		return m.hasher.Word(*(*uint64)(unsafe.Pointer(&key)))
	case size == 4 && m.integerKey:
		return m.hasher.Word(uint64(*(*uint32)(unsafe.Pointer(&key))))
	default:
		return hashtable.Comparable(&m.hasher, key)
	}
}

func (m *Map[K, V]) find(key K) (hash uint64, p *pair[K, V]) {
	hash = m.hash(key)
	p, possible := m.table.Guess(hash)
	if p != nil && p.key == key {
		return hash, p
	}
	if !possible {
		m.mustBeOpen()
		return hash, nil
	}
	return hash, m.table.Find(hash, func(p *pair[K, V]) bool { return p.key == key })
}
