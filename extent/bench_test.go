package extent_test

import (
	"math/rand/v2"
	"testing"

	"github.com/memyard/memyard/extent"
)

func benchmarkEach(b *testing.B, run func(*testing.B, extent.Allocator)) {
	const size = 1 << 40
	b.Run("Segregated", func(b *testing.B) { run(b, extent.NewSegregated(size)) })
	b.Run("FirstFit", func(b *testing.B) { run(b, extent.NewFirstFit(size)) })
	b.Run("BestFit", func(b *testing.B) { run(b, extent.NewBestFit(size)) })
	b.Run("Buddy", func(b *testing.B) { run(b, extent.NewBuddy(size, 16)) })
}

func BenchmarkPair(b *testing.B) {
	benchmarkEach(b, func(b *testing.B, a extent.Allocator) {
		for b.Loop() {
			offset, _ := a.Alloc(64)
			if err := a.Free(offset, 64); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkChurn(b *testing.B) {
	benchmarkEach(b, func(b *testing.B, a extent.Allocator) {
		live, rng := make([]struct{ offset, size int64 }, 1<<16), rand.New(rand.NewPCG(1, 1))
		for b.Loop() {
			r := &live[rng.IntN(len(live))]
			if err := a.Free(r.offset, r.size); err != nil {
				b.Fatal(err)
			}
			r.size = 16 + rng.Int64N(4081)
			r.offset, _ = a.Alloc(r.size)
		}
	})
}
