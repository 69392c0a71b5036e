package pages

import (
	"math"
	"slices"
	"time"
)

// Never is the deadline of a cell that has none.
const Never = time.Duration(math.MaxInt64)

// A deadline is a time before which no cell of a page expires. A store keeps them in a
// binary heap, soonest first. Tracking pages costs a cell nothing, where a heap of cells
// would cost each 16 bytes, and the cells of one page are read quickly.
type deadline struct {
	at   time.Duration
	page Ref
}

// NoteDeadline records that a cell expires at the given time. It must be called again
// when the cell has moved or its time has become earlier.
func (s *CellStore) NoteDeadline(cell Ref, at time.Duration) {
	page := cell &^ (CellPageSize - 1)
	if place := int(s.header(page).heapPlace); place == 0 {
		s.deadlines = append(s.deadlines, deadline{})
		s.sift(len(s.deadlines)-1, deadline{at, page})
	} else if at < s.deadlines[place-1].at {
		s.sift(place-1, deadline{at, page})
	}
}

// Soonest returns a time before which no cell expires.
func (s *CellStore) Soonest() time.Duration {
	if len(s.deadlines) == 0 {
		return Never
	}
	return s.deadlines[0].at
}

// ReviewSoonest asks for the deadline of each cell of the page that Soonest stands
// for, and keeps the earliest. deadlineOf must not change the store.
func (s *CellStore) ReviewSoonest(deadlineOf func(cell Ref) time.Duration) {
	next := deadline{Never, s.deadlines[0].page}
	for cell := range s.cellsOf(next.page) {
		next.at = min(next.at, deadlineOf(cell))
	}
	if next.at == Never {
		s.dropDeadline(s.header(next.page))
	} else {
		s.sift(0, next)
	}
}

func (s *CellStore) dropDeadline(h *pageHeader) {
	place, last := int(h.heapPlace)-1, len(s.deadlines)-1
	moved := s.deadlines[last]
	s.deadlines, h.heapPlace = s.deadlines[:last], 0
	if place < last {
		s.sift(place, moved)
	}
	if cap(s.deadlines) > 64 && len(s.deadlines) < cap(s.deadlines)/4 {
		s.deadlines = slices.Clone(s.deadlines)
	}
}

// sift puts d into the heap, starting from a place whose old contents are dropped.
func (s *CellStore) sift(place int, d deadline) {
	heap := s.deadlines
	for place > 0 && d.at < heap[(place-1)/2].at {
		s.put(place, heap[(place-1)/2])
		place = (place - 1) / 2
	}
	for child := 2*place + 1; child < len(heap); child = 2*place + 1 {
		if child+1 < len(heap) && heap[child+1].at < heap[child].at {
			child++
		}
		if d.at <= heap[child].at {
			break
		}
		s.put(place, heap[child])
		place = child
	}
	s.put(place, d)
}

func (s *CellStore) put(place int, d deadline) {
	s.deadlines[place], s.header(d.page).heapPlace = d, uint32(place+1)
}
