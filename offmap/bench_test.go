package offmap

import (
	"encoding/binary"
	"testing"
)

// benchKeys fit in the processor's caches, so these benchmarks count instructions.
// Package bench/offmapbench measures maps that do not.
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
