package frees

import (
	"github.com/memyard/memyard"
	"github.com/memyard/memyard/bytepool"
	"github.com/memyard/memyard/malloc"
)

func middle(h *malloc.Heap) {
	b := h.Alloc(8)
	b = b[2:]
	h.Free(b[:1]) // want "Free needs the start of a block, and this slice begins 2 bytes in; keep the slice"
}

type server struct {
	small, large *malloc.Heap
	buf          []byte
}

func anotherHeap(h, other *malloc.Heap, s *server) {
	other.Free(h.Alloc(8))         // want "Free is called on another allocator than Alloc at line 21; give the memory back"
	malloc.Free(h.Alloc(8))        // want "another allocator"
	s.large.Free(s.small.Alloc(8)) // want "another allocator"
	x, y := malloc.NewHeap(malloc.Options{}), malloc.NewHeap(malloc.Options{})
	b := x.Alloc(8)
	defer y.Free(b) // want "another allocator"
}

// The rest is correct.

var shared = malloc.Default()

func sameHeap(h *malloc.Heap, a memyard.Allocator, s, t *server, p *bytepool.Pool) {
	malloc.Default().Free(malloc.Alloc(8))
	malloc.Free(shared.Alloc(8))
	a.Free(h.Alloc(8))
	t.small.Free(s.small.Alloc(8))
	h.Free(h.Alloc(8)[0:4])
	b := p.Alloc(8)
	p.FreePart(b[:2])
	p.Free(b[2:])
}

func keptOnError(h *malloc.Heap, n int) (err error) {
	b := h.Alloc(8)
	b, err = h.TryRealloc(b, n)
	h.Free(b)
	return err
}

func (s *server) grow(n int) (err error) {
	for len(s.buf) < n && err == nil {
		s.buf, err = malloc.TryRealloc(s.buf, 2*len(s.buf)+1)
	}
	return err
}

type tryFreer interface {
	memyard.Allocator
	TryFree(b []byte) error
}

func secondFreeIsExamined(a tryFreer, b []byte) bool {
	a.Free(b)
	return a.TryFree(b) != nil
}
