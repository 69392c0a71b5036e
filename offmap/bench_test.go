package offmap

import (
	"encoding/binary"
	"testing"
)

// benchKeys fit in the processor's caches, so these benchmarks count instructions.
// Package cmd/bench/offmapbench measures maps that do not.
const benchKeys = 1 << 12

func BenchmarkBytesGet(b *testing.B) {
	m, key, buffer := filled(b, benchKeys, 64), keyOf(0), make([]byte, 64)
	for i := uint64(0); b.Loop(); i++ {
		binary.LittleEndian.PutUint64(key, i%benchKeys)
		m.Get(buffer[:0], key)
	}
}

func BenchmarkBytesDeleteAndSet(b *testing.B) {
	m, key, value := filled(b, benchKeys, 64), keyOf(0), make([]byte, 64)
	for i := uint64(0); b.Loop(); i++ {
		binary.LittleEndian.PutUint64(key, i%benchKeys)
		m.Delete(key)
		must(b, m.Set(key, value))
	}
}

func BenchmarkMapGet(b *testing.B) {
	m := filledMap(b, benchKeys)
	for i := 0; b.Loop(); i++ {
		m.Get(i % benchKeys)
	}
}

func BenchmarkMapDeleteAndSet(b *testing.B) {
	m := filledMap(b, benchKeys)
	for i := 0; b.Loop(); i++ {
		m.Delete(i % benchKeys)
		must(b, m.Set(i%benchKeys, i))
	}
}

func BenchmarkValuesUpdate(b *testing.B) {
	values, key := ValuesOf[int64](filled(b, benchKeys, 8)), keyOf(0)
	for i := uint64(0); b.Loop(); i++ {
		binary.LittleEndian.PutUint64(key, i%benchKeys)
		must(b, values.Update(key, func(n *int64, _ bool) bool { *n++; return true }))
	}
}

func BenchmarkConcurrentUpdate(b *testing.B) {
	m := newConcurrent[int, int](b)
	for i := 0; b.Loop(); i++ {
		must(b, m.Update(i%benchKeys, func(n *int, _ bool) bool { *n++; return true }))
	}
}

// With -cpu 1,2 this shows whether the readers of one key slow each other.
func BenchmarkConcurrentGetHotKey(b *testing.B) {
	m := newConcurrent[string, [8]int](b)
	must(b, m.Set("hot", [8]int{}))
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			m.Get("hot")
		}
	})
}
