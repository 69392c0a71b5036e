package records

import (
	"bytes"
	"context"
	"slices"

	"github.com/memyard/memyard/internal/engine/recsort"
	"github.com/memyard/memyard/records/internal/spill"
)

// A narrowMerge merges two runs when there is memory for the longest strip of either, but
// not of both. Strips that are short go to a small buffer of their run's own, and the long
// ones take turns in one shared buffer. A strip that must leave it is unloaded: its present
// key is copied out, which is all that a comparison needs, and the strip is read again
// when that key wins.
//
// Keys are compared piece by piece, so they must compare as bytes.
type narrowMerge struct {
	order  *recsort.Order
	file   *spill.File
	sides  [2]narrowSide // at most one is unloaded
	shared []byte
	out    []byte // gathers short records into a strip
	piece  []byte // receives an unloaded key from the file
}

type narrowSide struct {
	before, after spill.Reader // at the present strip, and at the next
	own           []byte
	strip         []byte // its contents are stale while the side is unloaded
	at            int    // of the present record

	isUnloaded bool
	keyHead    []byte    // the start of the unloaded key, in own
	keyTail    spill.Run // the rest of it
}

func (side *narrowSide) isSpent() bool  { return side.at == len(side.strip) }
func (side *narrowSide) isShared() bool { return len(side.strip) > len(side.own) }

// mayMergeNarrowly is false with a comparator, which takes two whole keys.
func (s *Sorter) mayMergeNarrowly() bool { return s.order.Compare == nil }

// mergeNarrowly replaces runs[start] and the next run with one.
func (s *Sorter) mergeNarrowly(ctx context.Context, start int) error {
	pair, memory := s.runs[start:start+2], &s.store.memory
	shared, err := memory.borrow(int64(max(pair[0].Longest, pair[1].Longest)), 0, essential)
	if err != nil {
		return err
	}
	defer memory.giveBack(shared)
	m := &narrowMerge{order: &s.order, file: &s.store.file, shared: shared}
	scratch := slices.Collect(slices.Chunk(s.sorting.workers[0].scratch, memory.chunk/2))
	m.out, m.piece = scratch[2][:memory.frame], scratch[3][:memory.frame]
	for i, run := range pair {
		m.sides[i] = narrowSide{after: *m.file.NewReader(run, nil), own: scratch[i]}
	}
	defer func() {
		m.file.Free(&m.sides[0].keyTail)
		m.file.Free(&m.sides[1].keyTail)
	}()
	merged := new(spill.Run)
	if err := m.file.Append(merged, s.store.withProgress(ctx, Merging, pair[0].Size+pair[1].Size, catchingPanics(m.next))); err != nil {
		return err
	}
	s.replaceRuns(start, start+2, merged)
	return nil
}

// next is the stream of the merged records.
func (m *narrowMerge) next() ([]byte, error) {
	for out := m.out[:0]; ; {
		winner, err := m.choose()
		if err != nil || winner == nil {
			return out, err
		}
		_, end := recsort.Bounds(winner.strip, winner.at)
		record := winner.strip[winner.at:end]
		fits := len(record) <= len(m.out)-len(out)
		if !fits && len(out) > 0 {
			return out, nil
		}
		if winner.at = end; !fits {
			return record, nil
		}
		out = append(out, record...)
	}
}

// choose returns the side whose record comes next, with that record in memory, or nil at
// the end. Of equal records the first side's wins.
func (m *narrowMerge) choose() (*narrowSide, error) {
	a, b := &m.sides[0], &m.sides[1]
	if err := m.refill(a, b); err != nil {
		return nil, err
	}
	if err := m.refill(b, a); err != nil || a.isSpent() && b.isSpent() {
		return nil, err
	}
	if !b.isSpent() {
		isFirst, err := m.precedes(b, a)
		if err != nil {
			return nil, err
		}
		if isFirst {
			a, b = b, a
		}
	}
	if a.isUnloaded {
		m.file.Free(&a.keyTail)
		a.isUnloaded = false
		return a, m.load(a, b, len(a.strip))
	}
	return a, nil
}

// refill moves a side that has used up its strip to the next, if there is one.
func (m *narrowMerge) refill(side, other *narrowSide) error {
	if !side.isSpent() {
		return nil
	}
	size, err := side.after.NextSize()
	if err != nil || size == 0 {
		return err
	}
	side.before, side.at = side.after, 0
	return m.load(side, other, size)
}

// load reads the side's present strip, which has size bytes.
func (m *narrowMerge) load(side, other *narrowSide, size int) (err error) {
	buffer := side.own
	if size > len(buffer) {
		if buffer = m.shared; other.isShared() && !other.isSpent() && !other.isUnloaded {
			if err := m.unload(other); err != nil {
				return err
			}
		}
	}
	side.after = side.before
	side.strip, err = side.after.NextInto(buffer)
	return err
}

func (m *narrowMerge) unload(side *narrowSide) error {
	key := m.key(side)
	side.isUnloaded, side.keyHead = true, side.own[:copy(side.own, key)]
	tail := key[len(side.keyHead):]
	return m.file.Append(&side.keyTail, func() (piece []byte, _ error) {
		n := min(len(tail), len(m.piece))
		piece, tail = tail[:n], tail[n:]
		return piece, nil
	})
}

func (m *narrowMerge) key(side *narrowSide) []byte { return m.order.KeyAt(side.strip, side.at) }

// precedes reports whether x, which is not spent, sorts strictly before y.
func (m *narrowMerge) precedes(x, y *narrowSide) (bool, error) {
	switch {
	case y.isSpent():
		return true, nil
	case x.isUnloaded:
		order, err := m.compareUnloaded(x, m.key(y))
		return order < 0, err
	case y.isUnloaded:
		order, err := m.compareUnloaded(y, m.key(x))
		return order > 0, err
	}
	return bytes.Compare(m.key(x), m.key(y)) < 0, nil
}

// compareUnloaded is [bytes.Compare] of an unloaded side's key and another key. It reads only
// as far as the two agree.
func (m *narrowMerge) compareUnloaded(side *narrowSide, key []byte) (order int, err error) {
	tail := m.file.NewReader(&side.keyTail, m.piece)
	for piece := side.keyHead; len(piece) > 0; piece, err = tail.Next() {
		n := min(len(piece), len(key))
		if order := bytes.Compare(piece, key[:n]); order != 0 {
			return order, nil
		}
		key = key[n:]
	}
	return -min(len(key), 1), err
}
