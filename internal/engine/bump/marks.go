package bump

import (
	"fmt"
	"slices"

	"github.com/memyard/memyard"
)

// A Mark names one entry of an Arena's markStack.
type Mark struct {
	arena  *Arena
	depth  int
	serial uint64
}

// A markStack holds the marks that can still be rewound to, oldest first. Marks
// with nothing allocated between them share an entry, so it never has more
// entries than the arena has allocations, plus one.
type markStack struct {
	entries   []markEntry
	positions []position // for each entry, that of the raw store and of each active one
	serial    uint64
}

type markEntry struct {
	serial      uint64
	used        int // by the whole arena
	first, last int // positions[first:last] are its own
}

var errStaleMark = fmt.Errorf("%w: the mark is from another arena, or a Reset or Rewind has passed it; take a new one with Mark", memyard.ErrInvalidArgument)

// Mark records where every cursor stands.
func (a *Arena) Mark() Mark {
	a.needsFullReset = true
	m := &a.marks
	if used := a.Used(); len(m.entries) == 0 || m.entries[len(m.entries)-1].used != used {
		first := len(m.positions)
		m.positions = append(m.positions, a.raw.position())
		for _, s := range a.active {
			m.positions = append(m.positions, s.position())
		}
		m.serial++
		m.entries = append(m.entries, markEntry{m.serial, used, first, len(m.positions)})
	}
	depth := len(m.entries) - 1
	return Mark{a, depth, m.entries[depth].serial}
}

// position returns where the cursor stands. It never names an empty chunk, because
// leaveEmptyChunk may take that away.
func (s *store) position() position {
	if s.used() == 0 {
		return position{}
	}
	return position{s.current, s.off, s.behind}
}

// Rewind gives up what was allocated after mark, and every later mark.
func (a *Arena) Rewind(mark Mark) error {
	m := &a.marks
	if mark.arena != a || mark.depth >= len(m.entries) || m.entries[mark.depth].serial != mark.serial {
		return errStaleMark
	}
	entry := m.entries[mark.depth]
	typed := m.positions[entry.first+1 : entry.last]
	a.deactivate(len(typed))
	for i, p := range typed {
		a.rewind(a.active[i], p)
	}
	a.rewind(&a.raw, m.positions[entry.first])
	m.entries = m.entries[:mark.depth+1]
	m.positions = slices.Delete(m.positions, entry.last, len(m.positions))
	return nil
}

func (m *markStack) reset() {
	const mostPositionsKept = 1 << 10
	clear(m.positions)
	m.entries, m.positions = m.entries[:0], m.positions[:0]
	if cap(m.positions) > mostPositionsKept {
		m.entries, m.positions = nil, nil
	}
}
