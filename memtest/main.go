package memtest

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/owner/budget"
	"github.com/memyard/memyard/internal/owner/registry"
)

// Main runs a package's tests with every block of every allocator checked, and
// exits:
//
//	func TestMain(m *testing.M) { memtest.Main(m) }
//
// The run fails if memory was damaged, an owner was dropped without Close, or
// anything that the tests allocated is still live. Allocators that are meant to
// stay full, such as a global cache, can be excused by their names.
func Main(m *testing.M, excused ...string) {
	var failed atomic.Bool
	report := func(err error) {
		if _, isAdvice := errors.AsType[registry.Advice](err); !isAdvice {
			failed.Store(true)
		}
		fmt.Fprintln(os.Stderr, "memtest:", err)
	}
	registry.SetHook(report)
	registry.SetDefaults(registry.Settings{GuardEvery: 1})
	before := map[*registry.Site]bool{}
	budget.TrimAll() // a heap reads the new settings when it replaces its processor caches
	for _, o := range registry.Owners() {
		for _, h := range o.Holdings() {
			before[h.Site] = true
		}
	}

	code := m.Run()

	findDroppedOwners()
	// An idle pool's memory is a live block of its Backing, until it is trimmed.
	budget.TrimAll()
	for _, o := range registry.Owners() {
		o.Verify()
		leaks := slices.DeleteFunc(o.Holdings(), func(h registry.Holding) bool { return before[h.Site] })
		if len(leaks) > 0 && !o.IsCollected && !slices.Contains(excused, o.Name) {
			report(fmt.Errorf("%w: %s", memyard.ErrLeak, registry.Describe(o.Label(), leaks)))
		}
	}
	if code == 0 && failed.Load() {
		fmt.Println("FAIL: memtest found the errors above")
		code = 1
	}
	os.Exit(code)
}

// findDroppedOwners collects, and waits a little for the cleanups to report. An
// owner that is missed here still shows by its live blocks.
func findDroppedOwners() {
	for range 2 { // a sync.Pool keeps its entries through one collection
		budget.CollectGarbage()
	}
}
