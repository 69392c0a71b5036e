package appends

import "github.com/memyard/memyard/malloc"

func full() {
	b := malloc.Alloc(8)
	b = append(b, 1) // want "append may move this block to the Go heap, and Free at line 8 frees the result"
	malloc.Free(b)
}

func ofUnknownLength(pieces [][]byte) {
	b := malloc.Alloc(64)[:0]
	for _, piece := range pieces {
		b = append(b, piece...) // want "append may move"
	}
	malloc.Free(b[:0])
}

func deferred(text string) {
	b := append(malloc.Alloc(8), text...) // want "append may move"
	defer malloc.Free(b)
}

func inADeferredClosure(text string) {
	b := malloc.Alloc(8)
	defer func() { malloc.Free(b) }()
	b = append(b, text...) // want "append may move"
}

// The rest is correct.

func sized(x, y []byte) {
	b := malloc.Alloc(len(x) + len(y))[:0]
	b = append(append(b, x...), y...)
	malloc.Free(b)
}

func checked(x []byte) {
	b := append(malloc.Alloc(64)[:0], 1, 2)
	if len(x) <= 62 {
		b = append(b, x...)
	}
	malloc.Free(b)
}

func originalIsFreed(x []byte) []byte {
	b := malloc.Alloc(8)
	defer malloc.Free(b)
	return append(b, x...)
}

func arrayThatFits(h *malloc.Heap, sum [32]byte) {
	b := h.Alloc(64)[:0]
	b = append(b, sum[:]...)
	h.Free(b)
}

func arrayThatDoesNot(h *malloc.Heap, sum [32]byte) {
	b := h.Alloc(16)[:0]
	b = append(b, sum[:]...) // want "append may move"
	h.Free(b)
}
