//go:build (enable_mmap || enable_buddy) && !disable_rm

package gomem

import (
	"errors"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/owner/registry"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/testkit"
)

func TestAddressesAreReused(t *testing.T) {
	var a ScalableMemoryAllocator
	seen := map[*byte]bool{}
	for range 100 {
		seen[&a.Malloc(100_000)[0]] = true
		a.Recycle()
	}
	if len(seen) > 3*quarantined {
		t.Fatalf("100 slabs took %d places", len(seen))
	}
}

func TestPagesGoBackButStayReadable(t *testing.T) {
	if !mapsSlabs {
		t.Skip("needs enable_mmap")
	}
	const size = 16 << 20
	slab := GetMemoryAllocator(size)
	b := slab.Malloc(size)
	testkit.Fill(b, 1)
	before := testkit.RSS(t)
	slab.Recycle()
	underWine := runtime.GOOS == "windows" && os.Getenv("WINEPREFIX") != "" // whose VirtualUnlock leaves pages resident
	if fall := before - testkit.RSS(t); fall < size/2 && !underWine || !testkit.IsFilled(b, 0) {
		t.Fatalf("RSS fell by %d", fall)
	}
}

func TestDroppedAllocatorIsReclaimedIfEmpty(t *testing.T) {
	const size = 64 << 20
	before := offHeap().figures().Live
	a := NewScalableMemoryAllocator(size)
	a.Free(a.Malloc(1))
	testkit.Eventually(t, "the slab is reclaimed", func() bool {
		runtime.GC()
		return offHeap().figures().Live < before+size/2
	})
}

func TestRefusedMappingPanicsAndLeavesTheAllocatorUsable(t *testing.T) {
	var a ScalableMemoryAllocator
	restore := vmem.FailWhen(func() bool { return true })
	_ = testkit.PanicsWith(t, memyard.ErrOutOfMemory, func() {
		defer restore()
		a.Malloc(100_000) // of a size that is not pooled
	})
	if !a.Free(a.Malloc(1)) || a.GetTotalMalloc() != 1 {
		t.Fatal("the allocator is broken")
	}
}

func TestSlabsAreInTheProfileUntilRecycled(t *testing.T) {
	held := func() (bytes int64) {
		for _, o := range registry.Owners() {
			for _, h := range o.Holdings() {
				if strings.Contains(h.Site.String(), t.Name()) {
					bytes += h.Bytes
				}
			}
		}
		return bytes
	}
	const size = 64 << 20 // all but sure to be sampled
	a := NewScalableMemoryAllocator(size)
	a.Malloc(1)
	if n := held(); n != size {
		t.Errorf("the profile has %d bytes", n)
	}
	if a.Recycle(); held() != 0 {
		t.Errorf("the profile has %d bytes after Recycle", held())
	}
}

func TestLostSlabIsReportedAndStaysIntact(t *testing.T) {
	var reports atomic.Int32
	previous := registry.SetHook(func(err error) {
		if errors.Is(err, memyard.ErrLeak) && strings.Contains(err.Error(), t.Name()) {
			reports.Add(1)
		}
	})
	t.Cleanup(func() { registry.SetHook(previous) })
	NewScalableMemoryAllocator(5000) // empty, so no loss
	frame := NewScalableMemoryAllocator(5000).Malloc(100)
	testkit.Fill(frame, 7)
	testkit.Eventually(t, "the slab is reported", func() bool {
		runtime.GC()
		return reports.Load() > 0
	})
	clear(NewScalableMemoryAllocator(5000).Borrow(5000))
	if reports.Load() != 1 || !testkit.IsFilled(frame, 7) {
		t.Errorf("%d reports, and the frame is %v", reports.Load(), frame)
	}
}

func TestCommittedCoversWhatMayBeResident(t *testing.T) {
	testkit.Isolate(t, func() {
		size := vmem.PageSize() + 1
		want := memyard.Stats{Live: int64(2 * vmem.PageSize()), Committed: int64(2 * vmem.PageSize()), Allocs: 1}
		slab := GetMemoryAllocator(size)
		got := offHeap().figures()
		if want.Reserved = max(got.Reserved, want.Committed); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
		slab.Recycle()
		if want.Live, want.Frees = 0, 1; mapsSlabs {
			want.Committed = 0
		}
		if got = offHeap().figures(); got != want {
			t.Errorf("after Recycle got %+v, want %+v", got, want)
		}
	})
}

func TestSmallSlabsAreRecycledWithoutTheOS(t *testing.T) {
	cycle := func() {
		for i := range 100 {
			slab := GetMemoryAllocator(pooledSizes[i%len(pooledSizes)])
			if blocks := slab.GetBlocks(); len(blocks) != 1 || *blocks[0] != (Block{0, slab.Size}) {
				t.Fatalf("a new slab has %d holes", len(blocks))
			}
			slab.Malloc(i % 2)
			slab.Recycle()
		}
	}
	cycle()
	defer vmem.FailWhen(func() bool { return true })()
	cycle()
}

func TestABudgetCapsSlabsAndGetsTheIdleOnesBack(t *testing.T) {
	testkit.Isolate(t, func() {
		const limit = 1 << 20
		budget := memyard.NewBudget(limit)
		if err := SetBudget(budget); err != nil {
			t.Fatal(err)
		}
		var slabs []*MemoryAllocator
		_ = testkit.PanicsWith(t, memyard.ErrOutOfMemory, func() {
			for i := range limit {
				slabs = append(slabs, GetMemoryAllocator([]int{1 << 10, 16 << 10, 300, 5000}[i%4]))
			}
		})
		if got := offHeap().figures(); got.Committed != budget.Used() || got.Live > got.Committed || got.Committed < int64(limit-max(16<<10, vmem.PageSize())) {
			t.Errorf("%+v, with %d charged", got, budget.Used())
		}
		for i, slab := range slabs {
			slab.Malloc(i % 3)
			slab.Recycle()
		}
		if err := budget.TryReserve(limit); (err == nil) != mapsSlabs {
			t.Errorf("taking the whole budget gave %v", err)
		}
		if err := SetBudget(nil); !errors.Is(err, memyard.ErrInvalidArgument) {
			t.Errorf("a late SetBudget gave %v", err)
		}
	})
}

func TestAPooledSlabIsStillReclaimedWhenDropped(t *testing.T) {
	testkit.Isolate(t, func() {
		for range 3 {
			GetMemoryAllocator(4096)
			testkit.Eventually(t, "the slab is reclaimed", func() bool { runtime.GC(); return offHeap().figures().Live == 0 })
		}
	})
}
