package main

import (
	"bytes"
	"slices"

	compatarena "github.com/memyard/memyard/compat/arena"
	"github.com/memyard/memyard/compat/z"
)

// calloc is package z as an Allocator.
type calloc struct{}

func (calloc) TryAlloc(n int) (b []byte, err error) {
	err = refusalOf(func() { b = z.Calloc(n, []string{"even", "odd"}[n%2]) })
	return b, err
}

func (calloc) Free(b []byte) { z.Free(b) }

type zLeases struct{ seat }

func openZAllocator(s seat) job { return zLeases{s} }

func (j zLeases) step() {
	const who = "z.Allocator"
	var a *z.Allocator
	if !j.did(who, refusalOf(func() { a = j.zAllocators.Get(j.smallSize(), who) })) {
		return
	}
	var held []written
	for range j.IntN(6) {
		var b []byte
		if n := j.smallSize(); j.did(who, refusalOf(func() { b = a.AllocateAligned(n) })) {
			held = append(held, written{b, j.fill(who, b, n)})
		}
	}
	j.dispose(func(*worker) {
		checkAll(who, held)
		j.zAllocators.Return(a)
	})
}

func (zLeases) close() {}

type zBuffer struct {
	seat
	buffer *z.Buffer // nil until there is memory for one
	want   [][]byte
}

const zBufferName = "z.Buffer"

func openZBuffer(s seat) job { return &zBuffer{seat: s} }

func (j *zBuffer) step() {
	switch {
	case j.buffer == nil:
		j.did(zBufferName, refusalOf(func() { j.buffer = z.NewBuffer(j.smallSize(), zBufferName) }))
	case j.oneIn(200):
		if j.did(zBufferName, refusalOf(func() { j.buffer.SortSlice(func(x, y []byte) bool { return bytes.Compare(x, y) < 0 }) })) {
			slices.SortFunc(j.want, bytes.Compare)
		}
		j.close()
	default:
		if record := j.contents(j.smallSize()); j.did(zBufferName, refusalOf(func() { j.buffer.WriteSlice(record) })) {
			j.want = append(j.want, record)
		}
	}
}

func (j *zBuffer) close() {
	if j.buffer == nil {
		return
	}
	offsets := j.buffer.SliceOffsets()
	check(len(offsets) == len(j.want), "corruption in %s: %d records of %d", zBufferName, len(offsets), len(j.want))
	for i, offset := range offsets {
		record, _ := j.buffer.Slice(offset)
		checkSame(zBufferName, record, j.want[i])
	}
	must(j.buffer.Release())
	j.buffer, j.want = nil, nil
}

func openGomem(s seat) job {
	const who = "compat/gomem"
	free := func(b []byte) { check(s.gomem.Free(b), "%s refuses to free %d live bytes", who, len(b)) }
	return newShelf(s, func(j *shelf) {
		if len(j.blocks) > 0 && j.oneIn(3) {
			j.cut()
			return
		}
		b := j.gomem.Malloc(j.smallSize())
		j.did(who, nil)
		j.put(who, b, j.overwrite(b), free)
	})
}

type compatLeases struct{ seat }

func openCompatArena(s seat) job { return compatLeases{s} }

func (j compatLeases) step() {
	const who = "compat/arena"
	a := j.compatArenas.Get()
	var list *note
	for range j.IntN(6) {
		b := a.AllocBytes(j.smallSize())
		list = compatarena.New[note](a).set(who, written{b, j.overwrite(b)}, list)
		j.did(who, nil)
	}
	j.dispose(func(*worker) {
		list.check(who)
		j.compatArenas.Put(a)
	})
}

func (compatLeases) close() {}
