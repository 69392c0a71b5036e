package walk

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"slices"
	"unsafe"

	"github.com/memyard/memyard/frozen/internal/image"
	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A Write is a place that was stored into, and the name of the rule that allows that.
type Write struct{ Path, Name string }

// writeTo names the field of a struct, and for anything else the reference that led to it.
func writeTo(r *image.Record, offset uintptr) Write {
	if r.Layout.Role != layout.OfMap {
		if path, name := r.Layout.FieldAt(offset % r.Layout.Size); name != "" {
			return Write{path, name}
		}
	}
	return Write{r.Via.Path, r.Via.Name}
}

// WriteAt finds the node in which an address lies.
func WriteAt(records []image.Record, address uintptr) (w Write, ok bool) {
	for i := range records {
		if r := &records[i]; r.Intended != image.Ordinary && address-r.Start < r.Size {
			return writeTo(r, address-r.Start), true
		}
	}
	return Write{}, false
}

// WritesDuring returns what f changes in ordinary nodes that were intended for an image.
func WritesDuring(records []image.Record, f func()) (writes []Write) {
	seed := maphash.MakeSeed()
	before := make([][]byte, len(records))
	for i := range records {
		before[i] = bytes.Clone(contentOf(&records[i], seed))
	}
	f()
	type place struct {
		via    *layout.Op
		offset uintptr
	}
	seen := map[place]bool{}
	for i := range records {
		r := &records[i]
		now := contentOf(r, seed)
		if bytes.Equal(now, before[i]) {
			continue
		}
		for at := range uintptr(len(now)) {
			if p := (place{r.Via, at % r.Layout.Size}); now[at] != before[i][at] && !seen[p] {
				if seen[p] = true; r.Intended == image.ReadOnly || isPointerWord(r.Layout, p.offset) {
					writes = append(writes, writeTo(r, at))
				}
			}
		}
	}
	return writes
}

func isPointerWord(l *layout.Layout, offset uintptr) bool {
	return slices.Contains(l.PointerFields(), offset&^(xunsafe.WordSize-1))
}

// contentOf returns the bytes of a node, and for a map a hash of its entries in any order.
func contentOf(r *image.Record, seed maphash.Seed) []byte {
	l := r.Layout
	if r.Intended == image.Ordinary {
		return nil
	}
	if l.Role != layout.OfMap {
		return xunsafe.BytesAt(r.Start, int(r.Size))
	}
	sum := uint64(0)
	l.EachEntry(xunsafe.Pointer(r.Start), func(key, elem unsafe.Pointer) {
		sum += maphash.Comparable(seed, [2]uint64{
			maphash.Bytes(seed, xunsafe.BytesOf(key, l.Key.Size)), maphash.Bytes(seed, xunsafe.BytesOf(elem, l.Elem.Size)),
		})
	})
	return binary.NativeEndian.AppendUint64(nil, sum)
}
