package sort

import (
	"bytes"
	"encoding/binary"
	"iter"
	"slices"
)

// WithPrefixIndex sorts n records, of 4 GiB at most, as a careful programmer would in
// plain Go. They are copied into one presized array. What is sorted is an index without
// pointers that has the first 8 bytes of each, so few comparisons touch a record.
func WithPrefixIndex(n int, input iter.Seq[[]byte]) iter.Seq[[]byte] {
	type entry struct {
		prefix     uint64
		start, end uint32
	}
	data, index := make([]byte, 0, n*(MeanSize+1)), make([]entry, 0, n)
	for record := range input {
		index = append(index, entry{binary.BigEndian.Uint64(record), uint32(len(data)), uint32(len(data) + len(record))})
		data = append(data, record...)
	}
	slices.SortFunc(index, func(x, y entry) int {
		switch {
		case x.prefix < y.prefix:
			return -1
		case x.prefix > y.prefix:
			return 1
		}
		return bytes.Compare(data[x.start:x.end], data[y.start:y.end])
	})
	return func(yield func([]byte) bool) {
		for _, e := range index {
			if !yield(data[e.start:e.end]) {
				return
			}
		}
	}
}
