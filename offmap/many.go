package offmap

import (
	"github.com/memyard/memyard/internal/engine/entrycodec"
	"github.com/memyard/memyard/internal/engine/hashtable"
)

// GetMany prefetches a batch of keys, and then looks each up afresh. So it does not matter what
// found or another goroutine does to the map meanwhile.

const batchSize = hashtable.BatchSize

// GetMany calls found for each of keys that has a value, in their order, with the index of
// the key. On a map that is too large for the processor's caches, it is several times as
// fast as a loop over [Bytes.View]. The value is a view as it is there, and found may
// make any call, but must leave keys alone.
func (m *Bytes) GetMany(keys [][]byte, found func(i int, value []byte)) {
	m.state().checkRead()
	isChecked := m.memory.isChecked()
	var hashes [batchSize]uint64
	var hints [batchSize]hashtable.Hint
	for first := 0; first < len(keys); first += batchSize {
		batch := keys[first:min(first+batchSize, len(keys))]
		m.current.checkRead()
		for i, key := range batch {
			hashes[i] = m.hasher.Bytes(key)
			hints[i] = m.store.table.Home(hashes[i])
		}
		hashtable.Prefetch(hints[:len(batch)])
		for i, key := range batch {
			hints[i] = m.store.likelyEntry(hashes[i], len(key))
		}
		hashtable.Prefetch(hints[:len(batch)])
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
// over Get. found may make any call, but must leave keys alone.
func (m *Map[K, V]) GetMany(keys []K, found func(i int, value V)) {
	m.state().checkRead()
	var hashes [batchSize]uint64
	var hints [batchSize]hashtable.Hint
	for first := 0; first < len(keys); first += batchSize {
		batch := keys[first:min(first+batchSize, len(keys))]
		m.current.checkRead()
		for i, key := range batch {
			hashes[i] = m.hash(key)
			hints[i] = m.table.Home(hashes[i])
		}
		hashtable.Prefetch(hints[:len(batch)])
		for i, key := range batch {
			m.current.checkRead()
			p, possible := m.table.Guess(hashes[i])
			if possible && (p == nil || p.key != key) {
				_, p = m.find(key)
			}
			if p != nil {
				found(first+i, p.value)
			}
		}
	}
}

// GetMany calls found for each of keys that has a value, in their order, with the index of
// the key and the caller's own copy of the value. On a map that is too large for the
// processor's caches, it is several times as fast as a loop over Get. Like that loop, it
// reads each key at a different moment. No lock is held while found runs.
func (m *Concurrent[K, V]) GetMany(keys []K, found func(i int, value V)) {
	if found == nil {
		panic(errNilFunc)
	}
	if !m.wasMade() {
		return
	}
	var room entrycodec.KeyBuffer
	var hashes [batchSize]uint64
	var lengths [batchSize]int
	for first := 0; first < len(keys); first += batchSize {
		batch := keys[first:min(first+batchSize, len(keys))]
		for i := range batch {
			k, _ := m.codec.Keys.Encode(room[:0], &batch[i]) // get passes over a key that has no encoding
			hashes[i], lengths[i] = m.set.hasher.Bytes(k), len(k)
		}
		m.set.prefetch(hashes[:len(batch)], lengths[:len(batch)])
		for i := range batch {
			if value, ok := m.get(nil, &batch[i]); ok {
				found(first+i, value)
			}
		}
	}
}

// prefetch needs the locks only to find the addresses.
func (set *shardSet) prefetch(hashes []uint64, keyLengths []int) {
	var hints [batchSize]hashtable.Hint
	for i, hash := range hashes {
		s := set.shardOf(hash)
		ticket := s.lock.RLock()
		hints[i] = s.store.table.Home(hash)
		s.lock.RUnlock(ticket)
	}
	hashtable.Prefetch(hints[:len(hashes)])
	for i, hash := range hashes {
		s := set.shardOf(hash)
		ticket := s.lock.RLock()
		hints[i] = s.store.likelyEntry(hash, keyLengths[i])
		s.lock.RUnlock(ticket)
	}
	hashtable.Prefetch(hints[:len(hashes)])
}

func (s *store) likelyEntry(hash uint64, keyLen int) hashtable.Hint {
	return hashtable.LikelyEntry(&s.table, hash, headerSize+keyLen+int(s.usualLen))
}
