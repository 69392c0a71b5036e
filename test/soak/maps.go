package main

import (
	"encoding/binary"
	"iter"

	"github.com/memyard/memyard/offmap"
)

// A table is either kind of off-heap map, with numbers for keys.
type table interface {
	get(key uint32) ([]byte, bool)
	set(key uint32, value []byte) error
	delete(key uint32) bool
	all() iter.Seq2[uint32, []byte]
	Len() int
	Trim()
	Clear()
	Close() error
}

// shadowed does to a Go map whatever it does to a table.
type shadowed struct {
	seat
	who       string
	table     table
	want      map[uint32][]byte
	valueSize func() int
}

func (j *shadowed) step() {
	switch j.IntN(1000) {
	case 0:
		j.table.Clear()
		clear(j.want)
	case 1, 2:
		j.sweep(2)
	case 3, 4, 5, 6:
		j.table.Trim()
	}
	for range 4 {
		j.change(j.Uint32N(4000))
	}
}

func (j *shadowed) change(key uint32) {
	want, had := j.want[key]
	got, has := j.table.get(key)
	check(has == had, "corruption in %s: key %d is found: %t", j.who, key, has)
	checkSame(j.who, got, want)
	if j.oneIn(4) {
		check(j.table.delete(key) == had, "corruption in %s: Delete of key %d disagrees with Get", j.who, key)
		delete(j.want, key)
		j.did(j.who, nil)
	} else if value := j.contents(j.valueSize()); j.did(j.who, j.table.set(key, value)) {
		j.want[key] = value
	}
}

// sweep checks every entry, and deletes one in so many as it goes.
func (j *shadowed) sweep(deleteOneIn int) {
	seen, entries := 0, len(j.want)
	for key, got := range j.table.all() {
		want, had := j.want[key]
		check(had, "corruption in %s: key %d is back", j.who, key)
		checkSame(j.who, got, want)
		if seen++; j.oneIn(deleteOneIn) {
			j.table.delete(key)
			delete(j.want, key)
		}
	}
	check(seen == entries && j.table.Len() == len(j.want), "corruption in %s: %d entries of %d", j.who, seen, entries)
}

func (j *shadowed) close() {
	j.sweep(10)
	must(j.table.Close())
}

type bytesTable struct{ *offmap.Bytes }

func openBytesMap(s seat) job {
	valueSize := func() int {
		if s.oneIn(32) {
			return min(s.size(), 64*kib)
		}
		return s.IntN(8 << s.IntN(6))
	}
	return &shadowed{s, "offmap.Bytes", bytesTable{offmap.NewBytes(offmap.Options{Budget: s.budget(s.dice)})}, map[uint32][]byte{}, valueSize}
}

// keyBytes spells a number in 4 to 40 bytes.
func keyBytes(key uint32) []byte {
	return append(binary.LittleEndian.AppendUint32(make([]byte, 0, 40), key), noise[:key%37]...)
}

func (t bytesTable) get(key uint32) ([]byte, bool)      { return t.Get(nil, keyBytes(key)) }
func (t bytesTable) set(key uint32, value []byte) error { return t.Set(keyBytes(key), value) }
func (t bytesTable) delete(key uint32) bool             { return t.Delete(keyBytes(key)) }

func (t bytesTable) all() iter.Seq2[uint32, []byte] {
	return func(yield func(uint32, []byte) bool) {
		t.All()(func(key, value []byte) bool { return yield(binary.LittleEndian.Uint32(key), value) })
	}
}

type typedValue [20]byte

type typedTable struct {
	*offmap.Map[uint32, typedValue]
}

func openTypedMap(s seat) job {
	m := offmap.New[uint32, typedValue](offmap.Options{Budget: s.budget(s.dice)})
	return &shadowed{s, "offmap.Map", typedTable{m}, map[uint32][]byte{}, func() int { return len(typedValue{}) }}
}

func (t typedTable) get(key uint32) ([]byte, bool) {
	if value, ok := t.Get(key); ok {
		return value[:], true
	}
	return nil, false
}

func (t typedTable) set(key uint32, value []byte) error { return t.Set(key, typedValue(value)) }
func (t typedTable) delete(key uint32) bool             { return t.Delete(key) }

func (t typedTable) all() iter.Seq2[uint32, []byte] {
	return func(yield func(uint32, []byte) bool) {
		t.All()(func(key uint32, value typedValue) bool { return yield(key, value[:]) })
	}
}

type concurrentTable struct {
	*offmap.Concurrent[string, []byte]
}

func openConcurrentMap(s seat) job {
	m := offmap.NewConcurrent[string, []byte](offmap.Options{Budget: s.budget(s.dice)})
	return &shadowed{s, "offmap.Concurrent", concurrentTable{m}, map[uint32][]byte{}, func() int { return s.IntN(8 << s.IntN(10)) }}
}

func (t concurrentTable) get(key uint32) (value []byte, ok bool) {
	if key%2 == 0 {
		return t.Get(string(keyBytes(key)))
	}
	t.GetMany([]string{"absent", string(keyBytes(key))}, func(_ int, found []byte) { value, ok = found, true })
	return value, ok
}

func (t concurrentTable) set(key uint32, value []byte) error {
	if key%3 == 0 {
		return t.Update(string(keyBytes(key)), func(old *[]byte, _ bool) bool { *old = value; return true })
	}
	return t.Set(string(keyBytes(key)), value)
}

func (t concurrentTable) delete(key uint32) bool { return t.Delete(string(keyBytes(key))) }

func (t concurrentTable) all() iter.Seq2[uint32, []byte] {
	return func(yield func(uint32, []byte) bool) {
		t.All()(func(key string, value []byte) bool { return yield(binary.LittleEndian.Uint32([]byte(key)), value) })
	}
}
