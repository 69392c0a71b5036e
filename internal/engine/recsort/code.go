package recsort

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// An offset-value code describes a key relative to a base key that does not sort
// after it. Its high bits say where the two first differ, with a later position
// giving a lower code, and its low bits hold the key's digit at that position. Of
// two keys with the same base, the one with the lower code sorts first, and the
// other's code is then also right relative to that winner. So the keys themselves
// are compared only when their codes are equal.
const (
	codeDigit      = 6 // bytes
	positionShift  = 8*codeDigit + countBits
	maxCodedDigits = 512
	maxCodedBytes  = maxCodedDigits * codeDigit

	codeEqual     = 0
	codeFarInside = 1<<positionShift | codeDigit // the keys share at least maxCodedBytes
	codeExhausted = math.MaxUint64               // of a source with no record left
)

// codeAt returns the code of key against one that it first differs from at byte at.
func codeAt(key []byte, at int) uint64 {
	position := int(uint(at) / codeDigit)
	return uint64(maxCodedDigits+1-position)<<positionShift | digit(key, position*codeDigit, codeDigit)
}

// codeInLongKey is codeAt for a key of at least 8 bytes that has a byte at at. It has no
// branch on whether the digit reaches the key's end, which cannot be predicted.
func codeInLongKey(key []byte, at int) uint64 {
	position := uint(at) / codeDigit
	start := int(position * codeDigit)
	from := min(start, len(key)-8)
	bytes := binary.BigEndian.Uint64(key[from:]) << (8 * uint(start-from) & 63) >> (64 - 8*codeDigit)
	return uint64(maxCodedDigits+1-position)<<positionShift | bytes<<countBits | uint64(min(len(key)-start, codeDigit))
}

// codeAgainst returns the code of key relative to base, which it first differs from
// at byte at. Only the first maxCodedBytes of base matter.
func codeAgainst(key, base []byte, at int) uint64 {
	switch {
	case at >= maxCodedBytes:
		return codeFarInside
	case at == len(key) && at == len(base):
		return codeEqual
	}
	return codeAt(key, at)
}

// breakTie plays a match between sources whose keys have the same code.
func (m *Merger) breakTie(a, b, code uint64) (winner uint64, loser node) {
	a, b = min(a, b), max(a, b)
	if code == codeExhausted {
		return a, node{codeExhausted, b}
	}
	x, y := m.cursors[a].key, m.cursors[b].key
	if m.order.Compare != nil {
		if m.order.Compare(y, x) < 0 {
			a, b = b, a
		}
		return a, node{code, b}
	}
	if code&countMask < codeDigit {
		return a, node{codeEqual, b}
	}
	tiedAt := int(maxCodedDigits+1-code>>positionShift) * codeDigit
	// The next digit usually decides, and can do so without an unpredictable branch.
	if next := tiedAt + codeDigit; next < min(len(x), len(y), maxCodedBytes) && min(len(x), len(y)) >= 8 {
		if codeX, codeY := codeInLongKey(x, next), codeInLongKey(y, next); codeX != codeY {
			_, yWins := bits.Sub64(codeY, codeX, 0)
			swap := (a ^ b) & -yWins
			return a ^ swap, node{codeY ^ (codeX^codeY)&-yWins, b ^ swap}
		}
	}
	at := mismatch(x, y, tiedAt)
	if at < len(x) && (at == len(y) || y[at] < x[at]) {
		return b, node{codeAgainst(x, y, at), a}
	}
	return a, node{codeAgainst(y, x, at), b}
}
