package recsort

import "github.com/memyard/memyard/internal/sys/xunsafe"

// With a comparator, an index entry says where the key starts, how long it is
// and, in its low bits, where the record's header is.
const (
	keyLengthShift = offsetBits
	keyStartShift  = 2 * offsetBits
)

func keyEntry(at uint64, start, length int) uint64 {
	return uint64(start)<<keyStartShift | uint64(length)<<keyLengthShift | at
}

func entryKey(data []byte, entry uint64) []byte {
	start := entry >> keyStartShift
	end := start + entry>>keyLengthShift&offsetMask
	return data[start:end:end]
}

// indexRecords returns an entry for each record that fits, with the whole
// record as its key.
func (s *Sorter) indexRecords() []uint64 {
	n := 0
	for at := 0; at < len(s.data) && n < len(s.index); n++ {
		start, end := s.order.bounds(s.data, at)
		if end > len(s.spare) {
			break
		}
		s.index[n] = keyEntry(uint64(at), start, end-start)
		at = end
	}
	return s.index[:n]
}

func (s *Sorter) compareSort(index []uint64) {
	compare := s.order.Compare
	if s.order.Key != nil && !s.narrowToKeys(index) {
		s.indexRecords()
		compare = func(x, y []byte) int { return s.order.Compare(s.order.Key(x), s.order.Key(y)) }
	}
	other := s.otherIndex(len(index))
	copy(other, index)
	(&mergeSorter{s.data, compare}).sort(index, other)
}

// narrowToKeys points the entries at their keys, so that Key is called once for
// a record. It fails if Key returns something other than a part of the record.
func (s *Sorter) narrowToKeys(index []uint64) bool {
	for i, entry := range index {
		key := s.order.Key(entryKey(s.data, entry))
		start := xunsafe.Address(key) - xunsafe.Address(s.data)
		if len(key) == 0 {
			start = 0
		} else if start >= uintptr(len(s.data)) {
			return false
		}
		index[i] = keyEntry(entry&offsetMask, int(start), len(key))
	}
	return true
}

type mergeSorter struct {
	data    []byte
	compare func(x, y []byte) int
}

// sort orders dst. It overwrites src, which starts with the same entries.
func (m *mergeSorter) sort(dst, src []uint64) {
	if len(dst) <= 2 {
		if len(dst) == 2 {
			swap := (dst[0] ^ dst[1]) & m.precedes(dst[1], dst[0])
			dst[0] ^= swap
			dst[1] ^= swap
		}
		return
	}
	half := len(dst) / 2
	m.sort(src[:half], dst[:half])
	m.sort(src[half:], dst[half:])

	const leastToTestOrder = 32
	if half >= leastToTestOrder && m.precedes(src[half], src[half-1]) == 0 {
		copy(dst, src)
		return
	}
	m.merge(dst, src, half)
}

// merge merges src[:half] and src[half:] into dst. It works from both ends, which
// gives the processor two comparisons that do not wait for each other.
func (m *mergeSorter) merge(dst, src []uint64, half int) {
	left, right := 0, half
	leftLast, rightLast := half-1, len(src)-1
	// With two entries left on each side, the ends cannot take the same one,
	// whatever the comparator says.
	for left < leftLast && right < rightLast {
		x, y, xLast, yLast := src[left], src[right], src[leftLast], src[rightLast]
		takeRight := negative(m.compare(entryKey(m.data, y), entryKey(m.data, x)))
		takeLeftLast := negative(m.compare(entryKey(m.data, yLast), entryKey(m.data, xLast)))
		dst[left+right-half] = x ^ (x^y)&takeRight
		dst[leftLast+rightLast+1-half] = yLast ^ (xLast^yLast)&takeLeftLast
		left, right = left+1+int(takeRight), right-int(takeRight)
		leftLast, rightLast = leftLast+int(takeLeftLast), rightLast-1-int(takeLeftLast)
	}
	for left <= leftLast && right <= rightLast {
		x, y := src[left], src[right]
		takeRight := negative(m.compare(entryKey(m.data, y), entryKey(m.data, x)))
		dst[left+right-half] = x ^ (x^y)&takeRight
		left, right = left+1+int(takeRight), right-int(takeRight)
	}
	for ; left <= leftLast; left++ {
		dst[left+right-half] = src[left]
	}
	for ; right <= rightLast; right++ {
		dst[left+right-half] = src[right]
	}
}

// precedes returns all ones if x sorts strictly before y, and otherwise 0.
func (m *mergeSorter) precedes(x, y uint64) uint64 {
	return negative(m.compare(entryKey(m.data, x), entryKey(m.data, y)))
}
