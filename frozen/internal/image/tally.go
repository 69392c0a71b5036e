package image

import (
	"unsafe"

	"github.com/memyard/memyard/internal/engine/layout"
)

// A Tally counts where the bytes of a copy went. Its methods may be called on nil.
type Tally struct {
	Original, Image, Writable, Text, Ordinary uint64
	WhyOrdinary                               string // if all of it is
	Rows                                      []*Row

	byKey         map[rowKey]*Row
	recentRows    [64]*Row
	recentStrings [4096]uintptr
}

// A Row counts the nodes or kept things that one op led to.
type Row struct {
	rowKey
	Count int
	Bytes uint64
}

type rowKey struct {
	Via    *layout.Op
	Reason string // for which they are ordinary or kept, or ""
}

func (t *Tally) add(via *layout.Op, reason string, bytes uint64) {
	key, recent := rowKey{via, reason}, &t.recentRows[uint32(uintptr(unsafe.Pointer(via))>>3)*0x9e3779b1>>26]
	if *recent == nil || (*recent).rowKey != key {
		if *recent = t.byKey[key]; *recent == nil {
			if *recent = (&Row{rowKey: key}); t.byKey == nil {
				t.byKey = map[rowKey]*Row{}
			}
			t.byKey[key], t.Rows = *recent, append(t.Rows, *recent)
		}
	}
	(*recent).Count++
	(*recent).Bytes += bytes
}

// Reset forgets an attempt that came to nothing.
func (t *Tally) Reset() {
	if t != nil {
		*t = Tally{}
	}
}

// NoteKept counts something that stays where it is.
func (t *Tally) NoteKept(via *layout.Op, reason string) {
	if t != nil {
		t.add(via, reason, 0)
	}
}

// isNewString keeps most of the strings that the original shares from counting many times.
func (t *Tally) isNewString(s string) bool {
	address := uintptr(unsafe.Pointer(unsafe.StringData(s)))
	recent := &t.recentStrings[uint32(address)*0x9e3779b1>>20]
	isNew := *recent != address
	*recent = address
	return isNew
}

func (t *Tally) total(b *Builder, image, writable uint64) {
	if t != nil {
		t.Original, t.Image, t.Writable, t.Text, t.Ordinary = b.original, image, writable, b.text.size, b.ordinary
		t.WhyOrdinary = b.WhyOrdinary
	}
}
