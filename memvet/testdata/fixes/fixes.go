// Package fixes has only findings with a suggested fix, so it is clean once they are applied.
package fixes

import (
	"io"
	"strings"

	"github.com/memyard/memyard/arena"
	"github.com/memyard/memyard/bytechain"
	"github.com/memyard/memyard/malloc"
	"github.com/memyard/memyard/offmap"
	"github.com/memyard/memyard/records"
)

type row struct {
	n    int
	data []byte
}

func returned(h *malloc.Heap) (int, []byte) {
	b := h.Alloc(8)
	defer h.Free(b)
	return len(b), b[:4] // want "returned past the deferred Free"
}

func split(pool *arena.Pool, line []byte) []string {
	a := pool.Get()
	defer pool.Put(a)
	return strings.Split(a.CloneToString(line), ",") // want "returned past the deferred Put"
}

func stored(h *malloc.Heap, r *row) {
	b := h.Alloc(8)
	defer h.Free(b)
	r.data = b // want "stored past the deferred Free"
}

func kept(b *records.Buffer, m *offmap.Bytes, byKey map[string][]byte) (rows []row) {
	for record := range b.All() {
		rows = append(rows, row{n: len(record), data: record}) // want "memory is kept"
	}
	for key, value := range m.All() {
		byKey[string(key)] = value // want "memory is kept"
	}
	return rows
}

func middle(h *malloc.Heap) {
	b := h.Alloc(8)
	h.Free(b[2:]) // want "needs the start"
}

func chain(h *malloc.Heap, r io.Reader) error {
	c := bytechain.New(h) // want "leak"
	if _, err := c.ReadFrom(r); err != nil {
		return err
	}
	c.Release()
	return nil
}
