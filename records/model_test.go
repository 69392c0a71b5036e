package records

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/testkit"
)

func descending(x, y []byte) int { return bytes.Compare(y, x) }

// peak follows the most memory that is mapped at once, until the test ends. The
// hook runs before each mapping is committed, and after it has been charged.
func peak(t *testing.T, s *subject) *int64 {
	var most int64
	t.Cleanup(vmem.FailWhen(func() bool {
		most = max(most, s.store.memory.account.Committed())
		return false
	}))
	return &most
}

func TestRandomOperationsAgreeWithModel(t *testing.T) {
	orders := []Order{{}, {Key: firstByte}, {Compare: descending}, {Key: firstByte, Compare: descending}}
	for seed := range fullOrShort[uint64](20, 5) {
		t.Run("", func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 1))
			o := Options{MemoryLimit: leastLimit << rng.IntN(4), Workers: 1 + rng.IntN(4), Dir: t.TempDir()}
			var s *subject
			if seed%5 == 4 {
				s = newBuffer(t, o)
			} else {
				s = newSorter(t, o, orders[seed%5])
			}
			most := peak(t, s)
			usual, rare := []int{3, 60, 300, 3000}[rng.IntN(4)], []int{0, 20_000, 400_000}[rng.IntN(3)]
			largest := 0
			for range fullOrShort(30, 5) {
				batch := make([][]byte, rng.IntN(min(400, 300_000/usual)))
				for i := range batch {
					n := rng.IntN(usual)
					if rng.IntN(150) == 0 {
						n += rng.IntN(rare + 1)
					}
					batch[i], largest = randomRecord(rng, n), max(largest, n)
				}
				s.addSomehow(rng, batch)
				s.disturb(rng)
			}
			s.check()
			if allowed := o.MemoryLimit + 2*wholePages(int64(largest)+8); *most > allowed || rare == 0 && *most > o.MemoryLimit+2*int64(largest) {
				t.Errorf("%d bytes were mapped under a limit of %d, with records up to %d", *most, o.MemoryLimit, largest)
			}
		})
	}
}

func (s *subject) addSomehow(rng *rand.Rand, batch [][]byte) {
	s.model = append(s.model, batch...)
	switch rng.IntN(3) {
	case 0:
		n, err := s.AppendBatch(batch)
		if err != nil || n != len(batch) {
			s.t.Fatalf("AppendBatch added %d of %d: %v", n, len(batch), err)
		}
	case 1:
		for _, record := range batch {
			must(s.t, s.AppendFunc(len(record), func(room []byte) {
				if len(room) != len(record) || cap(room) != len(room) || !testkit.IsFilled(room, 0) {
					s.t.Error("AppendFunc gave other than the zeros asked for")
				}
				copy(room, record)
			}))
		}
	default:
		for _, record := range batch {
			must(s.t, s.Append(record))
		}
	}
}

func (s *subject) disturb(rng *rand.Rand) {
	switch rng.IntN(60) {
	case 0:
		must(s.t, s.Reset())
		s.model = nil
	case 1:
		s.check()
	case 2, 3, 4:
		s.Trim()
	case 5, 6, 7, 8:
		left := rng.IntN(500)
		for _, err := range s.scan() {
			must(s.t, err)
			if left--; left < 0 {
				break
			}
		}
	}
}

func TestEmptyRecordSortsFirstUnderAnyLimit(t *testing.T) {
	for limit := range int64(10) {
		s := newSorter(t, Options{MemoryLimit: limit}, Order{})
		s.check()
		for _, record := range []string{"c", "a", ""} {
			must(t, s.add([]byte(record)))
		}
		s.check()
	}
}

func TestShortRecordsCostAtMostTwoBytes(t *testing.T) {
	forBoth(t, func(t *testing.T, open func(Options) *subject) {
		for _, n := range []int{0, 127, 128, 1000} {
			s := open(Options{MemoryLimit: leastLimit}).on(new(disk))
			var stored int64
			s.store.progress = func(p Progress) { stored = p.Total }
			for range 200 {
				must(t, s.add(make([]byte, n)))
			}
			s.check()
			if stats := s.Stats(); stats.Bytes != int64(200*n) || stored <= stats.Bytes || stored > stats.Bytes+2*200 {
				t.Errorf("200 records of %d bytes are stored in %d, with %+v", n, stored, stats)
			}
		}
	})
}

func TestManyPassesCostLittle(t *testing.T) {
	for _, c := range []struct{ size, times, rewrites int64 }{{200, 150, 5}, {leastLimit, fullOrShort[int64](200, 40), 12}}[fullOrShort(0, 1):] {
		d := new(disk)
		s := newSorter(t, Options{MemoryLimit: leastLimit}, Order{Key: firstByte}).on(d)
		most, total := peak(t, s), c.times*leastLimit
		must(t, s.fill(total, int(c.size)))
		s.check()
		if d.written < 2*total || d.written > c.rewrites*total || int64(len(d.data)) > total*21/10 {
			t.Errorf("%d bytes in records of %d: %d written, and a file of %d", total, c.size, d.written, len(d.data))
		}
		if *most > leastLimit+2*c.size {
			t.Errorf("records of %d: %d bytes were mapped", c.size, *most)
		}
	}
}

func TestSeveralProducersKeepTheirOwnOrder(t *testing.T) {
	const producers = 4
	each := uint32(fullOrShort(30000, 3000))
	s := newSorter(t, Options{MemoryLimit: 4 * leastLimit, Workers: 2}, Order{Key: firstByte})
	var wg sync.WaitGroup
	for producer := range byte(producers) {
		wg.Go(func() {
			for i := range each {
				record := binary.BigEndian.AppendUint32([]byte{producer}, i)
				var err error
				switch i % 3 {
				case 0:
					err = s.Append(record)
				case 1:
					err = s.AppendFunc(len(record), func(room []byte) { copy(room, record) })
				default:
					_, err = s.AppendBatch([][]byte{record})
				}
				if s.Trim(); err != nil || s.Len() == 0 {
					t.Error(err)
					return
				}
			}
		})
		for i := range each {
			s.model = append(s.model, binary.BigEndian.AppendUint32([]byte{producer}, i))
		}
	}
	wg.Wait()
	s.check()
}

func TestCombineFoldsFromTheLeft(t *testing.T) {
	for name, combine := range map[string]func(soFar, next []byte) []byte{
		"append": func(soFar, next []byte) []byte { return append(soFar, next...) },
		"first":  func(soFar, _ []byte) []byte { return soFar },
		"last":   func(_, next []byte) []byte { return next },
		"fresh":  func(soFar, next []byte) []byte { return slices.Concat(next, soFar[:min(len(soFar), 9)]) },
	} {
		s := newSorter(t, Options{MemoryLimit: 4 * leastLimit}, Order{Key: firstByte, Combine: combine})
		rng := rand.New(rand.NewPCG(1, 2))
		for range fullOrShort(30000, 2000) {
			must(t, s.add(randomRecord(rng, rng.IntN(40))))
		}
		var want [][]byte
		for _, record := range slices.SortedStableFunc(slices.Values(s.model), s.compare) {
			if last := len(want) - 1; last >= 0 && s.compare(want[last], record) == 0 {
				want[last] = bytes.Clone(combine(want[last], record))
			} else {
				want = append(want, bytes.Clone(record))
			}
		}
		for _, err := range s.scan() {
			must(t, err)
			break
		}
		got, err := collect(s.scan())
		if err != nil || !slices.EqualFunc(got, want, bytes.Equal) {
			t.Errorf("%s: %d records differ from the %d wanted: %v", name, len(got), len(want), err)
		}
	}
}

func TestProgressRisesToItsTotal(t *testing.T) {
	var s *subject
	var last Progress
	finished := map[string]int{}
	s = newSorter(t, Options{MemoryLimit: leastLimit, Progress: func(p Progress) {
		if starts := last.Done == last.Total; starts && p.Done != 0 || !starts && (p.Done <= last.Done || p.Stage != last.Stage) || s.Len() == 0 {
			t.Fatalf("%+v after %+v", p, last)
		}
		if last = p; p.Done == p.Total {
			finished[p.Stage.String()]++
		}
	}}, Order{})
	must(t, s.fill(30*leastLimit, 1000))
	s.check()
	if finished["spilling"] < 20 || finished["merging"] == 0 || finished["scanning"] != 1 {
		t.Errorf("steps finished: %v", finished)
	}
}

func TestSharedBudgetMakesItSpillSooner(t *testing.T) {
	forBoth(t, func(t *testing.T, open func(Options) *subject) {
		budget := memyard.NewBudget(16 * leastLimit)
		must(t, budget.TryReserve(13*leastLimit))
		s := open(Options{Budget: budget, Workers: 2})
		must(t, s.fill(fullOrShort[int64](100, 10)*leastLimit, 500))
		s.check()
		if used := budget.Used() - 13*leastLimit; used != s.Stats().Committed {
			t.Errorf("%d charged for %+v", used, s.Stats())
		}
		must(t, s.Reset())
		if stats := s.Stats(); stats.Committed == 0 || stats != (Stats{Committed: stats.Committed}) {
			t.Errorf("after Reset: %+v", stats)
		}
		must(t, budget.TryReserve(3*leastLimit)) // takes all the idle memory
		wantError(t, s.Append(nil), memyard.ErrOutOfMemory)
	})
}
