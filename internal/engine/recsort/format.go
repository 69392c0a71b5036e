// Package recsort is the sort engine behind packages records and compat/z. It
// owns no memory and does no I/O.
//
// Records lie end to end, each after its length. A strip is one or more whole
// records in one slice, and a run is records in sorted order. A sort has two steps,
// and both are stable:
//
//  1. A [Sorter] orders up to [MaxRun] bytes in place, which is little enough to
//     stay in the processor's cache. It sorts an index of one word for each
//     record, by radix when keys compare as bytes and by merging otherwise, and
//     then moves every record once.
//  2. A [Merger] streams any number of sorted sources through a tournament tree.
//     When keys compare as bytes, the tree holds offset-value codes, so that a
//     match is one integer comparison however long a prefix the keys share.
//
// Neither step moves a record while a callback of the [Order] can still panic,
// and neither relies on its answers to stay in bounds. A bad Order therefore
// gives a wrong order, but never loses or damages a record.
package recsort

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// An Order says how records compare. The zero value is bytewise.
type Order struct {
	Key     func(record []byte) []byte // nil means the whole record
	Compare func(x, y []byte) int      // of keys; nil means bytewise

	// KeyFirst says that each record starts with its key, after a length like that of a
	// record. It takes the place of Key and saves calling one. Compare must be nil.
	KeyFirst bool

	wide bool // lengths are 8 bytes, big-endian, not varints; needs Compare
}

const wideHeader = 8

// HeaderSize returns the bytes that precede a record of n bytes, which are
// those of [binary.PutUvarint].
func HeaderSize(n int) int { return (bits.Len(uint(n)|1) + 6) / 7 }

// Bounds returns where the record whose header is data[at:] starts and ends.
func Bounds(data []byte, at int) (start, end int) {
	for shift := uint(0); ; shift += 7 {
		b := data[at]
		at++
		end |= int(b&0x7f) << (shift & 63)
		if b < 0x80 {
			return at, at + end
		}
	}
}

func wideBounds(data []byte, at int) (start, end int) {
	return at + wideHeader, at + wideHeader + int(binary.BigEndian.Uint64(data[at:]))
}

func (o *Order) bounds(data []byte, at int) (start, end int) {
	if o.wide {
		return wideBounds(data, at)
	}
	return Bounds(data, at)
}

// LeadingKey returns the key of a record under [Order.KeyFirst].
func LeadingKey(record []byte) []byte {
	start, end := Bounds(record, 0)
	return record[start:end]
}

// KeyOf returns the part of record that is compared.
func (o *Order) KeyOf(record []byte) []byte {
	if o.KeyFirst {
		return LeadingKey(record)
	}
	if o.Key != nil {
		return o.Key(record)
	}
	return record
}

// KeyAt returns the key of the record whose header is data[at:].
func (o *Order) KeyAt(data []byte, at int) []byte {
	start, end := o.bounds(data, at)
	return o.KeyOf(data[start:end:end])
}

// CompareKeys compares two results of KeyOf.
func (o *Order) CompareKeys(x, y []byte) int {
	if o.Compare != nil {
		return o.Compare(x, y)
	}
	return bytes.Compare(x, y)
}

// shortCopy is the size up to which copying that many bytes beats copying the
// exact number, whose branches on the size cannot be predicted.
const shortCopy = 64

func copyShort(dst, src *[shortCopy]byte) {
	// The compiler turns moves of up to 16 bytes into instructions, not calls.
	*(*[16]byte)(dst[0:]) = *(*[16]byte)(src[0:])
	*(*[16]byte)(dst[16:]) = *(*[16]byte)(src[16:])
	*(*[16]byte)(dst[32:]) = *(*[16]byte)(src[32:])
	*(*[16]byte)(dst[48:]) = *(*[16]byte)(src[48:])
}

// copyMedium copies between shortCopy and twice that many bytes, as two parts that overlap.
func copyMedium(dst, src []byte) {
	copyShort((*[shortCopy]byte)(dst), (*[shortCopy]byte)(src))
	copyShort((*[shortCopy]byte)(dst[len(src)-shortCopy:]), (*[shortCopy]byte)(src[len(src)-shortCopy:]))
}

// negative returns all ones if n < 0, and otherwise 0. Choosing by such a mask
// spares a branch that would be mispredicted half the time.
func negative(n int) uint64 { return uint64(int64(n) >> 63) }
