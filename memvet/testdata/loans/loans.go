package loans

import (
	"bytes"
	"context"

	"github.com/memyard/memyard/arena"
	"github.com/memyard/memyard/bytepool"
	"github.com/memyard/memyard/offcache"
	"github.com/memyard/memyard/offmap"
	"github.com/memyard/memyard/records"
)

type row struct {
	n    int
	data []byte
}

var latest []byte

func view(m *offmap.Bytes, key []byte) []byte {
	var kept []byte
	m.View(key, func(value []byte) { kept = value }) // want "memory is kept, but is valid only until the callback of View returns; keep a copy"
	return kept
}

func viewInAGlobal(m *offmap.Bytes, key []byte) {
	m.View(key, func(value []byte) { latest = value[1:] }) // want "callback of View"
}

func viewInAField(m *offmap.Bytes, key []byte) (r row) {
	m.View(key, func(value []byte) { r.data = value }) // want "callback of View"
	return r
}

func pointer(m *offmap.Map[int, int]) (p *int) {
	m.View(1, func(value *int) { p = value }) // want "callback of View"
	return p
}

func appended(ctx context.Context, s *records.Sorter) (all [][]byte, err error) {
	for record, err := range s.Sorted(ctx) {
		if err != nil {
			return nil, err
		}
		all = append(all, record) // want "valid only until the loop over Sorted goes on or ends"
	}
	return all, nil
}

func inStructs(b *records.Buffer, use func([]row)) {
	var rows []row
	for record := range b.All() {
		rows = append(rows, row{1, record[4:]}) // want "loop over All"
	}
	use(rows)
}

func previous(ctx context.Context, s *records.Sorter) (distinct int) {
	var last []byte
	for record := range s.Sorted(ctx) {
		if !bytes.Equal(last, record) {
			distinct++
		}
		last = record // want "loop over Sorted"
	}
	return distinct
}

func first(b *records.Buffer) []byte {
	for record := range b.All() {
		return record // want "loop over All"
	}
	return nil
}

func inAMap(c *offcache.Cache, into map[string][]byte) {
	for key, value := range c.All() {
		into[string(key)] = value // want "loop over All"
	}
}

func scratchOfAPool(p *bytepool.Pool, arenas *arena.Pool) (b []byte, s string) {
	p.Borrow(8, func(scratch []byte) error {
		b = scratch // want "callback of Borrow"
		return nil
	})
	arenas.Do(func(a *arena.Arena) { s = a.CloneString("x") }) // want "callback of Do"
	return b, s
}

func decodedIntoAnArena(m *offmap.Concurrent[int, string], c *offcache.Typed[int, row], pool *arena.Pool) (string, row) {
	a := pool.Get()
	defer pool.Put(a)
	if s, ok := m.GetIn(a, 1); ok {
		return s, row{} // want "returned past the deferred Put"
	}
	r, _ := c.GetIn(a, 1)
	return "", r // want "returned past the deferred Put"
}

func handedToGoroutines(b *records.Buffer, m *offmap.Bytes, out chan<- []byte, use func([]byte)) {
	for record := range b.All() {
		out <- record // want "another goroutine may still use this memory, which is valid only until the loop over All"
	}
	m.View(nil, func(value []byte) { go use(value) }) // want "another goroutine"
}

// The rest is correct.

func goroutinesAreAwaited(b *records.Buffer, n int, out chan []byte, done chan bool, use func([]byte, chan bool)) {
	for record := range b.All() {
		out <- bytes.Clone(record)
	}
	for record := range b.All() {
		out <- record
		<-done
	}
	for record := range b.All() {
		for range n {
			go use(record, done)
		}
		for range n {
			<-done
		}
	}
}

func numberFromAnArena(c *offcache.Typed[int, row], pool *arena.Pool) int {
	a := pool.Get()
	defer pool.Put(a)
	r, _ := c.GetIn(a, 1)
	return r.n
}

func copied(b *records.Buffer) (all [][]byte, joined, last []byte, names []string, size int) {
	for record := range b.All() {
		all = append(all, bytes.Clone(record))
		joined = append(joined, record...)
		last = append(last[:0], record...)
		names = append(names, string(record))
		size += len(record)
	}
	return
}

type parser struct{ line []byte }

func (p *parser) parse() {}

func scratchDeclaredOutside(b *records.Buffer, p *parser, use func(...[]byte)) bool {
	var key []byte
	var fields [][]byte
	pair, byName := make([][]byte, 2), map[string][]byte{}
	for record := range b.All() {
		key = record[:8]
		fields = append(fields[:0], key, record[8:])
		pair[0] = key
		clear(byName)
		byName["key"] = key
		use(key, byName["key"])
		use(fields...)
		use(pair...)
		p.line = record
		p.parse()
	}
	return key != nil && len(fields) > 0
}

func ownCopies(ctx context.Context, s *records.TypedSorter[row], m *offmap.Map[int, [4]byte]) (all []row, v [4]byte) {
	for r := range s.Sorted(ctx) {
		all = append(all, r)
	}
	m.View(1, func(value *[4]byte) { v = *value })
	return all, v
}

func updated(m *offmap.Bytes, key []byte) error {
	return m.Update(key, func(value []byte, _ bool) ([]byte, bool) { return append(value, 1), true })
}
