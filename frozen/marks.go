package frozen

import (
	"sync"
	"sync/atomic"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// marks has two bits for each word of memory that a scan has reached: whether a
// reference covers it, and whether more than one does. They tell cheaply that most
// references are alone, so only the rest need sorting. Any goroutine may call it.
type marks struct {
	zones sync.Map // address>>zoneBits to *zone

	mu        sync.Mutex
	zoneCount int
	used      []*atomic.Pointer[sheet]
	spare     []*sheet
}

// spareMarks saves a small value most of the cost of its scan.
var spareMarks = sync.Pool{New: func() any { return new(marks) }}

// release is called when the second walk is over.
func (m *marks) release() {
	const mostKept = 64
	if len(m.used) > mostKept || m.zoneCount > mostKept {
		return
	}
	for _, slot := range m.used {
		s := slot.Swap(nil)
		*s = sheet{}
		m.spare = append(m.spare, s)
	}
	m.used = m.used[:0]
	spareMarks.Put(m)
}

const (
	zoneBits  = 24
	sheetBits = 15
	sheetSize = 1 << sheetBits
	lineSize  = 64 * xunsafe.WordSize // the memory that one word of marks stands for

	// A reference to more than this is taken for shared without a look at its marks,
	// so that none costs more than two lines to look up.
	mostAlone = lineSize
)

type zone struct {
	number uintptr
	sheets [1 << (zoneBits - sheetBits)]atomic.Pointer[sheet]
}

// A sheet has the marks of 32 KiB.
type sheet struct {
	lines [sheetSize / lineSize]line

	// coveredTo lets a long reference skip whole sheets that another has taken on, so
	// that many slices of one array do not cost its length each.
	coveredTo atomic.Uintptr
}

// A line has a bit for each of 64 words in each of its fields.
type line struct {
	covered, shared atomic.Uint64

	// Once the extents are known: the words in which one starts, and 1 more than the
	// index of the first that reaches into the line.
	extentStarts uint64
	firstExtent  int
}

func (s *sheet) lineAt(addr uintptr) *line { return &s.lines[addr%sheetSize/lineSize] }

// A marker is one worker's way into the marks.
type marker struct {
	*marks
	recent         [128]*zone
	lastPrefetched uintptr
}

// recentSheet returns nil unless the sheet exists and its zone is at hand.
func (m *marker) recentSheet(addr uintptr) *sheet {
	z := m.recent[addr>>zoneBits%uintptr(len(m.recent))]
	if z == nil || z.number != addr>>zoneBits {
		return nil
	}
	return z.sheets[addr>>sheetBits%uintptr(len(z.sheets))].Load()
}

func (m *marker) sheetAt(addr uintptr) *sheet {
	if s := m.recentSheet(addr); s != nil {
		return s
	}
	return m.findSheet(addr)
}

func (m *marker) findSheet(addr uintptr) *sheet {
	number := addr >> zoneBits
	found, ok := m.zones.Load(number)
	if !ok {
		found = m.addZone(number)
	}
	z := found.(*zone)
	m.recent[number%uintptr(len(m.recent))] = z
	slot := &z.sheets[addr>>sheetBits%uintptr(len(z.sheets))]
	if slot.Load() == nil {
		m.addSheet(slot)
	}
	return slot.Load()
}

func (m *marks) addZone(number uintptr) *zone {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.zoneCount++
	z, _ := m.zones.LoadOrStore(number, &zone{number: number})
	return z.(*zone)
}

func (m *marks) addSheet(slot *atomic.Pointer[sheet]) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if slot.Load() != nil {
		return
	}
	if last := len(m.spare) - 1; last >= 0 {
		slot.Store(m.spare[last])
		m.spare = m.spare[:last]
	} else {
		slot.Store(new(sheet))
	}
	m.used = append(m.used, slot)
}

// lineMask returns the bits for the start of a range, and the bytes that they stand for.
func lineMask(addr, size uintptr) (mask uint64, n uintptr) {
	start := addr % lineSize
	n = min(size, lineSize-start)
	first, last := start/xunsafe.WordSize, (start+n-1)/xunsafe.WordSize
	return ^uint64(0) >> (63 - last) &^ (1<<first - 1), n
}

// markLine marks the start of a range, and returns how many bytes that was.
func (m *marker) markLine(addr, size uintptr) (n uintptr, anyNew, anyOld bool) {
	mask, n := lineMask(addr, size)
	line := m.sheetAt(addr).lineAt(addr)
	old := line.covered.Load() & mask
	if old != mask {
		old = line.covered.Or(mask) & mask
	}
	if old != 0 && line.shared.Load()&old != old {
		line.shared.Or(old)
	}
	return n, old != mask, old != 0
}

// mark marks a range of at most mostAlone bytes.
func (m *marker) mark(addr, size uintptr) (anyNew, anyOld bool) {
	n, anyNew, anyOld := m.markLine(addr, size)
	if n < size {
		_, restNew, restOld := m.markLine(addr+n, size-n)
		return anyNew || restNew, anyOld || restOld
	}
	return anyNew, anyOld
}

// markLong marks any range. It passes on, in order, the offsets of pieces that have
// words which nothing covered before.
func (m *marker) markLong(addr, size uintptr, uncovered func(from, to uintptr)) {
	end := addr + size
	wholeSheetsEnd := end &^ (sheetSize - 1)
	for at := addr; at < end; {
		if at%sheetSize == 0 && at < wholeSheetsEnd {
			// Whoever sets coveredTo marks this sheet, and relies only on later ones.
			s := m.sheetAt(at)
			taken := s.coveredTo.Load()
			s.coveredTo.Store(max(taken, wholeSheetsEnd))
			if taken > at {
				at = taken
				continue
			}
		}
		n, anyNew, _ := m.markLine(at, end-at)
		if anyNew {
			uncovered(at-addr, at-addr+n)
		}
		at += n
	}
}

// isShared reports whether another reference may overlap a range. It fails if the
// scan did not reach the range.
func (m *marker) isShared(addr, size uintptr) bool {
	if size > mostAlone {
		return true
	}
	for size > 0 {
		mask, n := lineMask(addr, size)
		line := m.sheetAt(addr).lineAt(addr)
		if line.covered.Load()&mask != mask {
			failChanged()
		}
		if line.shared.Load()&mask != 0 {
			return true
		}
		addr, size = addr+n, size-n
	}
	return false
}
