package offmap

import (
	"fmt"
	"iter"
	"runtime"
	"sync"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/arena"
	"github.com/memyard/memyard/internal/engine/bump"
	"github.com/memyard/memyard/internal/engine/codec"
	"github.com/memyard/memyard/internal/engine/pages"
)

// Concurrent is an off-heap map of ordinary Go values, which any goroutine may call.
// Keys and values may hold strings, and values may also hold slices, maps and pointers.
// Keys match when they are ==. Make one with [NewConcurrent].
//
// It stores each entry as bytes and gives out only copies, so nothing that a caller holds
// depends on its memory. A call that races with Close completes or finds the map closed,
// and a map that is dropped without Close is freed by the collector. A closed map is empty,
// and its calls that return an error return [memyard.ErrClosed].
type Concurrent[K comparable, V any] struct {
	// Each method keeps the Concurrent alive until it is done with set, which the cleanup
	// would otherwise close under it.
	set     *shardSet
	cleanup runtime.Cleanup

	keys   *codec.Keys[K]
	values *codec.Values[V]
	drafts *sync.Pool // of *draft[V]; apart, because the runtime refers to a pool in use
}

// A draft has what one call would otherwise allocate on the Go heap.
type draft[V any] struct {
	claim   claim
	value   V // zero while the draft is idle
	encoded []byte
}

const (
	// keyRoom is the stack space for an encoded key. Strings and integers need none.
	keyRoom = 128

	// mostKeptInDraft keeps one huge value from holding Go memory for good.
	mostKeptInDraft = 4 << 20
)

// NewConcurrent returns an empty map, which maps nothing until it is used. It panics with
// [memyard.ErrInvalidArgument], and the path of the field, if K or V holds something that
// bytes cannot stand for, such as an interface, a function or a channel.
func NewConcurrent[K comparable, V any](o Options) *Concurrent[K, V] {
	return NewConcurrentWithCodec[K, V](o, nil)
}

// NewConcurrentWithCodec is [NewConcurrent] with the caller's codec for the values. Nil
// derives one from V. The codec runs with no lock held. If it cannot decode what it
// encoded, Update returns its error, and Get and All panic with it.
func NewConcurrentWithCodec[K comparable, V any](o Options, c memyard.Codec[V]) *Concurrent[K, V] {
	keys, err := codec.NewKeys[K]()
	if err != nil {
		panic(fmt.Errorf("offmap: %w", err))
	}
	values, err := codec.NewValues(c)
	if err != nil {
		panic(fmt.Errorf("offmap: %w", err))
	}
	m := &Concurrent[K, V]{set: newShardSet(o), keys: keys, values: values, drafts: &sync.Pool{New: func() any { return new(draft[V]) }}}
	// Closing waits for locks and for the OS, which must not hold up other cleanups.
	m.cleanup = runtime.AddCleanup(m, func(set *shardSet) { go set.close() }, m.set)
	return m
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
	var room [keyRoom]byte
	k, err := m.keys.Encode(room[:0], key)
	if err != nil {
		return value, false
	}
	s, hash := m.set.locate(k)
	if m.values.IsRaw() {
		_, found = s.appendValue(bytesOf(&value)[:0], hash, k)
		runtime.KeepAlive(m)
		return value, found
	}
	if into == nil && !m.values.IsCustom() {
		// This decoding is brief, calls nobody and cannot panic, so it needs no copy.
		ticket := s.lock.RLock()
		link, stored := s.store.find(hash, k)
		isSmall := len(stored) <= pages.MaxCellSize
		if link != nil && isSmall {
			value, err = m.values.Decode(stored)
		}
		s.lock.RUnlock(ticket)
		if runtime.KeepAlive(m); isSmall {
			mustDecode(err)
			return value, link != nil
		}
	}
	d := m.newDraft()
	if d.encoded, found = s.appendValue(d.encoded, hash, k); found {
		value, err = m.values.DecodeIn(into, d.encoded)
	}
	m.recycle(d)
	mustDecode(err)
	return value, found
}

// Set stores a copy of value, and of all that it points to, under key. If it fails, the
// entry is as it was. It returns [memyard.ErrOutOfMemory] if the budget is spent or the OS
// refuses, and [memyard.ErrInvalidArgument] for a value with a cycle or a key that could
// not be found again, such as a NaN.
func (m *Concurrent[K, V]) Set(key K, value V) error {
	if !m.wasMade() {
		return errClosed
	}
	var room [keyRoom]byte
	k, err := m.keys.Encode(room[:0], &key)
	if err != nil {
		return cannotEncode(err)
	}
	s, hash := m.set.locate(k)
	if m.values.IsRaw() {
		err = s.set(hash, k, bytesOf(&value))
		runtime.KeepAlive(m)
		return err
	}
	d := m.newDraft()
	defer m.recycle(d)
	if d.encoded, err = m.values.Append(d.encoded, &value); err != nil {
		return cannotEncode(err)
	}
	return s.set(hash, k, d.encoded)
}

// Update calls change once, with a copy of the value of key or else the zero value. If
// change returns true, the key then has the changed value; if not, it is absent. No other
// write to the key comes in between. If change panics, or Update fails as Set does, the
// entry is as it was.
//
// While change runs, writers of this key wait and all other calls go on. change must not
// keep the pointer. It may read the map. Writing its own key is a bug, and writing another
// key can deadlock, as taking a second lock can.
func (m *Concurrent[K, V]) Update(key K, change func(value *V, found bool) (keep bool)) error {
	if !m.wasMade() {
		return errClosed
	}
	var room [keyRoom]byte
	k, err := m.keys.Encode(room[:0], &key)
	if err != nil {
		return cannotEncode(err)
	}
	s, hash := m.set.locate(k)
	d := m.newDraft()
	defer m.endUpdate(s, d)

	if m.values.IsRaw() {
		raw := bytesOf(&d.value)
		_, found, err := s.claim(&d.claim, raw[:0], hash, k)
		if err != nil {
			return err
		}
		return s.commit(&d.claim, k, raw, change(&d.value, found))
	}
	var found bool
	if d.encoded, found, err = s.claim(&d.claim, d.encoded, hash, k); err != nil {
		return err
	}
	if found {
		if d.value, err = m.values.Decode(d.encoded); err != nil {
			return cannotDecode(err)
		}
	}
	keep := change(&d.value, found)
	if keep {
		if d.encoded, err = m.values.Append(d.encoded[:0], &d.value); err != nil {
			return cannotEncode(err)
		}
	}
	return s.commit(&d.claim, k, d.encoded, keep)
}

// endUpdate runs however an Update ends, also by a panic or runtime.Goexit.
func (m *Concurrent[K, V]) endUpdate(s *shard, d *draft[V]) {
	if d.claim.isHeld {
		s.abandon(&d.claim)
	}
	var zero V
	d.value = zero
	m.recycle(d)
}

// Delete removes key and reports whether it was there.
func (m *Concurrent[K, V]) Delete(key K) bool {
	if !m.wasMade() {
		return false
	}
	defer runtime.KeepAlive(m)
	var room [keyRoom]byte
	k, err := m.keys.Encode(room[:0], &key)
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
	defer runtime.KeepAlive(m)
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
		defer runtime.KeepAlive(m)
		_ = m.set.walk(func(k, v []byte) bool { // a closed map is empty
			key, err := m.keys.Decode(k)
			mustDecode(err)
			value, err := m.values.Decode(v)
			mustDecode(err)
			return yield(key, value)
		})
	}
}

// Clear removes every entry and gives all memory back to the OS.
func (m *Concurrent[K, V]) Clear() {
	if m.wasMade() {
		m.set.clear()
		runtime.KeepAlive(m)
	}
}

// Trim gives back to the OS the memory that deletes have freed. A spent budget takes that
// back by itself.
func (m *Concurrent[K, V]) Trim() {
	if m.wasMade() {
		m.set.trim()
		runtime.KeepAlive(m)
	}
}

// Stats returns the map's figures. Live is the bytes of its encoded keys and values, and
// Allocs and Frees count the entries that came and went.
func (m *Concurrent[K, V]) Stats() memyard.Stats {
	if !m.wasMade() {
		return memyard.Stats{}
	}
	defer runtime.KeepAlive(m)
	return m.set.stats()
}

// Close gives all memory back to the OS. It may be repeated, and may race with any call.
func (m *Concurrent[K, V]) Close() error {
	if m.wasMade() {
		m.cleanup.Stop()
		m.set.close()
		runtime.KeepAlive(m)
	}
	return nil
}

func (m *Concurrent[K, V]) newDraft() *draft[V] { return m.drafts.Get().(*draft[V]) }

// recycle also keeps m alive until it is called.
func (m *Concurrent[K, V]) recycle(d *draft[V]) {
	if d.encoded = d.encoded[:0]; cap(d.encoded) <= mostKeptInDraft {
		m.drafts.Put(d)
	}
	runtime.KeepAlive(m)
}

func cannotEncode(err error) error { return fmt.Errorf("offmap: cannot encode an entry: %w", err) }
func cannotDecode(err error) error {
	return fmt.Errorf("offmap: the codec cannot decode what it encoded: %w", err)
}

func mustDecode(err error) {
	if err != nil {
		panic(cannotDecode(err))
	}
}
