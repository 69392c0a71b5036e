package recsort

import (
	"slices"

	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// The low bits of an index entry say where its record's header is.
const (
	offsetBits = 21
	offsetMask = 1<<offsetBits - 1

	// MaxRun is the most bytes that a Sorter orders at once.
	MaxRun = 1 << offsetBits
)

// A Run is one or more records in order.
type Run struct {
	Data []byte
	last int // where the last record's header is
}

// A Sorter makes runs. One goroutine may call it at a time, and it uses its
// scratch memory only during Sort.
type Sorter struct {
	order  Order
	index  []uint64
	spare  []byte   // a second index while sorting, and then the records in order
	counts []uint32 // for the radix sort
	data   []byte
}

// NewSorter returns a sorter whose runs have up to len(spare) <= MaxRun bytes and
// up to len(index)/8 records. Both are aligned to 8, and index is not the longer.
func NewSorter(order Order, index, spare []byte) *Sorter {
	return &Sorter{order: order, index: xunsafe.Cast[uint64](index), spare: spare}
}

// Sort orders as many of the leading records of data as it can, at least one,
// and returns them. If the Order panics, data is unchanged.
func (s *Sorter) Sort(data []byte) Run {
	defer func() { s.data = nil }() // the caller may unmap it
	run := s.sort(data)
	if invariant.Enabled {
		s.checkRun(run)
	}
	return run
}

func (s *Sorter) sort(data []byte) Run {
	if _, end := s.order.bounds(data, 0); end > len(s.spare) {
		return Run{Data: data[:end]}
	}
	s.data = data
	var index []uint64
	if s.order.Compare == nil {
		index = s.indexDigits()
	} else {
		index = s.indexRecords()
	}
	last := int(index[len(index)-1] & offsetMask)
	_, size := s.order.bounds(data, last)
	s.data = data[:size:size]

	switch {
	case s.isMonotonic(index, false):
		return Run{s.data, last}
	case s.isMonotonic(index, true):
		slices.Reverse(index)
	case s.order.Compare == nil:
		s.radixSort(index, 0)
	default:
		s.compareSort(index)
	}
	return s.arrange(index)
}

// checkRun checks, under the invariants tag, that a run is whole records and knows
// its last. Their order is not checked, since an Order may be inconsistent.
func (s *Sorter) checkRun(run Run) {
	at, last := 0, 0
	for at < len(run.Data) {
		last = at
		_, at = s.order.bounds(run.Data, at)
	}
	invariant.Check(at == len(run.Data) && last == run.last, "a run is whole records")
}

// isMonotonic reports whether the records are in order or, with falling, in
// strictly the opposite order. On other input it gives up almost at once.
func (s *Sorter) isMonotonic(index []uint64, falling bool) bool {
	previous := s.key(index[0])
	for _, entry := range index[1:] {
		key := s.key(entry)
		if s.order.CompareKeys(key, previous) < 0 != falling {
			return false
		}
		previous = key
	}
	return true
}

func (s *Sorter) key(entry uint64) []byte { return s.order.KeyAt(s.data, int(entry&offsetMask)) }

// otherIndex returns room for n entries.
func (s *Sorter) otherIndex(n int) []uint64 { return xunsafe.Cast[uint64](s.spare)[:n] }

// arrange moves the records into the order of index.
func (s *Sorter) arrange(index []uint64) Run {
	// Where a record goes depends on the sizes before it. Reading a batch of
	// those first lets their cache misses overlap.
	const batchSize = 128
	data, sorted := s.data, s.spare
	last, filled := 0, 0
	for batch := range slices.Chunk(index, batchSize) {
		s.loadSizes(batch)
		for _, entry := range batch {
			at, size := int(entry&offsetMask), int(entry>>offsetBits)
			if size <= shortCopy && at+shortCopy <= len(data) && filled+shortCopy <= len(sorted) {
				copyShort((*[shortCopy]byte)(sorted[filled:]), (*[shortCopy]byte)(data[at:]))
			} else {
				copy(sorted[filled:], data[at:at+size])
			}
			last = filled
			filled += size
		}
	}
	copy(data, sorted[:filled])
	return Run{data, last}
}

// loadSizes puts the size of each record, header included, above its offset.
func (s *Sorter) loadSizes(index []uint64) {
	data, wide := s.data, s.order.wide
	for i, entry := range index {
		at := int(entry & offsetMask)
		var end int
		if wide {
			_, end = wideBounds(data, at)
		} else {
			_, end = Bounds(data, at)
		}
		index[i] = uint64(end-at)<<offsetBits | uint64(at)
	}
}
