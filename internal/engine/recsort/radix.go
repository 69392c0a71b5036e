package recsort

import "math/bits"

// When keys compare as bytes, an index entry is a digit of the key above the
// record's offset. Entries thus compare as integers, and ties keep their order.
const (
	indexDigit   = 5   // bytes
	maxRadixBits = 11  // more counters than this leave the first-level cache
	fewEntries   = 20  // are sorted by insertion
	leastToPack  = 256 // entries, below which packDigits does not pay
)

// indexDigits returns an entry with the first digit for each record that fits.
func (s *Sorter) indexDigits() []uint64 {
	data, index, keyOf := s.data, s.index, s.order.Key
	n := 0
	for at := 0; at < len(data) && n < len(index); n++ {
		start, end := Bounds(data, at)
		if end > len(s.spare) {
			break
		}
		key := data[start:end:end]
		if s.order.KeyFirst {
			key = LeadingKey(key)
		} else if keyOf != nil {
			key = keyOf(key)
		}
		if len(key) >= 8 {
			index[n] = fullDigit(key, indexDigit)<<offsetBits | uint64(at)
		} else {
			index[n] = digitNearEnd(key, 0, indexDigit)<<offsetBits | uint64(at)
		}
		at = end
	}
	return index[:n]
}

// radixSort orders entries whose keys agree before depth, and which hold the
// digit found there. It sorts on enough leading bits to tell most random keys
// apart, and then takes up each group that is still tied.
func (s *Sorter) radixSort(index []uint64, depth int) {
	varying := varyingBits(index)
	for tries := 0; varying == 0; tries++ {
		if index[0]>>offsetBits&countMask < indexDigit {
			return // the keys are equal
		}
		depth += indexDigit
		if tries > 0 {
			depth = s.commonPrefix(index, depth)
		}
		s.loadDigits(index, depth)
		varying = varyingBits(index)
	}

	unsorted := offsetBits // how many low bits the entries are not yet sorted on
	if len(index) <= fewEntries {
		insertionSort(index)
	} else {
		width := radixBits(len(index))
		if len(index) >= leastToPack {
			varying = packDigits(index, varying)
		}
		unsorted = max(bits.Len64(varying)-2*width, offsetBits)
		s.sortOnTwoFields(index, uint(unsorted), uint(width))
	}

	tied := uint64(1) << unsorted
	for i := 1; i < len(index); i++ {
		if index[i]^index[i-1] >= tied {
			continue
		}
		first := i - 1
		for i < len(index) && index[i]^index[first] < tied {
			i++
		}
		s.radixSort(index[first:i], depth)
	}
}

func radixBits(entries int) int { return min(bits.Len(uint(entries))/2+3, maxRadixBits) }

// varyingBits returns the bits of the digit in which any two entries differ.
func varyingBits(index []uint64) uint64 {
	var varying uint64
	first := index[0]
	for _, entry := range index {
		varying |= entry ^ first
	}
	return varying &^ offsetMask
}

// packDigits drops from each byte of the digits the high bits that all entries share,
// if those are many, and returns the bits that then vary. The order stays as it is. A byte
// of text varies in only 4 or 5 bits, so a pass then sorts on nearly twice as many bytes.
func packDigits(index []uint64, varying uint64) uint64 {
	const lowest = offsetBits + countBits // bit of the digit's bytes
	var masks [indexDigit]uint64
	var shifts [indexDigit]uint8
	dropped, gaps := 0, 0
	for i := range indexDigit {
		width := bits.Len8(uint8(varying >> (lowest + 8*i)))
		if masks[i], shifts[i] = (1<<width-1)<<(lowest+8*i), uint8(dropped); width > 0 {
			gaps = dropped
		}
		dropped += 8 - width
	}
	if gaps < 6 {
		return varying
	}
	pack := func(e uint64) uint64 {
		return e&(1<<lowest-1|masks[0]) | e&masks[1]>>(shifts[1]&63) | e&masks[2]>>(shifts[2]&63) |
			e&masks[3]>>(shifts[3]&63) | e&masks[4]>>(shifts[4]&63)
	}
	for i, entry := range index {
		index[i] = pack(entry)
	}
	return pack(varying)
}

func (s *Sorter) loadDigits(index []uint64, depth int) {
	data, keyOf := s.data, s.order.Key
	for i, entry := range index {
		at := entry & offsetMask
		start, end := Bounds(data, int(at))
		key := data[start:end:end]
		if s.order.KeyFirst {
			key = LeadingKey(key)
		} else if keyOf != nil {
			key = keyOf(key)
		}
		if depth+8 <= len(key) {
			index[i] = fullDigit(key[depth:], indexDigit)<<offsetBits | at
		} else {
			index[i] = digitNearEnd(key, depth, indexDigit)<<offsetBits | at
		}
	}
}

// commonPrefix returns how many bytes all the keys share, at least depth.
func (s *Sorter) commonPrefix(index []uint64, depth int) int {
	prefix := s.key(index[0])
	for _, entry := range index[1:] {
		if prefix = prefix[:mismatch(prefix, s.key(entry), depth)]; len(prefix) <= depth {
			return depth
		}
	}
	return len(prefix)
}

// sortOnTwoFields stably sorts index on the 2*width bits from shift upwards.
func (s *Sorter) sortOnTwoFields(index []uint64, shift, width uint) {
	size := 1 << width
	if len(s.counts) < 2*size {
		s.counts = make([]uint32, 2*size)
	}
	clear(s.counts[:2*size])
	low, high, mask := s.counts[:size], s.counts[size:2*size], uint64(size-1)
	for _, entry := range index {
		fields := entry >> (shift & 63)
		low[fields&mask]++
		high[fields>>(width&63)&mask]++
	}
	other := s.otherIndex(len(index))
	distribute(other, index, low, shift)
	distribute(index, other, high, shift+width)
}

// distribute is one pass of a counting sort on the field at shift.
func distribute(dst, src []uint64, counts []uint32, shift uint) {
	var sum uint32
	for i, count := range counts {
		counts[i] = sum
		sum += count
	}
	mask := uint64(len(counts) - 1)
	for _, entry := range src {
		next := &counts[entry>>(shift&63)&mask]
		dst[*next] = entry
		*next++
	}
}

func insertionSort(index []uint64) {
	for i := 1; i < len(index); i++ {
		entry, j := index[i], i
		for ; j > 0 && entry < index[j-1]; j-- {
			index[j] = index[j-1]
		}
		index[j] = entry
	}
}
