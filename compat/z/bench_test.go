package z_test

import (
	"testing"

	"github.com/memyard/memyard/compat/z"
)

func BenchmarkCallocFree(b *testing.B) {
	for range b.N {
		z.Free(z.Calloc(64, "bench"))
	}
}

func BenchmarkAllocate(b *testing.B) {
	a := z.NewAllocator(1<<10, "bench")
	defer a.Release()
	for i := range b.N {
		if a.Allocate(32); i%1024 == 0 {
			a.Reset()
		}
	}
}

func BenchmarkNewAllocator(b *testing.B) {
	for range b.N {
		z.NewAllocator(1<<10, "bench").Release()
	}
}
