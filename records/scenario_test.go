package records

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/internal/testkit"
)

// takeAll reserves all that the budget will give.
func takeAll(budget *memyard.Budget) {
	for n := budget.Limit(); n > 0; {
		if budget.TryReserve(n) != nil {
			n /= 2
		}
	}
}

// holdSeemingIdle charges n bytes to an owner that could have them idle, but has not.
func holdSeemingIdle(t *testing.T, budget *memyard.Budget, n int64) {
	var a *account.Account
	account.Open(t, account.Options[testing.T]{
		Budget: budget, Sampler: sampler.New(memyard.Debug{}), Trim: func(*testing.T) {},
		Finish: func(opened *account.Account) { a = opened },
	})
	t.Cleanup(a.Close)
	must(t, a.Charge(account.GoHeap, n))
}

func TestDefaultOptionsFitWhatIsLeftOfABudget(t *testing.T) {
	forBoth(t, func(t *testing.T, open func(Options) *subject) {
		for i, left := range []int64{5 << 20, max(1<<20, 2*leastLimit), 1 << 20, leastLimit / 2} {
			if testing.Short() && i < 2 {
				left = 4 * leastLimit
			}
			budget := memyard.NewBudget(1 << 30)
			s := open(Options{Budget: budget})
			if i == 2 {
				holdSeemingIdle(t, budget, 1<<30-left)
			} else {
				must(t, budget.TryReserve(1<<30-left))
			}
			must(t, s.fill(2*left, fullOrShort(200, 1000)))
			if stats := s.Stats(); stats.Spilled == 0 || i < 2 && stats.Committed > left/2 {
				t.Errorf("with %d bytes left: %+v", left, stats)
			}
			s.check()
		}
	})
}

func TestSorterSortsWhatItAccepts(t *testing.T) {
	unit := 2 * leastLimit / fullOrShort[int64](1, 4)
	for _, c := range []struct {
		others   int64
		sizes    []int64
		compare  func(x, y []byte) int
		accepted int
	}{
		{0, []int64{5, 5, 5}, nil, 3},
		{100, []int64{5, 5, 5}, nil, 3},
		{0, []int64{7, 2, 9, 7, 1}, nil, 4},
		{0, []int64{5, 5, 5}, descending, 1},
		{100, []int64{5, 5, 5}, descending, 1},
		{0, []int64{5, 2, 3, 2, 1}, descending, 4},
		{0, []int64{3, 3, 3, 3, 3, 9}, descending, 5},
	} {
		budget := memyard.NewBudget((8 + c.others) * unit)
		must(t, budget.TryReserve(c.others*unit))
		s := newSorter(t, Options{Budget: budget}, Order{Compare: c.compare})
		for _, size := range c.sizes {
			before := s.Stats()
			if err := s.fill(1, int(size*unit)); err != nil {
				if wantError(t, err, memyard.ErrOutOfMemory); s.Stats() != before {
					t.Errorf("%v: a refusal changed %+v to %+v", c.sizes, before, s.Stats())
				}
			}
		}
		if len(s.model) != c.accepted {
			t.Errorf("%v: accepted %d", c.sizes, len(s.model))
		}
		s.check()
	}
}

func TestRefusedFirstRecordLeavesNothingCharged(t *testing.T) {
	forBoth(t, func(t *testing.T, open func(Options) *subject) {
		for _, c := range []struct{ limit, size int64 }{{leastLimit/16 - 1, 1}, {64 << 20, 65 << 20}} {
			budget := memyard.NewBudget(c.limit)
			s := open(Options{Budget: budget})
			if wantError(t, s.AppendFunc(int(c.size), func([]byte) {}), memyard.ErrOutOfMemory); budget.Used() != 0 {
				t.Errorf("%d bytes are charged", budget.Used())
			}
		}
	})
	budget := memyard.NewBudget(leastLimit / 8) // holds the scratch, but no chunk
	if wantError(t, newSorter(t, Options{Budget: budget}, Order{}).Append(nil), memyard.ErrOutOfMemory); budget.Used() != 0 {
		t.Errorf("%d bytes are charged", budget.Used())
	}
}

func TestLateSortersFindRoomAndTheSharesEvenOut(t *testing.T) {
	total := 32 * leastLimit
	budget := memyard.NewBudget(total)
	var sorters []*subject
	for range 4 {
		s := newSorter(t, Options{Budget: budget}, Order{})
		must(t, s.fill(total/fullOrShort[int64](1, 2), 2000))
		sorters = append(sorters, s)
	}
	for range 4 {
		for _, s := range sorters {
			must(t, s.fill(total/4, 2000))
		}
	}
	for i, s := range sorters {
		if limit := s.store.memory.limit; limit < total/8 || s.Stats().Committed > total/3 {
			t.Errorf("sorter %d has a limit of %d and %+v", i, limit, s.Stats())
		}
	}
	var running sync.WaitGroup
	errs := make([]error, len(sorters))
	for i, s := range sorters {
		running.Go(func() { errs[i] = s.fill(total/2, 2000) })
	}
	running.Wait()
	for i, s := range sorters {
		must(t, errs[i])
		s.check()
	}
}

func TestOwnerWithRecordsIsNeverSqueezedToNothing(t *testing.T) {
	forBoth(t, func(t *testing.T, open func(Options) *subject) {
		for _, first := range []int64{1, 20 * leastLimit}[:fullOrShort(2, 1)] {
			budget := memyard.NewBudget(32 * leastLimit)
			s := open(Options{Budget: budget, Workers: 2, Progress: func(Progress) { takeAll(budget) }})
			s.on(new(disk))
			must(t, s.fill(first, 500))
			for range fullOrShort(3, 1) {
				takeAll(budget)
				must(t, s.fill(8*leastLimit, 500))
				takeAll(budget)
				s.check()
			}
		}
	})
}

func TestChunksGrowWhenTheBudgetFreesUp(t *testing.T) {
	budget := memyard.NewBudget(1024 * leastLimit)
	must(t, budget.TryReserve(1022*leastLimit))
	s := newSorter(t, Options{Budget: budget, Workers: 1}, Order{}).on(new(disk))
	must(t, s.fill(2*leastLimit, 1000))
	small := s.store.memory.plan
	budget.Release(1022 * leastLimit)
	must(t, s.fill(60*leastLimit, 1000))
	if grown := s.store.memory.plan; grown.chunk < 4*small.chunk || grown.limit < 100*small.limit {
		t.Errorf("the plan went from %+v to %+v", small, grown)
	}
	s.check()
}

func TestAppendAndReadTheFirstIsAboutLinear(t *testing.T) {
	turns := fullOrShort[int64](10_000, 4000)
	if xunsafe.Sanitized {
		turns /= 4
	}
	for _, limit := range []int64{0, 16 * leastLimit} { // one chunk, and several with a merge on workers
		var calls atomic.Int64
		s := newSorter(t, Options{MemoryLimit: limit, Workers: 2}, Order{Key: func(r []byte) []byte { calls.Add(1); return r[:2] }})
		rng, least := rand.New(rand.NewPCG(1, 1)), []byte{0xff, 0xff, 0xff}
		for i := range uint32(turns) {
			record := binary.BigEndian.AppendUint32(randomRecord(rng, 4), i)
			if must(t, s.add(record)); bytes.Compare(record[:2], least[:2]) < 0 {
				least = record
			}
			for first, err := range s.scan() {
				if err != nil || !bytes.Equal(first, least) {
					t.Fatalf("turn %d gave %x, not %x: %v", i, first, least, err)
				}
				break
			}
		}
		if perTurn := calls.Load() / turns; perTurn > 500 {
			t.Errorf("limit %d: %d keys were looked at in each turn", limit, perTurn)
		}
		s.check()
	}
}

func TestOwnerKeepsNoPointerToUnmappedMemory(t *testing.T) {
	forBoth(t, func(t *testing.T, open func(Options) *subject) {
		s := open(Options{MemoryLimit: 4 * leastLimit, Workers: 2}).on(new(disk))
		m := &s.store.memory
		noteAll := func(lists ...[][]byte) (held []testkit.AddressRange) {
			if sorter, ok := s.owner.(*Sorter); ok {
				sorter.sorting.running.Wait()
			}
			for _, list := range lists {
				for _, chunk := range list {
					held = append(held, testkit.RangeOf(chunk))
				}
			}
			return held
		}
		for _, size := range []int{100, 3 * m.chunk} {
			for s.Stats().Spilled == 0 {
				must(t, s.fill(1, size))
			}
			s.check()
			idle := noteAll(m.idle)
			if s.Trim(); size == 100 && len(idle) == 0 || testkit.PointsInto(s.owner, idle...) {
				t.Errorf("after Trim it points at one of %d idle chunks", len(idle))
			}
			must(t, s.fill(leastLimit, size))
			all := noteAll(m.idle, m.chunks)
			if !testkit.PointsInto(s.owner, all...) {
				t.Fatal("the test cannot see the chunks")
			}
			if size == 100 {
				must(t, s.Reset())
				s.Trim()
				s.model = nil
			} else {
				must(t, s.Close())
			}
			if testkit.PointsInto(s.owner, all...) {
				t.Errorf("records of %d: it points at a chunk that it gave back", size)
			}
		}
	})
}

func TestFillingALargeRecordHoldsUpNoQuery(t *testing.T) {
	forBoth(t, func(t *testing.T, open func(Options) *subject) {
		s := open(Options{MemoryLimit: leastLimit})
		err := s.AppendFunc(int(leastLimit), func(record []byte) {
			if s.Len() != 0 || s.Close() != nil {
				t.Error("Len or Close failed")
			}
			testkit.Fill(record, 1) // still mapped
		})
		if wantError(t, err, memyard.ErrClosed); s.Stats() != (Stats{}) {
			t.Errorf("after Close: %+v", s.Stats())
		}
	})
}

func TestOwnerThatNoConstructorMade(t *testing.T) {
	for _, o := range []owner{(*Buffer)(nil), new(Buffer), (*Sorter)(nil), new(Sorter)} {
		for _, call := range []func(){
			func() { _ = o.Append(nil) }, func() { _ = o.AppendFunc(0, nil) }, func() { _, _ = o.AppendBatch(nil) },
			func() { o.Len() }, func() { o.Stats() }, func() { _ = o.Reset() }, o.Trim, func() { _ = o.Close() },
		} {
			_ = testkit.PanicsWith(t, memyard.ErrInvalidArgument, call)
		}
	}
	s := newSorter(t, Options{}, Order{})
	_ = testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { _ = s.AppendFunc(1, nil) })
	_, err := collect(s.owner.(*Sorter).Sorted(nil)) //nolint:staticcheck // the misuse under test
	wantError(t, err, memyard.ErrInvalidArgument)
	s.check()
}
