package offcache

import (
	"github.com/memyard/memyard/internal/engine/entrycodec"
	"github.com/memyard/memyard/internal/engine/hashtable"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

const batchKeys = hashtable.BatchSize

// GetMany calls found for each of the keys that has a value, in order, with the key's index.
// It is [Cache.Get] of one key after another, but much faster on a cache that is larger than
// the CPU's, because it waits for the memory of many keys at once.
//
// The value is a copy that is good until found returns. No lock is held meanwhile, so found
// may use the cache.
func (c *Cache) GetMany(keys [][]byte, found func(i int, value []byte)) {
	c = c.orClosed()
	if found == nil {
		panic(errNilFunc)
	}
	if !c.isChecked() {
		c.getMany(keys, found)
		return
	}
	c.getMany(keys, func(i int, value []byte) {
		view := c.view(value)
		defer view.End()
		found(i, view.Bytes)
	})
}

// getMany prefetches a batch, and then reads each key afresh as Get does.
func (c *Cache) getMany(keys [][]byte, found func(i int, value []byte)) {
	var hashes [batchKeys]uint64
	var hits, misses uint64
	b := entrycodec.TakeBuffer()
	defer func() {
		t := c.readCounter(xunsafe.Processor())
		t.hits.Add(hits)
		t.misses.Add(misses)
		b.Release()
	}()
	for first := 0; first < len(keys); first += batchKeys {
		batch := keys[first:min(first+batchKeys, len(keys))]
		for i, key := range batch {
			hashes[i] = c.hasher.Bytes(key)
		}
		c.prefetch(hashes[:len(batch)])
		for i, key := range batch {
			var ok bool
			if b.Bytes, ok = c.shardOf(hashes[i]).read(b.Bytes[:0], hashes[i], key); !ok {
				misses++
				continue
			}
			hits++
			found(first+i, b.Bytes[:len(b.Bytes):len(b.Bytes)])
		}
	}
}

// prefetch loads the index for some hashes, and then their entries. It needs the locks only
// to find the addresses.
func (c *Cache) prefetch(hashes []uint64) {
	var hints [batchKeys]hashtable.Hint
	for i, hash := range hashes {
		s := c.shardOf(hash)
		ticket := s.mu.RLock()
		hints[i] = s.table.Home(hash)
		s.mu.RUnlock(ticket)
	}
	hashtable.Prefetch(hints[:len(hashes)])
	for i, hash := range hashes {
		s := c.shardOf(hash)
		ticket := s.mu.RLock()
		hints[i] = hashtable.LikelyEntry(&s.table, hash, hashtable.MostHinted) // its length is not known yet
		s.mu.RUnlock(ticket)
	}
	hashtable.Prefetch(hints[:len(hashes)])
}

// GetMany is [Cache.GetMany]. Each value is the caller's own.
func (c *Typed[K, V]) GetMany(keys []K, found func(i int, value V)) {
	cache := c.bytes()
	if found == nil {
		panic(errNilFunc)
	}
	if cache == nil {
		return
	}
	var encoded [batchKeys][]byte
	var indexes [batchKeys]int // among the caller's keys
	b := entrycodec.TakeBuffer()
	defer b.Release()
	for next := 0; next < len(keys); {
		count := 0
		for b.Bytes = b.Bytes[:0]; count < batchKeys && next < len(keys); next++ {
			var room entrycodec.KeyBuffer
			if key, err := c.codec.Keys.Encode(room[:0], &keys[next]); err == nil {
				b.Bytes = append(b.Bytes, key...)
				encoded[count], indexes[count] = b.Bytes[len(b.Bytes)-len(key):], next
				count++
			}
		}
		cache.getMany(encoded[:count], func(i int, stored []byte) {
			var value V
			if err := c.codec.Values.DecodeTo(&value, nil, stored); err != nil {
				c.dropUndecodable(encoded[i], err)
			} else {
				found(indexes[i], value)
			}
		})
	}
}
