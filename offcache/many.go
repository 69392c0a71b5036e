package offcache

import (
	"sync"

	"github.com/memyard/memyard/internal/engine/pages"
	"github.com/memyard/memyard/internal/owner/registry"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// batchKeys is how many keys have their cache misses overlap.
const batchKeys = 32

// GetMany calls found for each of the keys that has a value, in order, with the key's index.
// It is [Cache.Get] of one key after another, but much faster on a cache that is larger than
// the CPU's, because it waits for the memory of many keys at once.
//
// The value is a copy that is good until found returns. No lock is held meanwhile, so found
// may use the cache.
func (c *Cache) GetMany(keys [][]byte, found func(i int, value []byte)) {
	c.mustBeMade()
	if found == nil {
		panic(errNilFunc)
	}
	if !registry.ChecksAllByDefault() {
		c.getMany(keys, found)
		return
	}
	c.getMany(keys, func(i int, value []byte) {
		view := c.view(value)
		defer view.End()
		found(i, view.Bytes)
	})
}

// getMany goes over each batch three times: to fetch the index, to fetch the entries, and to
// read them. Nothing but the hash is carried from one hold of a lock to the next.
func (c *Cache) getMany(keys [][]byte, found func(i int, value []byte)) {
	var hashes [batchKeys]uint64
	var hits, misses uint64
	b := takeBuffer()
	defer func() {
		t := c.tally()
		t.hits.Add(hits)
		t.misses.Add(misses)
		b.release()
	}()
	for first := 0; first < len(keys); first += batchKeys {
		batch := keys[first:min(first+batchKeys, len(keys))]
		for i, key := range batch {
			hashes[i] = c.hasher.Bytes(key)
			c.shardOf(hashes[i]).prefetchIndex(hashes[i])
		}
		for _, hash := range hashes[:len(batch)] {
			c.shardOf(hash).prefetchEntry(hash)
		}
		for i, key := range batch {
			var ok bool
			if b.bytes, ok = c.shardOf(hashes[i]).read(b.bytes[:0], hashes[i], key); !ok {
				misses++
				continue
			}
			hits++
			found(first+i, b.bytes[:len(b.bytes):len(b.bytes)])
		}
	}
}

func (s *shard) prefetchIndex(hash uint64) {
	ticket := s.mu.RLock()
	s.table.Prefetch(hash)
	s.mu.RUnlock(ticket)
}

func (s *shard) prefetchEntry(hash uint64) {
	ticket := s.mu.RLock()
	if link, _ := s.table.Guess(hash); link != nil {
		cell := s.cache.pool.At(link.Ref())
		xunsafe.Prefetch(uintptr(cell))
		pages.PrefetchCell(cell)
	}
	s.mu.RUnlock(ticket)
}

// A keyBatch holds the encodings of a Typed's keys.
type keyBatch struct {
	bytes   []byte
	encoded [batchKeys][]byte
	indexes [batchKeys]int // among the caller's keys
}

var spareKeyBatches = sync.Pool{New: func() any { return new(keyBatch) }}

// GetMany is [Cache.GetMany]. Each value is the caller's own.
func (c *Typed[K, V]) GetMany(keys []K, found func(i int, value V)) {
	cache := c.bytes()
	if found == nil {
		panic(errNilFunc)
	}
	b, _ := spareKeyBatches.Get().(*keyBatch)
	for next := 0; next < len(keys); {
		count := 0
		for b.bytes = b.bytes[:0]; count < batchKeys && next < len(keys); next++ {
			var room [keyRoom]byte
			if key, err := c.keys.Encode(room[:0], &keys[next]); err == nil {
				b.bytes = append(b.bytes, key...)
				b.encoded[count], b.indexes[count] = b.bytes[len(b.bytes)-len(key):], next
				count++
			}
		}
		cache.getMany(b.encoded[:count], func(i int, encoded []byte) {
			if value, err := c.values.DecodeIn(nil, encoded); err != nil {
				c.dropUndecodable(b.encoded[i], err)
			} else {
				found(b.indexes[i], value)
			}
		})
	}
	if cap(b.bytes) <= mostPooledBytes {
		spareKeyBatches.Put(b)
	}
}
