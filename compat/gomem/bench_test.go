//go:build !disable_rm

package gomem_test

import (
	"bytes"
	"testing"

	"github.com/memyard/memyard/compat/gomem"
)

var sum int

func BenchmarkReadByte(b *testing.B) {
	start := gomem.NewReadableBuffersFromBytes(make([]byte, 1000), make([]byte, 1000))
	r := start
	for range b.N {
		c, err := r.ReadByte()
		if sum += int(c); err != nil {
			r = start
		}
	}
}

func BenchmarkLEB128(b *testing.B) {
	start := gomem.NewReadableBuffersFromBytes(bytes.Repeat([]byte{1, 0x81, 1}, 1000))
	r := start
	for range b.N {
		value, _, err := r.LEB128Unmarshal()
		if sum += int(value); err != nil {
			r = start
		}
	}
}

func BenchmarkFiftyRangesFreedInOrder(b *testing.B) {
	a := gomem.NewAllocator(1 << 20)
	for range b.N {
		for range 50 {
			sum += a.Allocate(1024)
		}
		for i := range 50 {
			a.Free(i*1024, 1024)
		}
	}
}

func BenchmarkAllocatorFind(b *testing.B) {
	a := gomem.NewAllocator(1 << 20)
	for range b.N {
		sum += a.Find(1024)
	}
}

func BenchmarkSlabFind(b *testing.B) {
	slab := gomem.GetMemoryAllocator(1 << 20)
	defer slab.Recycle()
	for range b.N {
		sum += len(slab.Find(1024))
	}
}

func BenchmarkSmallSlab(b *testing.B) {
	for range b.N {
		gomem.GetMemoryAllocator(4096).Recycle()
	}
}

func BenchmarkSmallSlabWithLiveBytes(b *testing.B) {
	for range b.N {
		slab := gomem.GetMemoryAllocator(1024)
		slab.Malloc(100)
		slab.Recycle()
	}
}

func BenchmarkMallocFree(b *testing.B) {
	a := gomem.NewScalableMemoryAllocator(1 << 20)
	defer a.Recycle()
	for range b.N {
		a.Free(a.Malloc(1024))
	}
}
