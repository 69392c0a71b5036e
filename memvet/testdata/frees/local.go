package frees

import "github.com/memyard/memyard/malloc"

func local(l *malloc.Local) {
	b := l.Alloc(8)
	l.Free(b)
	b[0] = 1 // want "use of memory after Free"
}

func sharedLocal(l *malloc.Local) {
	go func() { l.Free(l.Alloc(8)) }() // want "a Local is for one goroutine at a time"
	l.Free(l.Alloc(8))
}

// A Local's blocks are its heap's.
func localAndHeap(h *malloc.Heap, skip bool) {
	defer h.Close()
	l := h.NewLocal()
	defer l.Close()
	l.Free(h.Alloc(8))
	if b := l.Alloc(8); !skip {
		h.Free(b)
	}
}
