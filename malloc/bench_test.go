package malloc

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
)

func BenchmarkPair(b *testing.B) {
	for _, n := range []int{64, 1024, 256 << 10, 8 << 20} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			h := NewHeap(Options{})
			defer h.Close()
			for i := range b.N {
				block := h.AllocUninit(n)
				block[0] = byte(i)
				h.Free(block)
			}
		})
	}
}

// BenchmarkZeroedPair writes to every OS page, or only to the first.
func BenchmarkZeroedPair(b *testing.B) {
	for _, c := range []struct{ n, stride int }{{64, 4096}, {1 << 20, 4096}, {1 << 20, 1 << 20}} {
		b.Run(fmt.Sprint(c.n, "/stride=", c.stride), func(b *testing.B) {
			h := NewHeap(Options{})
			defer h.Close()
			for range b.N {
				block := h.Alloc(c.n)
				for i := 0; i < c.n; i += c.stride {
					block[i] = 1
				}
				h.Free(block)
			}
		})
	}
}

// BenchmarkChurn replaces random blocks of 16 to 4096 bytes, out of 65,536.
func BenchmarkChurn(b *testing.B) {
	h, random := NewHeap(Options{}), rand.NewPCG(1, 2)
	defer h.Close()
	blocks := make([][]byte, 1<<16)
	replace := func(i, n uint64) {
		slot := &blocks[i%uint64(len(blocks))]
		h.Free(*slot)
		*slot = h.AllocUninit(16 + int(n%4081))
		(*slot)[0] = 1
	}
	for i := range uint64(4 * len(blocks)) {
		replace(i, random.Uint64())
	}
	b.ResetTimer()
	for range b.N {
		roll := random.Uint64()
		replace(roll, roll>>32)
	}
}

func BenchmarkNewAndDelete(b *testing.B) {
	h := NewHeap(Options{})
	defer h.Close()
	for range b.N {
		Delete(h, New[[2]int64](h))
	}
}

func BenchmarkPairOnEveryProcessor(b *testing.B) {
	h := NewHeap(Options{})
	defer h.Close()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			h.Free(h.AllocUninit(64))
		}
	})
}

func BenchmarkLocalPair(b *testing.B) {
	h := NewHeap(Options{})
	defer h.Close()
	l := h.NewLocal()
	for i := range b.N {
		block := l.AllocUninit(64)
		block[0] = byte(i)
		l.Free(block)
	}
}

func BenchmarkLocalNewAndDelete(b *testing.B) {
	h := NewHeap(Options{})
	defer h.Close()
	l := h.NewLocal()
	for range b.N {
		LocalDelete(l, LocalNew[[2]int64](l))
	}
}

// BenchmarkPoolPair is the yardstick for the pairs above.
func BenchmarkPoolPair(b *testing.B) {
	pool := sync.Pool{New: func() any { return new([64]byte) }}
	for i := range b.N {
		block := pool.Get().(*[64]byte)
		block[0] = byte(i)
		pool.Put(block)
	}
}
