package offmap

import (
	"runtime"

	"github.com/memyard/memyard/internal/owner/registry"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// GetMany takes its keys a batch at a time. It first asks for the index group of each key
// of the batch, then for each entry, and only then reads them, so the waits for memory
// overlap. The first passes are mere hints: the last looks each key up afresh, so it does
// not matter what found or another goroutine does to the map meanwhile.

// batchSize is about as many cache misses as a processor can have under way.
const batchSize = 32

// GetMany calls found for each of keys that has a value, in their order, with the index of
// the key. On a map that is too large for the processor's caches, it is several times as
// fast as a loop over [Bytes.View]. The value is a view as it is there, and found may
// make any call.
func (m *Bytes) GetMany(keys [][]byte, found func(i int, value []byte)) {
	m.state().checkRead()
	isChecked := registry.ChecksAllByDefault()
	var hashes [batchSize]uint64
	for first := 0; first < len(keys); first += batchSize {
		batch := keys[first:min(first+batchSize, len(keys))]
		m.current.checkRead()
		m.store.prefetch(&hashes, batch)
		for i, key := range batch {
			m.current.checkRead()
			if link, value := m.store.find(hashes[i], key); link == nil {
				continue
			} else if isChecked {
				m.viewChecked(key, value, func(view []byte) { found(first+i, view) })
			} else {
				found(first+i, value)
			}
		}
	}
}

// GetMany is [Bytes.GetMany] with copies of the values.
func (v *Values[V]) GetMany(keys [][]byte, found func(i int, value V)) {
	v.bytes().GetMany(keys, func(i int, stored []byte) {
		var value V
		load(&value, stored)
		found(i, value)
	})
}

// GetMany calls found for each of keys that has a value, in their order, with the index of
// the key. On a map that is too large for the processor's caches, it is faster than a loop
// over Get. found may make any call.
func (m *Map[K, V]) GetMany(keys []K, found func(i int, value V)) {
	m.state().checkRead()
	for first := 0; first < len(keys); first += batchSize {
		batch := keys[first:min(first+batchSize, len(keys))]
		m.current.checkRead()
		for _, key := range batch {
			m.table.Prefetch(m.hash(key))
		}
		for i, key := range batch {
			if value, ok := m.Get(key); ok {
				found(first+i, value)
			}
		}
	}
}

// GetMany calls found for each of keys that has a value, in their order, with the index of
// the key and the caller's own copy of the value. On a map that is too large for the
// processor's caches, it is several times as fast as a loop over Get. Like that loop, it
// reads each key at a different moment. No lock is held while found runs.
func (m *Concurrent[K, V]) GetMany(keys []K, found func(i int, value V)) {
	if !m.wasMade() {
		return
	}
	var room [keyRoom]byte
	var hashes [batchSize]uint64
	var lengths [batchSize]int
	for first := 0; first < len(keys); first += batchSize {
		batch := keys[first:min(first+batchSize, len(keys))]
		for i := range batch {
			k, _ := m.keys.Encode(room[:0], &batch[i]) // get passes over a key that has no encoding
			hashes[i], lengths[i] = m.set.hasher.Bytes(k), len(k)
		}
		m.set.prefetch(hashes[:len(batch)], lengths[:len(batch)])
		for i := range batch {
			if value, ok := m.get(nil, &batch[i]); ok {
				found(first+i, value)
			}
		}
	}
	runtime.KeepAlive(m)
}

func (set *shardSet) prefetch(hashes []uint64, keyLengths []int) {
	for _, hash := range hashes {
		s := set.shardOf(hash)
		ticket := s.lock.RLock()
		s.store.table.Prefetch(hash)
		s.lock.RUnlock(ticket)
	}
	for i, hash := range hashes {
		s := set.shardOf(hash)
		ticket := s.lock.RLock()
		s.store.prefetchEntry(hash, keyLengths[i])
		s.lock.RUnlock(ticket)
	}
}

// prefetch hashes a batch of keys, and starts to load their entries.
func (s *store) prefetch(hashes *[batchSize]uint64, keys [][]byte) {
	for i, key := range keys {
		hashes[i] = s.hasher.Bytes(key)
		s.table.Prefetch(hashes[i])
	}
	for i, key := range keys {
		s.prefetchEntry(hashes[i], len(key))
	}
}

// prefetchEntry starts to load the first cache lines of the entry that a hash most likely
// leads to.
func (s *store) prefetchEntry(hash uint64, keyLen int) {
	if link, _ := s.table.Guess(hash); link != nil {
		cell := uintptr(s.memory.pool.At(link.Ref()))
		size := uintptr(min(headerSize+keyLen+int(s.usualLen), 3*cacheLine))
		for line := cell &^ (cacheLine - 1); line < cell+size; line += cacheLine {
			xunsafe.Prefetch(line)
		}
	}
}
