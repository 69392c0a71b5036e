package walk

import (
	"github.com/memyard/memyard/internal/engine/liveimage"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A key is an address in one of several spaces. References overlap only within one space.
type key uint64

const (
	// Values lie at their own addresses.
	_ key = iota << spaceShift
	// Strings cannot change, so they need not share with bytes that may.
	textSpace
	// A dropped field is zero in the copy of its struct, so what refers into it needs a copy of its own.
	droppedSpace
	// A box is the memory in which an interface keeps its value. Nothing else can point into one.
	boxSpace

	// With this bit a key has a second mark, for having been reached under a guard.
	guardedBit key = 4 << spaceShift

	spaceShift = 61
)

func (k key) space() key       { return k >> spaceShift << spaceShift }
func (k key) address() uintptr { return uintptr(k - k.space()) }

// marks has two bits for each word of memory that a scan has reached: whether a
// reference covers it, and whether more than one does. They tell cheaply that most
// references are alone, so only the rest need sorting.
type marks struct {
	zones  map[key]*zone
	recent [64]*zone
	used   []**sheet
	spare  []*sheet
	images liveimage.Set
}

const (
	zoneBits  = 24
	sheetBits = 15
	sheetSize = 1 << sheetBits
	wordSize  = key(xunsafe.WordSize)
	stripSize = 64 * wordSize // the memory that one word of marks stands for

	// A longer reference is sorted without a look at its marks, so that none costs
	// more than two strips to look up.
	mostShort = uintptr(stripSize)
)

type zone struct {
	number key
	sheets [1 << (zoneBits - sheetBits)]*sheet
}

// A sheet has the marks of 32 KiB.
type sheet struct {
	images  liveimage.Set                          // that lie in it
	regions *[sheetSize / stripSize]regionsInStrip // nil if it has none

	// coveredTo lets a long reference skip whole sheets that another has covered, so
	// that many slices of one array do not cost its length each.
	coveredTo key

	strips [sheetSize / stripSize]struct{ covered, shared uint64 }
}

func stripOf(k key) key { return k % sheetSize / stripSize }

// reset makes the marks ready for another scan, and reports whether they are small enough to keep.
func (m *marks) reset() bool {
	const mostKept = 64
	if len(m.used) > mostKept || len(m.zones) > mostKept {
		return false
	}
	for _, slot := range m.used {
		**slot = sheet{}
		m.spare, *slot = append(m.spare, *slot), nil
	}
	m.used, m.images = m.used[:0], nil
	return true
}

func (m *marks) recentZone(k key) **zone {
	return &m.recent[(k>>zoneBits+k>>spaceShift*23)%key(len(m.recent))]
}

func (m *marks) sheetAt(k key) *sheet {
	if z := *m.recentZone(k); z != nil && z.number == k>>zoneBits {
		if s := z.sheets[k>>sheetBits%key(len(z.sheets))]; s != nil {
			return s
		}
	}
	return m.findSheet(k)
}

func (m *marks) findSheet(k key) *sheet {
	z := m.zones[k>>zoneBits]
	if z == nil {
		if z = (&zone{number: k >> zoneBits}); m.zones == nil {
			m.zones = map[key]*zone{}
		}
		m.zones[z.number] = z
	}
	*m.recentZone(k) = z
	slot := &z.sheets[k>>sheetBits%key(len(z.sheets))]
	if *slot == nil {
		if last := len(m.spare) - 1; last >= 0 {
			*slot, m.spare = m.spare[last], m.spare[:last]
		} else {
			*slot = new(sheet)
		}
		(*slot).images = m.images.Overlapping(k.address()&^(sheetSize-1), sheetSize)
		m.used = append(m.used, slot)
	}
	return *slot
}

func (s *sheet) imageAround(k key) *liveimage.Image {
	if len(s.images) == 0 {
		return nil
	}
	return s.images.Around(k.address())
}

// isMerged reports whether k lies in a node of an image that stands for several. A reference
// to one is never marked, so it gets a copy of its own, as it had in the original. That would lose
// the entry of a map that has since been given the node as a key.
func (g *Graph) isMerged(s *sheet, k key) bool {
	live := s.imageAround(k)
	return live != nil && live.IsMerged(k.address()) && !g.mergedKeys[k]
}

// stripMask returns the bits for the start of a range, and the bytes that they stand for.
func stripMask(k key, size uintptr) (mask uint64, n uintptr) {
	start := k % stripSize
	n = min(size, uintptr(stripSize-start))
	first, last := start/wordSize, (start+key(n)-1)/wordSize
	return ^uint64(0) >> ((63 - last) & 63) &^ (1<<first - 1), n
}

// markStrip marks the start of a range, and returns how many bytes that was.
func (s *sheet) markStrip(k key, size uintptr) (n uintptr, anyNew bool) {
	mask, n := stripMask(k, size)
	strip := &s.strips[stripOf(k)]
	old := strip.covered & mask
	strip.covered |= mask
	strip.shared |= old
	return n, old != mask
}

// mark marks a short range that starts in s, and reports whether some of it is new.
func (m *marks) mark(s *sheet, k key, size uintptr) (anyNew bool) {
	n, anyNew := s.markStrip(k, size)
	if k += key(n); n < size {
		_, restNew := m.sheetAt(k).markStrip(k, size-n)
		return anyNew || restNew
	}
	return anyNew
}

// markLong marks any range. It passes on, in order, the offsets of pieces that have
// words which nothing covered before.
func (m *marks) markLong(start key, size uintptr, uncovered func(from, to uintptr)) {
	end := start + key(size)
	wholeSheetsEnd := end &^ (sheetSize - 1)
	for at := start; at < end; {
		s := m.sheetAt(at)
		if at%sheetSize == 0 && at < wholeSheetsEnd {
			coveredTo := s.coveredTo
			if s.coveredTo = max(coveredTo, wholeSheetsEnd); coveredTo > at {
				at = coveredTo
				continue
			}
		}
		n, anyNew := s.markStrip(at, uintptr(end-at))
		if anyNew {
			uncovered(uintptr(at-start), uintptr(at-start)+n)
		}
		at += key(n)
	}
}

// isShared reports whether another reference may overlap a range that starts in s. It fails
// if the scan did not reach the range.
func (m *marks) isShared(s *sheet, k key, size uintptr) bool {
	if size > mostShort {
		return true
	}
	for {
		mask, n := stripMask(k, size)
		strip := &s.strips[stripOf(k)]
		if strip.covered&mask != mask {
			FailChanged()
		}
		if strip.shared&mask != 0 || n == size {
			return strip.shared&mask != 0
		}
		k, size = k+key(n), size-n
		s = m.sheetAt(k)
	}
}

// isAnyCovered reports whether a reference has reached any word of a range.
func (m *marks) isAnyCovered(k key, size uintptr) bool {
	for size > 0 {
		mask, n := stripMask(k, size)
		if m.sheetAt(k).strips[stripOf(k)].covered&mask != 0 {
			return true
		}
		k, size = k+key(n), size-n
	}
	return false
}

// isAllCovered reports whether references have reached every word of a range.
func (m *marks) isAllCovered(k key, size uintptr) bool {
	for size > 0 {
		mask, n := stripMask(k, size)
		if m.sheetAt(k).strips[stripOf(k)].covered&mask != mask {
			return false
		}
		k, size = k+key(n), size-n
	}
	return true
}

// isCovered reports whether a reference has reached the word at k.
func (m *marks) isCovered(k key) bool {
	return m.sheetAt(k).strips[stripOf(k)].covered>>(k%stripSize/wordSize)&1 != 0
}
