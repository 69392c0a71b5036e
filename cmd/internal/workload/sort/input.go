package sort

import (
	"encoding/binary"
	"iter"
	"math/bits"

	"github.com/memyard/memyard/cmd/internal/workload"
)

// A record is a key and a value.
const (
	KeySize       = 16
	shortestValue = 8
	longestValue  = 40

	// MeanSize is the mean length of a record.
	MeanSize = KeySize + (shortestValue+longestValue)/2
)

// A Pattern is how the keys of the input are related.
type Pattern string

// Keys are random unless the pattern says otherwise.
const (
	Random       Pattern = "random"
	CommonPrefix Pattern = "common prefix" // of 10 bytes
	Ascending    Pattern = "sorted already"
	Descending   Pattern = "reversed"
	AllEqual     Pattern = "all equal"
)

// Input returns n records, the same ones every time. Each is valid until the
// next, and its value starts with its position in the input.
func Input(n int, pattern Pattern) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		rng := workload.Rand(1)
		record := make([]byte, KeySize+longestValue)
		step := ^uint64(0) / uint64(max(n, 1))
		for i := range n {
			high, low := rng.Uint64(), rng.Uint64()
			switch pattern {
			case CommonPrefix:
				high, low = 0x6d656d796172642f, low>>16
			case Ascending:
				high = uint64(i) * step
			case Descending:
				high = uint64(n-i) * step
			case AllEqual:
				high, low = 0x6d656d796172642f, 0
			}
			binary.BigEndian.PutUint64(record, high)
			binary.BigEndian.PutUint64(record[8:], low)
			binary.BigEndian.PutUint64(record[KeySize:], uint64(i))
			if !yield(record[:KeySize+rng.Between(shortestValue, longestValue)]) {
				return
			}
		}
	}
}

// Key returns a record's key.
func Key(record []byte) []byte { return record[:KeySize] }

// A Digest sums up a scan. It depends on the order of the keys, but not on that
// of records with equal keys, so that unstable sorts agree with stable ones.
type Digest struct {
	Records, Bytes int64
	keys, values   uint64
}

// Add takes in the next record.
func (d *Digest) Add(record []byte) {
	d.Records++
	d.Bytes += int64(len(record))
	d.keys = bits.RotateLeft64(d.keys, 5)*0x9e3779b97f4a7c15 + binary.LittleEndian.Uint64(record) + binary.LittleEndian.Uint64(record[8:])
	d.values += binary.LittleEndian.Uint64(record[KeySize:])
}

// Sum returns the digest in few enough bits to survive a float64.
func (d *Digest) Sum() int64 { return int64((d.keys ^ d.values) >> 12) }
