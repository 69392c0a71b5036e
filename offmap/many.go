package offmap

import (
	"github.com/memyard/memyard/internal/engine/entrycodec"
	"github.com/memyard/memyard/internal/engine/hashtable"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// GetMany asks for the memory of later keys while it reads earlier ones. What it learns ahead is
// only a guess, so it does not matter what found or another goroutine does to the map meanwhile.

const (
	batchSize = hashtable.BatchSize
	stride    = hashtable.Stride
)

// strideOf returns those of keys that a Lookahead takes in a turn, which may be none.
func strideOf[K any](keys []K, turn int) []K {
	if first := turn * stride; uint(first) < uint(len(keys)) {
		return keys[first:min(first+stride, len(keys))]
	}
	return nil
}

// GetMany calls found for each of keys that has a value, in their order, with the index of
// the key. On a map that is too large for the processor's caches, it is several times as
// fast as a loop over [Bytes.View]. The value is a view as it is there, and found may
// make any call, but must leave keys alone.
func (m *Bytes) GetMany(keys [][]byte, found func(i int, value []byte)) {
	m.state().checkRead()
	s, isChecked := &m.store, m.memory.isChecked()
	var ring [4]hashtable.Lookahead[hashtable.Link]
	for turn := 0; (turn-2)*stride < len(keys); turn++ {
		m.current.checkRead()
		ahead, batch := &ring[turn&3], strideOf(keys, turn)
		for i, key := range batch {
			if hashtable.IsTwoWords(len(key)) {
				first, last := hashtable.TwoWords(key)
				ahead.Hashes[i] = m.hasher.Words(first, last, len(key))
			} else {
				ahead.Hashes[i] = m.hasher.Bytes(key)
			}
		}
		ahead.Start(&s.table, len(batch))
		s.prefetchCells(&ring[(turn-1)&3], strideOf(keys, turn-1))

		ahead = &ring[(turn-2)&3]
		for i, key := range strideOf(keys, turn-2) {
			m.current.checkRead()
			var stored, value []byte
			if link := ahead.Slot(&s.table, i); link != nil {
				if h := s.header(link.Ref()); h.keyLen != largeMark {
					stored, value = h.split(int(h.keyLen), int(h.valueLen))
				}
			}
			if stored == nil || len(stored) != len(key) || !hashtable.SameKey(stored, key) {
				var link *hashtable.Link
				if link, value = s.find(ahead.Hashes[i], key); link == nil {
					continue
				}
			}
			if index := (turn-2)*stride + i; isChecked {
				m.viewChecked(key, value, func(view []byte) { found(index, view) })
			} else {
				found(index, value)
			}
		}
	}
}

// prefetchCells advances a lookahead, and asks for the entries that it leads to.
func (s *store) prefetchCells(ahead *hashtable.Lookahead[hashtable.Link], keys [][]byte) {
	ahead.Advance(&s.table, len(keys))
	var lines [3 * stride]uintptr
	count := 0
	for i, key := range keys {
		if link := ahead.Slot(&s.table, i); link != nil {
			cell, last := uintptr(s.memory.pool.At(link.Ref())), uintptr(min(headerSize+len(key)+int(s.usualLen), hashtable.MostHinted)-1)
			lines[count], lines[count+1], lines[count+2] = cell, cell+last/2, cell+last
			count += 3
		}
	}
	xunsafe.PrefetchAll(lines[:count])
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
	var ring [4]hashtable.Lookahead[pair[K, V]]
	for turn := 0; (turn-2)*stride < len(keys); turn++ {
		m.current.checkRead()
		ahead, batch := &ring[turn&3], strideOf(keys, turn)
		for i, key := range batch {
			ahead.Hashes[i] = m.hash(key)
		}
		ahead.Start(&m.table, len(batch))
		ring[(turn-1)&3].Advance(&m.table, len(strideOf(keys, turn-1)))

		ahead = &ring[(turn-2)&3]
		for i, key := range strideOf(keys, turn-2) {
			m.current.checkRead()
			p := ahead.Slot(&m.table, i)
			if p == nil || p.key != key {
				p = m.search(ahead.Hashes[i], key)
			}
			if p != nil {
				found((turn-2)*stride+i, p.value)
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
