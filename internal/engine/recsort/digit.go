package recsort

import (
	"encoding/binary"
	"math/bits"
)

// A digit is a fixed number of a key's bytes, padded with zeros, followed by
// countBits that say how many of them the key has. Keys compare as their digits
// do, and the first digit that is not full is the last.
const (
	countBits = 3
	countMask = 1<<countBits - 1
)

// digit returns the width <= 7 bytes of key from at on.
func digit(key []byte, at, width int) uint64 {
	if at+8 <= len(key) {
		return fullDigit(key[at:], width)
	}
	return digitNearEnd(key, at, width)
}

// fullDigit is digit for at least 8 bytes. Unlike digit, it is inlined.
func fullDigit(b []byte, width int) uint64 {
	return binary.BigEndian.Uint64(b)>>(64-8*width)<<countBits | uint64(width)
}

func digitNearEnd(key []byte, at, width int) uint64 {
	left := len(key) - at
	var word uint64
	switch {
	case left <= 0:
		return 0
	case len(key) >= 8:
		word = binary.BigEndian.Uint64(key[len(key)-8:])
	case len(key) >= 4:
		word = uint64(binary.BigEndian.Uint32(key))<<(8*(len(key)-4)) | uint64(binary.BigEndian.Uint32(key[len(key)-4:]))
	default:
		for _, b := range key {
			word = word<<8 | uint64(b)
		}
	}
	return word<<(64-8*left)>>(64-8*width)<<countBits | uint64(min(left, width))
}

// mismatch returns the first position at which x and y differ or one of them
// ends. They are taken to agree before from.
func mismatch(x, y []byte, from int) int {
	n := min(len(x), len(y))
	at := min(from, n)
	for ; at+8 <= n; at += 8 {
		if diff := binary.LittleEndian.Uint64(x[at:]) ^ binary.LittleEndian.Uint64(y[at:]); diff != 0 {
			return at + bits.TrailingZeros64(diff)>>3
		}
	}
	for at < n && x[at] == y[at] {
		at++
	}
	return at
}
