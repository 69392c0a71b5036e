package records

import (
	"encoding/binary"
	"math"
	"math/bits"
	"time"
)

// The functions of this file append one field to a sort key. No encoding is a prefix
// of another of its kind, so the first field that differs decides a comparison, and
// inverting a field's bytes reverses its order and no other's.

// A Direction says which way one field of a key sorts.
type Direction bool

// The directions of a field.
const (
	Ascending  Direction = false
	Descending Direction = true
)

// mask returns what inverts a word that sorts in direction d.
func (d Direction) mask() uint64 {
	if d == Descending {
		return math.MaxUint64
	}
	return 0
}

// AppendInt appends a signed number to key, so that keys compare bytewise as the
// numbers do. It takes 1 to 9 bytes, which depend on the value and not on its type.
func AppendInt[N ~int | ~int8 | ~int16 | ~int32 | ~int64](key []byte, n N, d Direction) []byte {
	// The order of negative numbers is the reverse of that of their complements.
	sign := uint64(int64(n) >> 63)
	return appendMagnitude(key, uint64(n)^sign, sign^d.mask())
}

// AppendUint is [AppendInt] for an unsigned number. Equal numbers give equal bytes
// from both.
func AppendUint[N ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr](key []byte, n N, d Direction) []byte {
	return appendMagnitude(key, uint64(n), d.mask())
}

// appendMagnitude appends 0x80 plus the number of n's significant bytes, and then
// those bytes, all inverted by mask. Leading zeros would cost disk and radix passes.
func appendMagnitude(key []byte, n, mask uint64) []byte {
	size := (bits.Len64(n) + 7) / 8
	key, n = append(key, byte(0x80+size)^byte(mask)), n^mask
	if size < 4 {
		for shift := 8 * (size - 1); shift >= 0; shift -= 8 {
			key = append(key, byte(n>>shift))
		}
		return key
	}
	// The first four bytes and the last four, which may overlap them.
	key = binary.BigEndian.AppendUint32(key, uint32(n>>(8*(size-4)&63)))
	return binary.BigEndian.AppendUint32(key[:len(key)+size-8], uint32(n))
}

// AppendFloat appends a float to key in 8 bytes, so that keys compare bytewise as
// [cmp.Compare] compares the floats: every NaN is equal and below -Inf, and -0 equals 0.
func AppendFloat[F ~float32 | ~float64](key []byte, f F, d Direction) []byte {
	const signBit = 1 << 63
	var word uint64 // of NaN
	if f >= 0 {
		word = math.Float64bits(float64(f)) | signBit
	} else if f < 0 {
		word = ^math.Float64bits(float64(f))
	}
	return binary.BigEndian.AppendUint64(key, word^d.mask())
}

// AppendString appends a string or bytes to key, so that keys compare bytewise as the
// strings do, whatever fields follow. It takes 2 bytes more than s, and one more for
// each zero byte.
func AppendString[S ~string | ~[]byte](key []byte, s S, d Direction) []byte {
	// A zero byte becomes 0x00 0xFF, so the end, 0x00 0x01, sorts before any byte.
	start, copied := len(key), 0
	for i := range len(s) {
		if s[i] == 0 {
			key, copied = append(append(key, s[copied:i+1]...), 0xFF), i+1
		}
	}
	key = append(append(key, s[copied:]...), 0x00, 0x01)
	if d == Descending {
		for i := start; i < len(key); i++ {
			key[i] = ^key[i]
		}
	}
	return key
}

// AppendTime appends an instant to key, to the nanosecond, so that keys compare
// bytewise as the instants do. The location and the monotonic reading do not count.
// It takes 9 bytes for a present-day time, and at most 13.
func AppendTime(key []byte, t time.Time, d Direction) []byte {
	return binary.BigEndian.AppendUint32(AppendInt(key, t.Unix(), d), uint32(t.Nanosecond())^uint32(d.mask()))
}
