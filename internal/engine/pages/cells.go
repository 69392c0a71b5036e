package pages

import (
	"iter"
	"math/bits"
	"unsafe"

	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A CellStore cuts the pages of a pool into cells of up to 2 KiB, one size class
// to a page. Cells can be moved, so free ones never strand memory: once a class
// has a page's worth of them, Compact empties a page for any other use.
//
// It belongs to one goroutine at a time.
type CellStore struct {
	pool        *Pool
	moved       func(from, to Ref)
	compactable uint64 // a bit for each class with a page's worth of free cells
	deadlines   []deadline
	lists       [maxClasses]pageList
}

// A pageList holds the pages of one class that have a free cell.
type pageList struct {
	first Ref
	free  int // cells
}

// A pageHeader opens each page. Offsets count from the start of the page.
type pageHeader struct {
	previous, next Ref
	heapPlace      uint32 // 1 more than its index in CellStore.deadlines, or 0
	freed          uint16 // a stack of cells, linked by their first two bytes
	fresh          uint16 // the first cell that was never used
	used           uint16
	class          uint8
}

// Init empties s without giving back its pages. Compact calls moved after it has
// copied a cell, so that the owner can update its references to the cell.
func (s *CellStore) Init(pool *Pool, moved func(from, to Ref)) {
	*s = CellStore{pool: pool, moved: moved}
}

func (s *CellStore) header(page Ref) *pageHeader { return (*pageHeader)(s.pool.At(page)) }

func (s *CellStore) link(page Ref, offset uint16) *uint16 {
	return (*uint16)(s.pool.At(page + Ref(offset)))
}

// PrefetchCell starts to load a cell's second and third cache lines. Otherwise the
// processor would ask for them only once the first had told it the cell's length.
func PrefetchCell(cell unsafe.Pointer) {
	const cacheLine = 64
	xunsafe.PrefetchPair(uintptr(cell) + cacheLine)
}

// HasRoom reports whether Alloc(size) needs no new page.
func (s *CellStore) HasRoom(size int) bool { return s.lists[classOf(size)].first != 0 }

// CanCompact reports whether some class has a page's worth of free cells.
func (s *CellStore) CanCompact() bool { return s.compactable != 0 }

// Alloc returns a cell of at least size bytes, with any contents. It moves no
// other cell, and fails only as Pool.Take does.
func (s *CellStore) Alloc(size int) (Ref, error) {
	class := classOf(size)
	if s.lists[class].first == 0 {
		page, err := s.pool.Take()
		if err != nil {
			return 0, err
		}
		h := s.header(page)
		*h = pageHeader{fresh: pageHeaderSize, class: class}
		s.list(page, h)
		s.countFree(class, int(classes[class].perPage))
	}
	return s.take(class), nil
}

func (s *CellStore) take(class uint8) Ref {
	page := s.lists[class].first
	h := s.header(page)
	offset := h.freed
	if offset != 0 {
		h.freed = *s.link(page, offset)
	} else {
		offset = h.fresh
		h.fresh += classes[class].size
	}
	if h.used++; h.used == classes[class].perPage {
		s.unlist(h)
	}
	s.countFree(class, -1)
	return page + Ref(offset)
}

// Free gives back a cell, and overwrites its first two bytes.
func (s *CellStore) Free(cell Ref) {
	page, offset := cell&^(CellPageSize-1), uint16(cell%CellPageSize)
	h := s.header(page)
	class, perPage := h.class, classes[h.class].perPage
	if h.used == perPage {
		s.list(page, h)
	}
	*s.link(page, offset), h.freed = h.freed, offset
	s.countFree(class, 1)
	if h.used--; h.used == 0 {
		s.unlist(h)
		s.countFree(class, -int(perPage))
		s.givePage(page, h)
	}
}

func (s *CellStore) givePage(page Ref, h *pageHeader) {
	if h.heapPlace != 0 {
		s.dropDeadline(h)
	}
	s.pool.Give(page)
}

// Adopt takes over the cells of another store of the same pool, which has no deadlines and must
// not be used again. It needs no memory.
func (s *CellStore) Adopt(other *CellStore) {
	for class, list := range other.lists {
		for page := list.first; page != 0; {
			h := s.header(page)
			next := h.next
			s.list(page, h)
			page = next
		}
		if list.free > 0 {
			s.countFree(uint8(class), list.free)
		}
	}
}

// Compact moves the cells out of one page and gives that to the pool, if it can.
func (s *CellStore) Compact() {
	if s.compactable == 0 {
		return
	}
	class := uint8(bits.TrailingZeros64(s.compactable))
	page := s.sparsePage(class)
	h := s.header(page)
	s.unlist(h)
	s.countFree(class, int(h.used)-int(classes[class].perPage))
	for from := range s.cellsOf(page) {
		s.move(from, s.take(class), class)
	}
	s.givePage(page, h)
}

func (s *CellStore) move(from, to Ref, class uint8) {
	size := int(classes[class].size)
	copy(s.pool.Bytes(to, size), s.pool.Bytes(from, size))
	s.moved(from, to)
}

// cellsOf returns the cells of a page that are in use.
func (s *CellStore) cellsOf(page Ref) iter.Seq[Ref] {
	return func(yield func(Ref) bool) {
		h := s.header(page)
		var isFree [CellPageSize / CellAlign]bool
		for offset := h.freed; offset != 0; offset = *s.link(page, offset) {
			isFree[offset/CellAlign] = true
		}
		for offset, size := uint16(pageHeaderSize), classes[h.class].size; offset < h.fresh; offset += size {
			if !isFree[offset/CellAlign] && !yield(page+Ref(offset)) {
				return
			}
		}
	}
}

// sparsePage returns the emptiest of the first few pages of a class.
func (s *CellStore) sparsePage(class uint8) Ref {
	const candidates = 8
	best := s.lists[class].first
	for page, i := best, 0; page != 0 && i < candidates; page, i = s.header(page).next, i+1 {
		if s.header(page).used < s.header(best).used {
			best = page
		}
	}
	return best
}

func (s *CellStore) countFree(class uint8, change int) {
	class %= maxClasses
	s.lists[class].free += change
	invariant.NotNegative(s.lists[class].free, "the free cells of a class")
	s.compactable &^= 1 << class
	if s.lists[class].free >= int(classes[class].perPage) {
		s.compactable |= 1 << class
	}
}

func (s *CellStore) list(page Ref, h *pageHeader) {
	l := &s.lists[h.class]
	h.previous, h.next = 0, l.first
	if l.first != 0 {
		s.header(l.first).previous = page
	}
	l.first = page
}

func (s *CellStore) unlist(h *pageHeader) {
	if h.previous != 0 {
		s.header(h.previous).next = h.next
	} else {
		s.lists[h.class].first = h.next
	}
	if h.next != 0 {
		s.header(h.next).previous = h.previous
	}
}
