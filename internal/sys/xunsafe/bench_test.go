package xunsafe

import "testing"

func BenchmarkPin(b *testing.B) {
	for b.Loop() {
		Unpin(Pin())
	}
}

func BenchmarkStackHash(b *testing.B) {
	for b.Loop() {
		hashAtDepth(10)
	}
}
