package malloc

import (
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/internal/testkit"
)

func TestReallocStaysInPlaceWhenThereIsNoRoomToMove(t *testing.T) {
	for _, c := range []struct{ from, to, idle int }{
		{1 << 20, 3 << 19, 1 << 20},
		{5 << 20, 7 << 20, 3 << 20},
		{1 << 20, 100, 0},
		{5 << 20, 1 << 20, 0},
		{5 << 20, 100, 0},
	} {
		budget := memyard.NewBudget(16 << 20)
		h, other := newTestHeap(t, Options{Budget: budget}), newTestHeap(t, Options{Budget: budget})
		b := h.Alloc(c.from)
		testkit.Fill(b, 7)
		idle := other.Alloc(c.idle)
		if err := budget.TryReserve(budget.Limit() - budget.Used()); err != nil {
			t.Fatal(err)
		}
		other.Free(idle)
		b, err := h.TryRealloc(b, c.to)
		if kept := min(c.from, c.to); err != nil || len(b) != c.to || !testkit.IsFilled(b[:kept], 7) || !testkit.IsFilled(b[kept:], 0) {
			t.Fatalf("%+v: got %d bytes and %v", c, len(b), err)
		}
		checkMetadata(t, h, 1)
		h.Free(b)
		checkMetadata(t, h, 0)
	}
}

func TestQuarantineGivesWayToOtherAllocators(t *testing.T) {
	budget := memyard.NewBudget(1 << 20)
	h := newTestHeap(t, Options{Budget: budget, Debug: memyard.Debug{GuardEvery: 1, GuardMemory: 1}})
	h.Free(h.Alloc(600 << 10))
	if err := budget.TryReserve(600 << 10); err != nil {
		t.Error(err)
	}
}

// On Windows, to discard a page is to write to it, which faults unless it is committed.
func TestSweepLeavesUncommittedStatesAlone(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the marker itself would fault")
	}
	h := newTestHeap(t, Options{})
	h.Alloc(16)
	blocks := make([][]byte, 50_000)
	for i := range blocks {
		blocks[i] = h.Alloc(32)
	}
	seg := segmentOf(xunsafe.Address(blocks[0]))
	marker := &xunsafe.BytesAt(seg.states, statesSize)[freeBitsStart-1]
	*marker = 1
	for _, b := range blocks {
		h.Free(b)
	}
	h.Trim()
	if held := seg.stateMemory().committed(); *marker != 1 || held > 2*max(h.grain, 16<<10) {
		t.Errorf("the marker is %d, and %d bytes of states are committed", *marker, held)
	}
}

// Nothing that the detector sees orders the making of the default heap before its
// use by another goroutine.
func TestDefaultHeapCausesNoRaceReport(t *testing.T) {
	if !xunsafe.RaceEnabled {
		t.Skip("needs -race")
	}
	for _, setting := range []string{"", "leaks=1", "guard=1", "guard=3"} {
		t.Run("with "+setting, func(t *testing.T) {
			if !testkit.IsChild(t) {
				if out, err := testkit.RunChild(t, "MEMYARD="+setting); err != nil {
					t.Fatalf("%v\n%s", err, out)
				}
				return
			}
			var group sync.WaitGroup
			group.Go(func() { Default() })
			group.Go(func() {
				time.Sleep(100 * time.Millisecond)
				for _, n := range sizesOfEachKind {
					b := Realloc(Alloc(n), n+1)
					Free(b)
					_ = Default().TryFree(b[1:]) //memvet:ignore a bad free must cause no report either
				}
				Default().Stats()
			})
			group.Wait()
		})
	}
}

func TestReclaimMayOverlapClose(t *testing.T) {
	budget := memyard.NewBudget(16 << 20)
	for range 50 {
		h := newTestHeap(t, Options{Budget: budget, Debug: memyard.Debug{GuardEvery: 1, GuardMemory: 1}})
		for range 200 {
			h.Free(h.Alloc(100))
		}
		var group sync.WaitGroup
		group.Go(func() {
			if budget.TryReserve(budget.Limit()) == nil {
				budget.Release(budget.Limit())
			}
		})
		runtime.Gosched()
		_ = h.Close()
		if group.Wait(); budget.Used() != 0 {
			t.Fatalf("%d bytes are still charged", budget.Used())
		}
	}
}

func TestTicksOutliveASynctestBubble(t *testing.T) {
	testkit.Isolate(t, func() {
		h := newTestHeap(t, Options{})
		synctest.Test(t, func(*testing.T) { h.Free(h.Alloc(1 << 20)) })
		runtime.GC()
		testkit.Eventually(t, "the block goes back", func() bool { return h.Stats().Committed < 1<<19 })
	})
}
