package records

import (
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/testkit"
)

func TestOwnersShareTheDefaultLimit(t *testing.T) {
	testkit.Isolate(t, func() {
		const owners = 5
		limit := 128 * leastLimit
		defaultLimit = func() int64 { return limit }
		record := make([]byte, 1000)
		var all []*subject
		fill := func(s *subject, bytes int64) (sum int64) {
			for range bytes / int64(len(record)) {
				must(t, s.Append(record))
			}
			for _, s := range all {
				sum += s.Stats().Committed
			}
			return sum
		}
		for i := range owners {
			all = append(all, newSorter(t, Options{Dir: t.TempDir()}, Order{}))
			if sum := fill(all[i], limit); sum < limit*3/4 || sum > limit*5/4 {
				t.Fatalf("%d sorters hold %d bytes of a default of %d", i+1, sum, limit)
			}
		}
		for i := range 2 * owners {
			fill(all[i%owners], limit/2)
		}
		for i, s := range all {
			if held := s.Stats().Committed; held < limit/owners/2 || held > limit/4 {
				t.Errorf("sorter %d settled at %d bytes of %d", i, held, limit)
			}
			must(t, s.Close())
		}
		if underDefault.stores.Load() != 0 || underDefault.bytes.Load() != 0 {
			t.Error("closed sorters still have a share")
		}
	})
}

func TestADroppedTypedSorterIsFreed(t *testing.T) {
	testkit.Isolate(t, func() {
		budget, mapped := memyard.NewBudget(1<<30), vmem.Reserved()
		o := Options{Budget: budget, MemoryLimit: 16 * leastLimit, Dir: t.TempDir(), Workers: 2}
		o.Debug.Report = func(err error) { t.Error(err) }
		s, err := NewTypedSorter(o, TypedOrder[[]byte]{Key: func(key, _ []byte) []byte { return key }})
		must(t, err)
		for range 3 * o.MemoryLimit / 1000 {
			must(t, s.Append(make([]byte, 1000)))
		}
		count, values := s.Len(), s.Sorted(t.Context()) // from here on, only the loop keeps the sorter
		for _, err := range values {
			must(t, err)
			if count--; count%1000 == 0 {
				runtime.GC()
			}
		}
		if count != 0 {
			t.Errorf("%d values are missing", count)
		}
		testkit.Eventually(t, "the sorter is freed", func() bool {
			runtime.GC()
			return budget.Used() == 0 && vmem.Reserved() == mapped
		})
	})
}

func TestDebugChecksTheRecordsOfOneOwner(t *testing.T) {
	if !vmem.CanMakeReadOnly {
		t.Skip("pages cannot be protected here")
	}
	forBoth(t, func(t *testing.T, open func(Options) *subject) {
		s := open(Options{Debug: memyard.Debug{GuardEvery: 1}})
		must(t, s.Append([]byte("record")))
		var kept []byte
		for kept = range s.scan() {
			runtime.KeepAlive(kept)
		}
		defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
		defer func() {
			if recover() == nil {
				t.Error("a record can be read after its turn")
			}
		}()
		t.Log(kept[0])
	})
}
