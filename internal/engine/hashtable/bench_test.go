package hashtable

import "testing"

const benchSlots = 1 << 16

// filledTable returns a table whose slots are the hashes of the numbers below benchSlots.
func filledTable(b *testing.B) (*Table[uint64], Hasher) {
	table, h := newTable(b, func(slot *uint64, _ int) uint64 { return *slot }), NewHasher()
	for i := range uint64(benchSlots) {
		insert(b, table, h.Word(i), h.Word(i))
	}
	return table, h
}

func BenchmarkGuess(b *testing.B) {
	table, h := filledTable(b)
	for i := uint64(0); b.Loop(); i++ {
		table.Guess(h.Word(i % benchSlots))
	}
}

func BenchmarkRemoveAndInsert(b *testing.B) {
	table, h := filledTable(b)
	for i := uint64(0); b.Loop(); i++ {
		hash := h.Word(i % benchSlots)
		table.Remove(hash, func(slot *uint64) bool { return *slot == hash })
		insert(b, table, hash, hash)
	}
}

func BenchmarkHashBytes(b *testing.B) {
	h, key := NewHasher(), make([]byte, 16)
	for b.Loop() {
		h.Bytes(key)
	}
}
