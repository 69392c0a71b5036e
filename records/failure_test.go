package records

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/testkit"
)

// survive appends records and scans them, repeating a call that fails with
// injected. The limit is below any that Options allow, so that a few records reach
// every kind of step: spills, merges within Append and merges before the scan.
func (s *subject) survive(injected error) {
	m := &s.store.memory
	m.limit = 5 * int64(m.chunk)
	rng := rand.New(rand.NewPCG(5, 5))
	retry := func(call func() error) {
		if err := call(); err != nil {
			wantError(s.t, err, injected)
			must(s.t, call())
		}
	}
	for i := range 22 {
		record := randomRecord(rng, []int{m.chunk * 3 / 2, 30}[i%2])
		retry(func() error { return s.add(record) })
	}
	retry(s.scanError)
}

func TestEveryFileOperationFailsInTurn(t *testing.T) {
	forBoth(t, func(t *testing.T, open func(Options) *subject) {
		for failAt := 1; ; failAt += fullOrShort(1, 13) {
			d := &disk{failAt: failAt}
			s := open(Options{MemoryLimit: leastLimit}).on(d)
			s.store.memory.workers = 1 + failAt%2
			s.survive(errInjected)
			reached := d.calls >= failAt
			d.failAt = 0
			s.check()
			d.failAt = d.calls + 1
			wantError(t, s.Close(), errInjected)
			if d.isOpen || s.Stats() != (Stats{}) {
				t.Fatalf("after Close: open %t, %+v", d.isOpen, s.Stats())
			}
			if d.data, s.model = nil, nil; !reached {
				if failAt < 50 {
					t.Fatalf("there were only %d file operations", failAt)
				}
				return
			}
		}
	})
}

func TestEveryMappingFailsInTurn(t *testing.T) {
	forBoth(t, func(t *testing.T, open func(Options) *subject) {
		before := vmem.Reserved()
		for from, calls := 1, 1; calls >= from; from += fullOrShort(1, 5) {
			s := open(Options{MemoryLimit: leastLimit}).on(new(disk))
			calls = 0
			restore := vmem.FailWhen(func() bool { // twice, since the first refusal is retried
				calls++
				return calls == from || calls == from+1
			})
			s.survive(memyard.ErrOutOfMemory)
			restore()
			s.check()
			must(t, s.Close())
			s.model = nil
		}
		if after := vmem.Reserved(); after != before {
			t.Errorf("%d bytes are still mapped", after-before)
		}
	})
}

func TestFullDiskLeavesEverythingReadable(t *testing.T) {
	forBoth(t, func(t *testing.T, open func(Options) *subject) {
		for _, limit := range []int64{leastLimit, 2 * leastLimit, 1 << 20}[:fullOrShort(3, 1)] {
			size := fullOrShort(200, 900)
			d := &disk{capacity: fullOrShort(2<<20, 1<<19)}
			s := open(Options{MemoryLimit: limit}).on(d)
			wantError(t, s.fill(20<<20, size), errDiskFull)
			wantError(t, s.fill(20<<20, size), errDiskFull)
			s.check()
			d.capacity = 0
			must(t, s.fill(limit, size))
			s.check()
		}
	})
}

func TestCorruptionIsReported(t *testing.T) {
	forBoth(t, func(t *testing.T, open func(Options) *subject) {
		d := new(disk)
		s := open(Options{MemoryLimit: 4 * leastLimit, Workers: 2}).on(d)
		must(t, s.fill(fullOrShort[int64](20, 8)*leastLimit, 1000))
		for _, at := range []int{0, 1, 7, 8, 11, 12, 13, len(d.data) / 2, len(d.data) - 1} {
			d.data[at] ^= 0x10
			wantError(t, s.scanError(), ErrCorrupt)
			d.data[at] ^= 0x10
		}
		whole := d.data
		d.data = whole[:len(whole)-1]
		wantError(t, s.scanError(), ErrCorrupt)
		d.data = whole
		s.check()
	})
}

func TestTotalLimit(t *testing.T) {
	forBoth(t, func(t *testing.T, open func(Options) *subject) {
		s := open(Options{MemoryLimit: 4 * leastLimit, TotalLimit: 1 << 20})
		wantError(t, s.fill(2<<20, 1000), ErrFull)
		wantError(t, s.AppendFunc(math.MaxInt, nil), ErrFull)
		last := make([]byte, 1<<20%1000)
		n, err := s.AppendBatch([][]byte{last, {1}, {}})
		wantError(t, err, ErrFull)
		if s.model = append(s.model, last); n != 1 || s.Stats().Bytes != 1<<20 {
			t.Errorf("the batch added %d, giving %+v", n, s.Stats())
		}
		s.check()
	})
}

func TestBadArguments(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(file, nil, 0o600))
	for _, o := range []Options{{MemoryLimit: -1}, {TotalLimit: -1}, {Workers: -1}, {Dir: file}} {
		_, err := NewSorter(o, Order{})
		wantError(t, err, memyard.ErrInvalidArgument)
	}
	_, err := NewBuffer(Options{Dir: file + "-missing"})
	wantError(t, err, fs.ErrNotExist)

	forBoth(t, func(t *testing.T, open func(Options) *subject) {
		s := open(Options{MemoryLimit: math.MaxInt64, Workers: math.MaxInt})
		must(t, s.fill(1000, 10))
		wantError(t, s.AppendFunc(-1, nil), memyard.ErrInvalidArgument)
		for _, n := range []int{math.MaxInt, math.MaxInt - 20} {
			wantError(t, s.AppendFunc(n, nil), memyard.ErrOutOfMemory)
		}
		for _, n := range []int{5, 3 << 20} {
			testkit.PanicsWith(t, errInjected, func() { _ = s.AppendFunc(n, func([]byte) { panic(errInjected) }) })
			must(t, s.fill(1000, 10))
		}
		s.check()
	})
}

func TestMisbehavingOrderLosesNothing(t *testing.T) {
	for seed := range fullOrShort[uint64](12, 2) {
		var left atomic.Int64
		trip := func() {
			if left.Add(-1) == 0 {
				panic(errInjected)
			}
		}
		order := Order{Compare: func(x, y []byte) int { trip(); return bytes.Compare(firstByte(x), firstByte(y)) }}
		if seed%2 == 0 {
			order = Order{Key: func(r []byte) []byte { trip(); return firstByte(r) }}
		}
		s := newSorter(t, Options{MemoryLimit: 4 * leastLimit, Workers: 1 + int((seed+1)/2%2)}, order)
		rng := rand.New(rand.NewPCG(seed, 3))
		left.Store(1 + rng.Int64N(8000))
		err := s.fill(20*leastLimit, 200)
		if err == nil {
			err = s.scanError()
		}
		if p, ok := errors.AsType[*PanicError](err); !ok || !errors.Is(err, errInjected) || !bytes.Contains(p.Stack, []byte(t.Name())) {
			t.Fatalf("seed %d: got %v", seed, err)
		}
		must(t, s.fill(10*leastLimit, 200))
		s.check()
		left.Store(1 + rng.Int64N(2000)) // within the last merge
		wantError(t, s.scanError(), errInjected)
		s.check()
	}
}

func TestPanicInCombine(t *testing.T) {
	s := newSorter(t, Options{}, Order{Key: firstByte, Combine: func(_, _ []byte) []byte { panic(errInjected) }})
	must(t, s.fill(1000, 1))
	wantError(t, s.scanError(), errInjected)
}

func TestGoexitInOrderDoesNotHang(t *testing.T) {
	var exit atomic.Bool
	s := newSorter(t, Options{MemoryLimit: 4 * leastLimit, Workers: 2}, Order{Key: func(r []byte) []byte {
		if exit.Load() {
			runtime.Goexit()
		}
		return r
	}})
	for _, call := range []func(){func() { _ = s.fill(10*leastLimit, 1000) }, func() { _ = s.scanError() }} {
		must(t, s.fill(10*leastLimit, 1000))
		done := make(chan struct{})
		exit.Store(true)
		go func() {
			defer close(done)
			call()
		}()
		<-done
		s.owner.(*Sorter).sorting.running.Wait()
		exit.Store(false)
		if err := s.scanError(); err != nil {
			wantError(t, err, errGoexit)
		}
		s.check()
	}
}

func TestInconsistentOrderGivesEveryRecordOnce(t *testing.T) {
	for _, order := range []Order{
		{Compare: func(_, _ []byte) int { return rand.IntN(3) - 1 }},
		{Compare: func(_, _ []byte) int { return math.MinInt }},
		{Key: func(r []byte) []byte { return r[rand.IntN(len(r)):] }},
		{Key: func([]byte) []byte { return make([]byte, rand.IntN(30)) }},
	} {
		s := newSorter(t, Options{MemoryLimit: 4 * leastLimit, Workers: 2}, order)
		must(t, s.fill(16*leastLimit, fullOrShort(100, 1000)))
		got, err := collect(s.scan())
		must(t, err)
		slices.SortFunc(got, bytes.Compare)
		slices.SortFunc(s.model, bytes.Compare)
		if !slices.EqualFunc(got, s.model, bytes.Equal) {
			t.Error("the records changed")
		}
	}
}

func TestCancellation(t *testing.T) {
	for _, size := range []int{fullOrShort(200, 2000), 3 * int(leastLimit)} { // the large ones need merges before the scan
		for _, stage := range []Stage{0, Merging, Scanning} {
			s := newSorter(t, Options{MemoryLimit: 4 * leastLimit, Workers: 2}, Order{})
			must(t, s.fill(20*leastLimit, size))
			ctx, cancel := context.WithCancel(t.Context())
			s.store.progress = func(p Progress) {
				if p.Stage == stage {
					cancel()
				}
			}
			if stage == 0 {
				cancel()
			}
			var errs []error
			for _, err := range s.owner.(*Sorter).Sorted(ctx) {
				errs = append(errs, err)
				cancel()
			}
			if cancel(); len(errs) == 0 || len(errs) > 2 || !errors.Is(errs[len(errs)-1], context.Canceled) {
				t.Fatalf("cancelled at %v, the loop saw %v", stage, errs)
			}
			s.check()
		}
	}
}

// More workers must never turn a sort that fits a budget into one that does not.
func TestSpareWorkersGiveWayUnderASpentBudget(t *testing.T) {
	limit := 16 * leastLimit
	for _, scanFirst := range []bool{true, false}[:fullOrShort(2, 1)] {
		budget := memyard.NewBudget(limit)
		s := newSorter(t, Options{Budget: budget, Workers: 8}, Order{}).on(new(disk))
		chunk := int64(s.store.memory.chunk)
		must(t, s.fill(2*limit, 2000))
		if scanFirst {
			s.check()
		}
		must(t, s.fill(1, int(limit-4*chunk)))
		s.check()
	}
}

// Under a budget, a refusal may change the plan, which frees the scratch too.
func TestMappingsFailInBurstsUnderABudget(t *testing.T) {
	forBoth(t, func(t *testing.T, open func(Options) *subject) {
		for seed := range fullOrShort[uint64](6, 1) {
			rng, budget := rand.New(rand.NewPCG(seed, 9)), memyard.NewBudget(16*leastLimit)
			s := open(Options{Budget: budget, Workers: 2}).on(new(disk))
			isFailing := false
			restore := vmem.FailWhen(func() bool { return isFailing && rng.IntN(8) > 0 })
			for range 40 {
				var err error
				switch isFailing = rng.IntN(3) > 0; rng.IntN(4) {
				case 0:
					err = s.fill(leastLimit/2, 2000)
				case 1:
					err = s.fill(1, int(leastLimit))
				case 2:
					s.Trim()
				default:
					err = s.scanError()
				}
				if err != nil {
					wantError(t, err, memyard.ErrOutOfMemory)
				}
			}
			restore()
			s.check()
			if must(t, s.Close()); budget.Used() != 0 {
				t.Errorf("seed %d: %d bytes are still charged", seed, budget.Used())
			}
		}
	})
}
