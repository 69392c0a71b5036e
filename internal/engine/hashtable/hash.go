package hashtable

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
	"unsafe"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A Hasher holds the random seeds of one table.
type Hasher struct {
	seed  maphash.Seed
	salts [3]uint64
	kept  uint64 // the bits of a hash that are not cleared
}

// NewHasher returns a hasher with new seeds.
func NewHasher() Hasher {
	return Hasher{seed: maphash.MakeSeed(), salts: [3]uint64{rand.Uint64(), rand.Uint64(), rand.Uint64()}, kept: ^uint64(0)}
}

// Drop clears these bits from every hash. Tests call it to force collisions.
func (h *Hasher) Drop(bits uint64) { h.kept = ^bits }

// Bytes hashes b. It reads a short key by words, because callers have often just
// written it. A load that is wider than the stores before it must wait until they
// reach the cache, and so for every earlier cache miss.
func (h *Hasher) Bytes(b []byte) uint64 {
	var x, y uint64
	switch n := len(b); {
	case n > 16 || n == 0:
		return maphash.Bytes(h.seed, b) & h.kept
	case n >= 8:
		x, y = TwoWords(b)
	case n >= 4:
		x = uint64(binary.LittleEndian.Uint32(b))<<32 | uint64(binary.LittleEndian.Uint32(b[n-4:]))
		y = bits.RotateLeft64(x, 32)
	default:
		x = uint64(b[0])<<16 | uint64(b[n/2])<<8 | uint64(b[n-1])
		y = bits.RotateLeft64(x, 32)
	}
	return h.mix(x, y, uint64(len(b)))
}

// IsTwoWords reports whether a key of this length is covered by its first and last word.
func IsTwoWords(length int) bool { return uint(length-8) <= 8 }

// TwoWords returns the first and the last word of a key for which IsTwoWords holds.
func TwoWords(b []byte) (first, last uint64) {
	return binary.LittleEndian.Uint64(b), binary.LittleEndian.Uint64(b[len(b)-8:])
}

// HasWords reports whether the key of this length that is stored at key has these TwoWords.
func HasWords(key unsafe.Pointer, length int, first, last uint64) bool {
	return wordAt(key) == first && wordAt(unsafe.Add(key, length-8)) == last
}

func wordAt(p unsafe.Pointer) uint64 { return binary.LittleEndian.Uint64((*[8]byte)(p)[:]) }

// Words is Bytes without a call, given the result of TwoWords.
func (h *Hasher) Words(first, last uint64, length int) uint64 {
	return h.mix(first, last, uint64(length))
}

// SameKey compares keys of one length. Like Hasher.Bytes, it reads short ones by words.
func SameKey(a, b []byte) bool {
	return xunsafe.Inline(func() bool {
		switch n := len(b); {
		case n > 16 || n == 0:
			return bytes.Equal(a, b)
		case n >= 8:
			return [8]byte(a) == [8]byte(b) && [8]byte(a[n-8:]) == [8]byte(b[n-8:])
		case n >= 4:
			return [4]byte(a) == [4]byte(b) && [4]byte(a[n-4:]) == [4]byte(b[n-4:])
		default:
			return a[n-1] == b[n-1] && a[n/2] == b[n/2] && a[0] == b[0]
		}
	})
}

// Word hashes an integer without a call.
func (h *Hasher) Word(x uint64) uint64 { return h.mix(x, bits.RotateLeft64(x, 32), 0) }

// mix multiplies twice, and each time XORs the halves of the product. Both factors
// of the first product hold a seed, so no key can be chosen to make one zero.
func (h *Hasher) mix(x, y, length uint64) uint64 {
	high, low := bits.Mul64(x^h.salts[0], y^h.salts[1])
	high, low = bits.Mul64(high^low^h.salts[2]^length, golden)
	return (high ^ low) & h.kept
}

// Comparable hashes key so that equal keys have equal hashes.
func Comparable[K comparable](h *Hasher, key K) uint64 {
	return maphash.Comparable(h.seed, key) & h.kept
}
