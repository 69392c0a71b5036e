package arena_test

import (
	"testing"

	"github.com/memyard/memyard/arena"
)

// The arena is reset after each batch, so the chunks stay in the processor's cache.
// The loops do not use b.Loop, which would keep the calls from being inlined.
const batch = 1024

var kept struct {
	numbers *[4]int64
	holder  *holder
	bytes   []byte
	text    string
}

func BenchmarkNewPlain(b *testing.B) {
	a := new(arena.Arena)
	for i := range b.N {
		if kept.numbers = arena.New[[4]int64](a); i%batch == 0 {
			a.Reset()
		}
	}
}

func BenchmarkNewWithPointers(b *testing.B) {
	a := new(arena.Arena)
	for i := range b.N {
		if kept.holder = arena.New[holder](a); i%batch == 0 {
			a.Reset()
		}
	}
}

func BenchmarkMakeSlice(b *testing.B) {
	a := new(arena.Arena)
	for i := range b.N {
		if kept.holder = &arena.MakeSlice[holder](a, 2, 2)[0]; i%batch == 0 {
			a.Reset()
		}
	}
}

func BenchmarkAlloc(b *testing.B) {
	a := new(arena.Arena)
	for i := range b.N {
		if kept.bytes = a.Alloc(32); i%batch == 0 {
			a.Reset()
		}
	}
}

func BenchmarkCloneString(b *testing.B) {
	a := new(arena.Arena)
	for i := range b.N {
		if kept.text = a.CloneString("a string of thirty-two bytes...."); i%batch == 0 {
			a.Reset()
		}
	}
}

func BenchmarkConcurrentAlloc(b *testing.B) {
	c := new(arena.Concurrent)
	for i := range b.N {
		if kept.bytes = c.Alloc(32); i%batch == 0 {
			c.Reset()
		}
	}
}

func BenchmarkPoolGetPut(b *testing.B) {
	var p arena.Pool
	for range b.N {
		a := p.Get()
		kept.bytes = a.AllocUninit(1)
		p.Put(a)
	}
}
