package arena_test

import (
	"testing"

	"github.com/memyard/memyard/compat/arena"
)

const batch = 1024

var kept struct {
	numbers *[4]int64
	texts   *[2]string
	text    string
}

func BenchmarkNewPlain(b *testing.B) {
	a := arena.NewArena(64<<10, 0)
	for i := range b.N {
		if kept.numbers = arena.New[[4]int64](a); i%batch == 0 {
			a.Reset()
		}
	}
}

func BenchmarkNewWithPointers(b *testing.B) {
	a := arena.NewArena(64<<10, 0)
	for i := range b.N {
		if kept.texts = arena.New[[2]string](a); i%batch == 0 {
			a.Reset()
		}
	}
}

func BenchmarkAllocString(b *testing.B) {
	a := arena.NewArena(64<<10, 0)
	for i := range b.N {
		if kept.text = a.AllocString("a string of thirty-two bytes...."); i%batch == 0 {
			a.Reset()
		}
	}
}
