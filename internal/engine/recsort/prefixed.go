package recsort

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// ErrPartialRecord means that the data does not end where a record does.
var ErrPartialRecord = errors.New("area ends inside a record")

// SortPrefixed stably sorts data in place. It holds records that each follow an
// 8-byte big-endian length; if it does not, the result is ErrPartialRecord and
// nothing is changed.
//
// scratch is called at most once, before anything is changed, for n bytes of any
// content and alignment, which are not used after the return. For large data n
// is half its length, plus at most one record; for small data it is up to twice
// its length or twice MaxRun. An error from scratch is returned as it is.
//
// less is called on this goroutine only. If it is inconsistent or panics, data
// still holds every record, in some order.
func SortPrefixed(data []byte, less func(x, y []byte) bool, scratch func(n int) ([]byte, error)) error {
	count, middle, err := survey(data)
	if err != nil || count < 2 {
		return err
	}
	spareSize := xunsafe.AlignUp(min(len(data), MaxRun), 8)
	indexSize := 8 * min(count, spareSize/8)
	memory, err := scratch(max(spareSize+indexSize+7, len(data)-middle))
	if err != nil {
		return err
	}
	order := Order{wide: true, Compare: func(x, y []byte) int {
		// The engine asks only whether the result is negative.
		var isLess int
		if less(x, y) {
			isLess = 1
		}
		return -isLess
	}}
	aligned := memory[xunsafe.Padding(memory, 8):]
	sorter := NewSorter(order, aligned[:indexSize], aligned[indexSize:][:spareSize])
	if len(data) <= MaxRun {
		sorter.Sort(data)
		return nil
	}
	front, back := sorter.sortAll(data[:middle]), sorter.sortAll(data[middle:])
	if !inOrder(order, append(front, back...)) {
		mergeHalves(order, data, memory[:len(data)-middle], front, back)
	}
	return nil
}

// survey checks the lengths, counts the records and finds the last boundary in
// the front half.
func survey(data []byte) (count, middle int, err error) {
	for at := 0; at < len(data); count++ {
		left := len(data) - at - wideHeader
		if left < 0 || binary.BigEndian.Uint64(data[at:]) > uint64(left) {
			return 0, 0, fmt.Errorf("%w: the one at byte %d of %d", ErrPartialRecord, at, len(data))
		}
		if _, at = wideBounds(data, at); at <= len(data)/2 {
			middle = at
		}
	}
	return count, middle, nil
}

func (s *Sorter) sortAll(data []byte) (runs []Run) {
	for len(data) > 0 {
		run := s.Sort(data)
		runs, data = append(runs, run), data[len(run.Data):]
	}
	return runs
}

func inOrder(order Order, runs []Run) bool {
	for i := 1; i < len(runs); i++ {
		if runs[i].startsInside(&order, runs[i-1]) {
			return false
		}
	}
	return true
}

// mergeHalves merges the back half of data into saved, the front half into the
// room that this leaves, and then the two into data.
func mergeHalves(order Order, data, saved []byte, front, back []Run) {
	// Sources in memory cannot fail, and each output has room for all its input.
	_, _ = NewMerger(order, Chain(order, back), saved).Next()

	// From here on, data has a gap at filled that is as long as what is left of
	// saved. Closing it is the last step of the merge, and the repair after a panic.
	filled := len(data) - len(saved)
	defer func() { copy(data[filled:], saved) }()
	moved := data[len(saved):]
	_, _ = NewMerger(order, Chain(order, front), moved).Next()

	for filled = 0; len(moved) > 0 && len(saved) > 0; {
		_, x := wideBounds(moved, 0)
		_, y := wideBounds(saved, 0)
		if order.Compare(saved[wideHeader:y:y], moved[wideHeader:x:x]) < 0 {
			filled += copy(data[filled:], saved[:y])
			saved = saved[y:]
		} else {
			filled += copy(data[filled:], moved[:x])
			moved = moved[x:]
		}
	}
}
