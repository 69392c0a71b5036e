package offcache

import (
	"encoding/binary"
	"testing"
	"time"
)

// benchmark calls op with keys of 16 bytes and values of 64, on a cache that has had them all.
func benchmark(b *testing.B, o Options, keys uint64, ttl time.Duration, op func(c *Cache, key, value []byte)) {
	c, err := New(o)
	if err != nil {
		b.Fatal(err)
	}
	defer c.Close()
	key, value := make([]byte, 16), make([]byte, 64)
	for id := range min(keys, 100_000) {
		binary.LittleEndian.PutUint64(key, id)
		_ = c.SetWithTTL(key, value, ttl)
	}
	for id := uint64(0); b.Loop(); id += 7919 {
		binary.LittleEndian.PutUint64(key, id%keys)
		op(c, key, value)
	}
}

func get(c *Cache, key, value []byte) { c.Get(value[:0], key) }
func set(c *Cache, key, value []byte) { _ = c.Set(key, value) }

func BenchmarkGet(b *testing.B) { benchmark(b, Options{MaxBytes: 64 << 20}, 1000, 0, get) }
func BenchmarkGetWithTTL(b *testing.B) {
	benchmark(b, Options{MaxBytes: 64 << 20}, 1000, time.Hour, get)
}
func BenchmarkGetLRU(b *testing.B) {
	benchmark(b, Options{MaxBytes: 64 << 20, Policy: LRU}, 1000, 0, get)
}
func BenchmarkOverwrite(b *testing.B)   { benchmark(b, Options{MaxBytes: 64 << 20}, 1000, 0, set) }
func BenchmarkSetEvicting(b *testing.B) { benchmark(b, Options{MaxBytes: 8 << 20}, 1<<60, 0, set) }

func BenchmarkSetEvictingLarge(b *testing.B) {
	value := make([]byte, 20_000)
	benchmark(b, Options{MaxBytes: 16 << 20}, 1<<60, 0, func(c *Cache, key, _ []byte) { _ = c.Set(key, value) })
}

func BenchmarkSetExpiring(b *testing.B) {
	benchmark(b, Options{MaxBytes: 64 << 20}, 1<<60, time.Millisecond, func(c *Cache, key, value []byte) {
		_ = c.SetWithTTL(key, value, time.Duration(1+int(key[0]))*100*time.Microsecond)
	})
}
