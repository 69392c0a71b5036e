package recsort

import "slices"

// A Source gives records a strip at a time.
type Source interface {
	// Next returns one or more whole records, which are valid until the next
	// call, or nothing at the end.
	Next() ([]byte, error)

	// Size returns the bytes of all strips together, given already or not.
	Size() int64
}

// Strips is the Source of records that are in memory.
type Strips struct {
	list [][]byte
	size int64
}

// Add puts a strip, which must not be empty, after the others.
func (s *Strips) Add(strip []byte) {
	s.list = append(s.list, strip)
	s.size += int64(len(strip))
}

// Next implements Source.
func (s *Strips) Next() (strip []byte, err error) {
	if len(s.list) > 0 {
		strip, s.list = s.list[0], s.list[1:]
	}
	return strip, nil
}

// Size implements Source.
func (s *Strips) Size() int64 { return s.size }

// Chain returns sources to merge in place of runs. Neighbours that do not overlap
// share a source, so that input in order, or in reverse, needs no merging.
func Chain(order Order, runs []Run) []Source {
	var sources []Source
	for len(runs) > 0 {
		rising, falling := 1, 1
		for rising < len(runs) && !runs[rising].startsInside(&order, runs[rising-1]) {
			rising++
		}
		for falling < len(runs) && runs[falling].endsBefore(&order, runs[falling-1]) {
			falling++
		}
		chain := new(Strips)
		for _, run := range runs[:max(rising, falling)] {
			chain.Add(run.Data)
		}
		if falling > rising {
			slices.Reverse(chain.list)
		}
		sources = append(sources, chain)
		runs = runs[len(chain.list):]
	}
	return sources
}

// startsInside reports whether r's first record sorts before other's last.
func (r Run) startsInside(order *Order, other Run) bool {
	return order.CompareKeys(order.KeyAt(r.Data, 0), order.KeyAt(other.Data, other.last)) < 0
}

// endsBefore reports whether r's last record sorts before other's first.
func (r Run) endsBefore(order *Order, other Run) bool {
	return order.CompareKeys(order.KeyAt(r.Data, r.last), order.KeyAt(other.Data, 0)) < 0
}
