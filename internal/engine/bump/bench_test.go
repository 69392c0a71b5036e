package bump_test

import (
	"reflect"
	"testing"

	"github.com/memyard/memyard/internal/engine/bump"
)

func BenchmarkValues(b *testing.B) {
	for _, elem := range []reflect.Type{reflect.TypeFor[string](), reflect.TypeFor[int64]()} {
		b.Run(elem.Name(), func(b *testing.B) {
			var a bump.Arena
			for i := range b.N {
				if a.Values(elem, 2); i%1024 == 0 {
					a.Reset()
				}
			}
		})
	}
}

func BenchmarkSharedAlloc(b *testing.B) {
	s, _ := newArena(512, 1<<20)
	for i := range b.N {
		if _, _ = s.Alloc(32); i%1024 == 0 {
			s.Reset()
		}
	}
}
