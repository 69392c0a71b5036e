package slotmap_test

import (
	"testing"

	"github.com/memyard/memyard/slotmap"
)

const population = 1024

var sum int

func populated() (m *slotmap.Map[int], handles [population]slotmap.Handle[int]) {
	m = new(slotmap.Map[int])
	for i := range handles {
		handles[i], _ = m.New()
	}
	return m, handles
}

func BenchmarkGet(b *testing.B) {
	m, handles := populated()
	for i := range uint(b.N) {
		sum += *m.Get(handles[i%population])
	}
}

func BenchmarkFreeNew(b *testing.B) {
	m, handles := populated()
	for i := range uint(b.N) {
		m.Free(handles[i%population])
		handles[i%population], _ = m.New()
	}
}

func BenchmarkAll(b *testing.B) {
	m, _ := populated()
	for range b.N / population {
		for _, value := range m.All() {
			sum += *value
		}
	}
}
