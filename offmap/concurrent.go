package offmap

import (
	"errors"
	"fmt"
	"iter"
	"sync"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/arena"
	"github.com/memyard/memyard/internal/engine/bump"
	"github.com/memyard/memyard/internal/engine/codec"
	"github.com/memyard/memyard/internal/engine/entrycodec"
	"github.com/memyard/memyard/internal/engine/pages"
)

// Concurrent is an off-heap map of ordinary Go values, which any goroutine may call.
// Keys and values may hold strings, and values may also hold slices, maps, pointers and interfaces.
// Keys match when they are ==. Make one with [NewConcurrent].
//
// It stores each entry as bytes and gives out only copies, so nothing that a caller holds
// depends on its memory. A call that races with Close completes or finds the map closed,
// and a map that is dropped without Close is freed by the collector. A closed map is empty,
// and its calls that return an error return [memyard.ErrClosed].
type Concurrent[K comparable, V any] struct {
	_       [0]sync.Mutex // makes go vet flag a copy, as for every owner
	set     *shardSet
	codec   entrycodec.Codec[K, V]
	limit   int64      // the lowest of its budget and that budget's parents
	updates *sync.Pool // of *typedUpdate[V]; apart, because the runtime refers to a pool in use
}

// A typedUpdate has what one Update would otherwise allocate on the Go heap.
type typedUpdate[V any] struct {
	update
	value   V // zero while it is in the pool
	encoded []byte
}

// NewConcurrent returns an empty map, which maps nothing until it is used. It panics with
// [memyard.ErrInvalidArgument], and the path of the field, if K or V holds something that
// bytes cannot stand for, such as a function, a channel or an interface in a key.
func NewConcurrent[K comparable, V any](o Options) *Concurrent[K, V] {
	return NewConcurrentWithCodec[K, V](o, nil)
}

// NewConcurrentWithCodec is [NewConcurrent] with the caller's codec for the values. Nil
// derives one from V. The codec runs with no lock held. If it cannot decode what it
// encoded, Update returns its error, and Get and All panic with it.
func NewConcurrentWithCodec[K comparable, V any](o Options, c memyard.Codec[V]) *Concurrent[K, V] {
	entries, err := entrycodec.New[K]("offmap", c)
	if err != nil {
		panic(err)
	}
	set := newShardSet(o)
	return &Concurrent[K, V]{
		set: set, codec: entries, limit: set.memory.pool.Account().LowestLimit(),
		updates: &sync.Pool{New: func() any { return new(typedUpdate[V]) }},
	}
}

func (m *Concurrent[K, V]) wasMade() bool { return m != nil && m.set != nil }

// Get returns the caller's own copy of the value of key, and whether there is one.
func (m *Concurrent[K, V]) Get(key K) (V, bool) { return m.get(nil, &key) }

// GetIn is Get, but takes the value's strings, slices and pointers from a, so the value is
// good until a is reset. Maps, a few standard types and a codec of the caller's still use
// the Go heap. It panics as a's own calls do, if a is closed or out of memory.
func (m *Concurrent[K, V]) GetIn(a *arena.Arena, key K) (V, bool) {
	if a == nil {
		panic(fmt.Errorf("offmap: %w: GetIn needs an arena; Get uses the Go heap", memyard.ErrInvalidArgument))
	}
	return m.get(bump.Of(a), &key)
}

func (m *Concurrent[K, V]) get(into codec.Memory, key *K) (value V, found bool) {
	if !m.wasMade() {
		return value, false
	}
	var room entrycodec.KeyBuffer
	k, err := m.codec.Keys.Encode(room[:0], key)
	if err != nil {
		return value, false
	}
	s, hash := m.set.locate(k)
	if m.codec.Values.IsRaw() {
		_, found = s.appendValue(bytesOf(&value)[:0], hash, k)
		return value, found
	}
	if into == nil && !m.codec.Values.IsCustom() {
		// This decoding is brief, calls nobody and cannot panic, so it needs no copy.
		ticket := s.lock.RLock()
		link, stored := s.store.find(hash, k)
		isSmall := len(stored) <= pages.MaxCellSize
		if link != nil && isSmall {
			err = m.codec.Values.DecodeTo(&value, nil, stored)
		}
		s.lock.RUnlock(ticket)
		if isSmall {
			m.mustDecode(err)
			return value, link != nil
		}
	}
	b := entrycodec.TakeBuffer()
	if b.Bytes, found = s.appendValue(b.Bytes[:0], hash, k); found {
		err = m.codec.Values.DecodeTo(&value, into, b.Bytes)
	}
	b.Release()
	m.mustDecode(err)
	return value, found
}

// Set stores a copy of value, and of all that it points to, under key. If it fails, the
// entry is as it was. It returns [memyard.ErrOutOfMemory] if the budget is spent or the OS
// refuses, and [memyard.ErrInvalidArgument] for a value that cannot be stored, such as a
// function in an interface, or a key that could not be found again, such as a NaN.
func (m *Concurrent[K, V]) Set(key K, value V) error {
	if !m.wasMade() {
		return errClosed
	}
	var room entrycodec.KeyBuffer
	k, err := m.codec.Keys.Encode(room[:0], &key)
	if err != nil {
		return m.codec.KeyError(err)
	}
	s, hash := m.set.locate(k)
	if m.codec.Values.IsRaw() {
		return s.set(hash, k, bytesOf(&value))
	}
	b := entrycodec.TakeBuffer()
	defer b.Release()
	if b.Bytes, err = m.encode(b.Bytes[:0], &value); err != nil {
		return err
	}
	return s.set(hash, k, b.Bytes)
}

// encode stops at the budget's limit.
func (m *Concurrent[K, V]) encode(dst []byte, value *V) ([]byte, error) {
	dst, err := m.codec.AppendValue(dst, value, m.limit)
	if err != nil && errors.Is(err, codec.ErrOverLimit) {
		if err = errClosed; !m.set.isClosed() {
			err = fmt.Errorf("offmap: %w: the value takes more than the whole budget of %d bytes", memyard.ErrOutOfMemory, m.limit)
		}
	}
	return dst, err
}

// Update calls change once, with a copy of the value of key or else the zero value. If
// change returns true, the key then has the changed value; if not, it is absent. No other
// write to the key comes in between. If change panics, or Update fails as Set does, the
// entry is as it was.
//
// While change runs, writers of this key wait and all other calls go on. change must not
// keep the pointer. It may use this map and others. A write from inside change that would
// wait for ever, as one of the same key would, panics with [memyard.ErrInvalidArgument].
func (m *Concurrent[K, V]) Update(key K, change func(value *V, found bool) (keep bool)) error {
	if change == nil {
		panic(errNilFunc)
	}
	if !m.wasMade() {
		return errClosed
	}
	var room entrycodec.KeyBuffer
	k, err := m.codec.Keys.Encode(room[:0], &key)
	if err != nil {
		return m.codec.KeyError(err)
	}
	s, hash := m.set.locate(k)
	u := m.updates.Get().(*typedUpdate[V])
	defer m.endUpdate(s, u)

	if m.codec.Values.IsRaw() {
		raw := bytesOf(&u.value)
		_, found, err := s.beginUpdate(&u.update, raw[:0], hash, k)
		if err != nil {
			return err
		}
		return s.commit(&u.update, raw, change(&u.value, found))
	}
	var found bool
	if u.encoded, found, err = s.beginUpdate(&u.update, u.encoded[:0], hash, k); err != nil {
		return err
	}
	if found {
		if err = m.codec.Values.DecodeTo(&u.value, nil, u.encoded); err != nil {
			return m.codec.DecodeError(err)
		}
	}
	keep := change(&u.value, found)
	if keep {
		if u.encoded, err = m.encode(u.encoded[:0], &u.value); err != nil {
			return err
		}
	}
	return s.commit(&u.update, u.encoded, keep)
}

// endUpdate runs however an Update ends, also by a panic or runtime.Goexit.
func (m *Concurrent[K, V]) endUpdate(s *shard, u *typedUpdate[V]) {
	if u.isOpen {
		s.abandon(&u.update)
	}
	var zero V
	if u.value = zero; cap(u.encoded)+cap(u.lock.Key()) <= entrycodec.MostPooledBytes {
		m.updates.Put(u)
	}
}

// Delete removes key and reports whether it was there.
func (m *Concurrent[K, V]) Delete(key K) bool {
	if !m.wasMade() {
		return false
	}
	var room entrycodec.KeyBuffer
	k, err := m.codec.Keys.Encode(room[:0], &key)
	if err != nil {
		return false
	}
	s, hash := m.set.locate(k)
	return s.delete(hash, k)
}

// Len returns the number of entries. Beside writers, it counts each shard at a different moment.
func (m *Concurrent[K, V]) Len() int {
	if !m.wasMade() {
		return 0
	}
	entries, _ := m.set.count()
	return entries
}

// All returns the caller's own copies of the entries, in no set order. No lock is held
// while the loop's body runs, so it and other goroutines may make any call. A key that is
// there throughout is seen exactly once, and one that is added or removed meanwhile at
// most once.
func (m *Concurrent[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		if !m.wasMade() {
			return
		}
		_ = m.set.walk(func(k, v []byte) bool { // a closed map is empty
			key, value, err := m.codec.DecodeEntry(k, v)
			if err != nil {
				panic(err)
			}
			return yield(key, value)
		})
	}
}

// Clear removes every entry and gives all memory back to the OS.
func (m *Concurrent[K, V]) Clear() {
	if m.wasMade() {
		m.set.reset(false)
	}
}

// Trim gives back to the OS the memory that deletes have freed. A spent budget takes that
// back by itself.
func (m *Concurrent[K, V]) Trim() {
	if m.wasMade() {
		m.set.trim()
	}
}

// Stats returns the map's figures. Live is the bytes of its encoded keys and values, and
// Allocs and Frees count the entries that came and went.
func (m *Concurrent[K, V]) Stats() memyard.Stats {
	if !m.wasMade() {
		return memyard.Stats{}
	}
	return m.set.stats()
}

// Close gives all memory back to the OS. It may be repeated, and may race with any call.
func (m *Concurrent[K, V]) Close() error {
	if m.wasMade() {
		m.set.reset(true)
	}
	return nil
}

func (m *Concurrent[K, V]) mustDecode(err error) {
	if err != nil {
		panic(m.codec.DecodeError(err))
	}
}
