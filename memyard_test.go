package memyard_test

import (
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/internal/testkit"
	"github.com/memyard/memyard/malloc"
	"github.com/memyard/memyard/memtest"
)

func TestGoHeapConformance(t *testing.T) {
	memtest.Conformance(t, func(*testing.T) memyard.Allocator { return memyard.GoHeap{} })
}

func TestGoHeapAligns(t *testing.T) {
	for n := 1; n < 100; n++ {
		if b, _ := (memyard.GoHeap{}).TryAlloc(n); xunsafe.Padding(b, 8) != 0 {
			t.Errorf("%d bytes are at %p", n, b)
		}
	}
}

func TestBudgetChargesAllAncestorsOrNone(t *testing.T) {
	root := memyard.NewBudget(100)
	small, large := root.Child(30), root.Child(200)
	for i, step := range []struct {
		from               *memyard.Budget
		n                  int64
		fits               bool
		root, small, large int64
	}{
		{small, 30, true, 30, 30, 0},
		{small, 1, false, 30, 30, 0},
		{large, 71, false, 30, 30, 0},
		{large, math.MaxInt64, false, 30, 30, 0},
		{large, 70, true, 100, 30, 70},
		{root, 0, true, 100, 30, 70},
	} {
		err := step.from.TryReserve(step.n)
		if (err == nil) != step.fits || err != nil && !errors.Is(err, memyard.ErrOutOfMemory) ||
			root.Used() != step.root || small.Used() != step.small || large.Used() != step.large {
			t.Fatalf("step %d: %v, with %d, %d and %d in use", i, err, root.Used(), small.Used(), large.Used())
		}
	}
	if small.Release(10); root.Used() != 90 || small.Used() != 20 || small.Limit() != 30 {
		t.Errorf("after Release, %d and %d are in use", root.Used(), small.Used())
	}
}

func TestBudgetMisuse(t *testing.T) {
	b := memyard.NewBudget(10)
	testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { memyard.NewBudget(-1) })
	testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { b.Release(1) })
	testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { b.Release(-1) })
	if err := b.TryReserve(-1); !errors.Is(err, memyard.ErrInvalidArgument) || b.Used() != 0 {
		t.Errorf("got %v with %d in use", err, b.Used())
	}
}

func TestReleaseCannotTakeWhatAllocatorsHold(t *testing.T) {
	root := memyard.NewBudget(64 << 20)
	child := root.Child(32 << 20)
	heap := malloc.NewHeap(malloc.Options{Budget: child})
	heap.Alloc(20 << 20)
	for _, first := range []*memyard.Budget{child, root} { // a parent may settle for its child
		if err := child.TryReserve(1 << 20); err != nil {
			t.Fatal(err)
		}
		first.Release(1 << 20)
		used := child.Used()
		testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { child.Release(1 << 20) })
		testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { root.Release(1 << 20) })
		if child.Used() != used {
			t.Errorf("a refused Release changed Used from %d to %d", used, child.Used())
		}
	}
	if _ = heap.Close(); root.Used() != 0 {
		t.Errorf("%d bytes are in use", root.Used())
	}
}

func TestBudgetIsNeverOverdrawn(t *testing.T) {
	root := memyard.NewBudget(10_000)
	var granted atomic.Int64
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for child := root.Child(4000); child.TryReserve(1) == nil; {
				granted.Add(1)
			}
		})
	}
	if group.Wait(); granted.Load() != 10_000 || root.Used() != 10_000 {
		t.Errorf("%d granted and %d in use", granted.Load(), root.Used())
	}
}

func ExampleBudget() {
	process := memyard.NewBudget(1 << 30)
	stream := process.Child(1 << 20) // for the Options of one stream's allocators

	fmt.Println(stream.TryReserve(1000), process.Used())
	fmt.Println(errors.Is(stream.TryReserve(2<<20), memyard.ErrOutOfMemory))
	// Output:
	// <nil> 1000
	// true
}
