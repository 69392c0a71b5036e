package records

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/memyard/memyard"
)

// newNarrow returns a sorter whose budget holds one long record of narrowRecord, but not two.
func newNarrow(t *testing.T, d *disk, order Order) *subject {
	return newSorter(t, Options{Budget: memyard.NewBudget(leastLimit), Workers: 2}, order).on(d)
}

// narrowRecord returns a record that is zero but for one byte, so that keys share long
// prefixes, are prefixes of each other, and are often equal. The last byte tells those apart.
func narrowRecord(rng *rand.Rand, serial int) []byte {
	unit := int(leastLimit / 16)
	record := make([]byte, []int{2, 40, unit / 2, 2 * unit, 9 * unit, 9 * unit, 9*unit + 1, 11 * unit}[rng.IntN(8)])
	record[rng.IntN(4)*(len(record)-2)/3] = byte(rng.IntN(3))
	record[len(record)-1] = byte(serial)
	return record
}

func allButLast(record []byte) []byte { return record[:len(record)-1] }

func TestRecordsThatFitOnlyOneAtATimeAreSorted(t *testing.T) {
	orders := []Order{{}, {Key: allButLast}, {Key: firstByte}, {Key: func(r []byte) []byte { return bytes.Trim(allButLast(r), "\x00") }}}
	for seed := range fullOrShort[uint64](8, 2) {
		rng, s := rand.New(rand.NewPCG(seed, 11)), newNarrow(t, new(disk), orders[seed%4])
		for serial := range fullOrShort(60, 30) {
			if must(t, s.add(narrowRecord(rng, serial))); serial%25 == 24 {
				s.check()
			}
		}
		if s.check(); s.Stats().Spilled > s.Stats().Bytes*101/100 {
			t.Errorf("unloaded keys are still on disk: %+v", s.Stats())
		}
	}
}

func TestNarrowMergeThatFailsLosesNothing(t *testing.T) {
	for _, failure := range []string{"disk", "panic"} {
		d, keysLeft := new(disk), 0
		s := newNarrow(t, d, Order{Key: func(record []byte) []byte {
			if keysLeft--; keysLeft == 0 {
				panic(errInjected)
			}
			return allButLast(record)
		}})
		for serial := range byte(2) {
			must(t, s.add(append(make([]byte, leastLimit*9/16), serial)))
		}
		failures := 0
		for ; ; failures++ {
			if failure == "disk" {
				d.failAt = d.calls + 1 + failures
			} else {
				keysLeft = 1 + failures
			}
			err := s.scanError()
			if err == nil {
				break
			}
			if wantError(t, err, errInjected); s.Stats().Spilled > s.Stats().Bytes*101/100 {
				t.Fatalf("failure %d left something on disk: %+v", failures, s.Stats())
			}
		}
		d.failAt, keysLeft = 0, 0
		if s.check(); failures < 2 {
			t.Errorf("%s: it failed only %d times", failure, failures)
		}
	}
}

func TestTypedValuesThatFitOnlyOneAtATimeAreSorted(t *testing.T) {
	s := newTyped(t, Options{Budget: memyard.NewBudget(8 * leastLimit)}, TypedOrder[[]byte]{
		Key: func(key, v []byte) []byte { return append(key, v[0]) },
	}, nil)
	var want [][]byte
	for _, b := range []byte("bca") {
		want = append(want, bytes.Repeat([]byte{b}, int(5*leastLimit)))
		must(t, s.Append(want[len(want)-1]))
	}
	slices.SortFunc(want, bytes.Compare)
	wantValues(t, s, want)
}
