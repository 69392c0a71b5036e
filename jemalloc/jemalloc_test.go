//go:build jemalloc && cgo

package jemalloc_test

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/testkit"
	"github.com/memyard/memyard/jemalloc"
	"github.com/memyard/memyard/memtest"
)

func TestConformance(t *testing.T) {
	for _, debug := range []memyard.Debug{{}, {ProfileRate: 4096, GuardEvery: 10}, {GuardEvery: 1, GuardMemory: 1 << 18}} {
		memtest.Conformance(t, func(t *testing.T) memyard.Allocator {
			return jemalloc.New(jemalloc.Options{Name: t.Name(), Debug: debug})
		})
	}
}

func TestBudget(t *testing.T) {
	budget := memyard.NewBudget(1 << 20)
	a := jemalloc.New(jemalloc.Options{Budget: budget})
	b := a.Alloc(600 << 10)
	if _, err := a.TryAlloc(600 << 10); !errors.Is(err, memyard.ErrOutOfMemory) {
		t.Fatalf("got %v past the budget", err)
	}
	if used := budget.Used(); used != a.Stats().Committed || used < 600<<10 {
		t.Fatalf("budget has %d in use with %+v", used, a.Stats())
	}
	if a.Free(b); budget.Used() != 0 {
		t.Fatalf("%d bytes still charged", budget.Used())
	}
}

// There is no Close that would empty the quarantine.
func TestQuarantineDoesNotKeepTheBudget(t *testing.T) {
	budget := memyard.NewBudget(1 << 20)
	a := jemalloc.New(jemalloc.Options{Budget: budget, Debug: memyard.Debug{GuardEvery: 1, GuardMemory: 1}})
	a.Free(a.Alloc(1000))
	if a.Trim(); budget.Used() != 0 {
		t.Errorf("%d bytes stay charged after Trim", budget.Used())
	}
	a.Free(a.Alloc(1000))
	if err := budget.TryReserve(budget.Limit()); err != nil {
		t.Error(err)
	}
	runtime.KeepAlive(a)
}

func TestTrimLowersRSS(t *testing.T) {
	a := jemalloc.New(jemalloc.Options{})
	blocks := make([][]byte, 1024)
	for i := range blocks {
		blocks[i] = a.Alloc(64 << 10)
		testkit.Fill(blocks[i], 1)
	}
	full := testkit.RSS(t)
	for _, b := range blocks {
		a.Free(b)
	}
	if a.Trim(); full-testkit.RSS(t) < 48<<20 {
		t.Fatalf("RSS went from %d only to %d", full, testkit.RSS(t))
	}
}

func TestMoreThanTheMachineHasIsRefused(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has the rule")
	}
	a := jemalloc.New(jemalloc.Options{})
	if _, err := a.TryAlloc(min(1<<45, math.MaxInt)); !errors.Is(err, memyard.ErrOutOfMemory) || a.Stats() != (memyard.Stats{}) {
		t.Errorf("got %v and %+v", err, a.Stats())
	}
}

func TestNilAndZeroAllocators(t *testing.T) {
	for _, a := range []*jemalloc.Allocator{nil, {}} {
		testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { a.Alloc(1) })
		testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { a.Free(make([]byte, 1)) })
		if a.Trim(); a.Stats() != (memyard.Stats{}) || a.Budget() != nil {
			t.Errorf("got %+v", a.Stats())
		}
	}
}

func BenchmarkPair(b *testing.B) {
	a := jemalloc.New(jemalloc.Options{})
	for b.Loop() {
		a.Free(a.Alloc(64))
	}
}

func Example() {
	a := jemalloc.New(jemalloc.Options{})
	b := a.Alloc(100)
	defer a.Free(b)
	fmt.Println(len(b), a.Stats().Live)
	// Output: 100 100
}
