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
// make any call, but must leave keys alone.
func (m *Bytes) GetMany(keys [][]byte, found func(i int, value []byte)) {
	m.state().checkRead()
	isChecked := registry.ChecksAllByDefault()
	var hashes [batchSize]uint64
	var ahead [batchSize]extent
	for first := 0; first < len(keys); first += batchSize {
		batch := keys[first:min(first+batchSize, len(keys))]
		m.current.checkRead()
		for i, key := range batch {
			hashes[i] = m.hasher.Bytes(key)
			ahead[i] = extentOf(m.store.table.Home(hashes[i]))
		}
		prefetch(ahead[:len(batch)])
		for i, key := range batch {
			ahead[i] = m.store.likelyEntry(hashes[i], len(key))
		}
		prefetch(ahead[:len(batch)])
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
	var ahead [batchSize]extent
	for first := 0; first < len(keys); first += batchSize {
		batch := keys[first:min(first+batchSize, len(keys))]
		m.current.checkRead()
		for i, key := range batch {
			hashes[i] = m.hash(key)
			ahead[i] = extentOf(m.table.Home(hashes[i]))
		}
		prefetch(ahead[:len(batch)])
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

// prefetch needs the locks only to find the addresses.
func (set *shardSet) prefetch(hashes []uint64, keyLengths []int) {
	var ahead [batchSize]extent
	for i, hash := range hashes {
		s := set.shardOf(hash)
		ticket := s.lock.RLock()
		ahead[i] = extentOf(s.store.table.Home(hash))
		s.lock.RUnlock(ticket)
	}
	prefetch(ahead[:len(hashes)])
	for i, hash := range hashes {
		s := set.shardOf(hash)
		ticket := s.lock.RLock()
		ahead[i] = s.store.likelyEntry(hash, keyLengths[i])
		s.lock.RUnlock(ticket)
	}
	prefetch(ahead[:len(hashes)])
}

// likelyEntry returns the cell that a hash most likely leads to, if any.
func (s *store) likelyEntry(hash uint64, keyLen int) extent {
	if link, _ := s.table.Guess(hash); link != nil {
		return extentOf(uintptr(s.memory.pool.At(link.Ref())), uintptr(headerSize+keyLen+int(s.usualLen)))
	}
	return extent{}
}

// An extent is memory to prefetch, which need not be mapped any more. The zero extent is none.
type extent struct{ start, size uintptr }

// extentOf keeps the start of a long range. The processor fetches the rest by itself if it is read.
func extentOf(start, size uintptr) extent { return extent{start, min(size, 2*cacheLine)} }

// prefetch asks for the first cache line of every extent before any other, and does nothing
// else meanwhile, so that the processor looks up as many pages at once as it can.
func prefetch(extents []extent) {
	for _, e := range extents {
		if e.size > 0 {
			xunsafe.Prefetch(e.start)
		}
	}
	for _, e := range extents {
		if e.size > cacheLine {
			xunsafe.Prefetch(e.start + cacheLine)
		}
		// Only a group of links is known to end in its first line. For the rest, finding out
		// would be a branch that the processor cannot predict.
		if e.size > 0 && (e.size != cacheLine || e.start%cacheLine != 0) {
			xunsafe.Prefetch(e.start + e.size - 1)
		}
	}
}
