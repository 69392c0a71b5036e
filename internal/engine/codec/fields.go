package codec

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
)

// MaxEncoding is the most bytes that one encoded value can have, so that it fits a block of a file.
const MaxEncoding = 1<<31 - 1

var le = binary.LittleEndian

var (
	errMalformed = errors.New("the bytes do not encode a value of the type")
	errTooWide   = errors.New("an int, uint or uintptr does not fit this CPU's 32 bits")
)

func appendString(dst []byte, s string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(s))), s...)
}

func appendBool(dst []byte, b bool) []byte {
	if b {
		return append(dst, 1)
	}
	return append(dst, 0)
}

// extend lengthens dst by n bytes, and returns those too.
func extend(dst []byte, n int) (all, added []byte) {
	all = slices.Grow(dst, n)[:len(dst)+n]
	return all, all[len(dst):]
}

// A fieldReader reads the fields of one standard type's encoding. Once it has met bad
// bytes it returns zeros, so its user checks only at the end.
type fieldReader struct {
	src []byte
	at  int
	bad bool
}

func (r *fieldReader) require(ok bool) { r.bad = r.bad || !ok }

func (r *fieldReader) take(n uint64) []byte {
	if r.require(n <= uint64(len(r.src)-r.at)); r.bad {
		return nil
	}
	r.at += int(n)
	return r.src[r.at-int(n) : r.at]
}

// Varint returns the varint at a position in src, and the position after it. That is
// negative if the varint is cut off or too large.
func Varint(src []byte, at int) (v uint64, next int) {
	if uint(at) < uint(len(src)) && src[at] < 0x80 {
		return uint64(src[at]), at + 1
	}
	return longVarint(src, at)
}

func longVarint(src []byte, at int) (v uint64, next int) {
	v, size := binary.Uvarint(src[at:])
	if size <= 0 {
		return 0, failed
	}
	return v, at + size
}

// number reads a varint that may be at most limit.
func (r *fieldReader) number(limit uint64) uint64 {
	v, next := Varint(r.src, r.at)
	if r.require(next != failed && v <= limit); r.bad {
		return 0
	}
	r.at = next
	return v
}

// signed reads a varint that fits 32 bits.
func (r *fieldReader) signed() int {
	v := uint32(r.number(1<<32 - 1))
	return int(int32(v>>1) ^ -int32(v&1))
}

func (r *fieldReader) length() int   { return int(r.number(math.MaxInt)) }
func (r *fieldReader) flag() bool    { return r.number(1) == 1 }
func (r *fieldReader) bytes() []byte { return r.take(r.number(MaxEncoding)) }

// done returns the count of bytes read.
func (r *fieldReader) done() (int, error) {
	if r.bad {
		return 0, errMalformed
	}
	return r.at, nil
}

// result returns v, which was read from r, as the reading functions do.
func result[T any](r *fieldReader, v T) (T, int, error) {
	n, err := r.done()
	return v, n, err
}
