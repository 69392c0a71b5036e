package account_test

import (
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/bytepool"
	"github.com/memyard/memyard/malloc"
)

const mib = 1 << 20

func newHeap(t *testing.T, o malloc.Options) *malloc.Heap {
	h := malloc.NewHeap(o)
	t.Cleanup(func() { _ = h.Close() })
	return h
}

func newPool(t *testing.T, o bytepool.Options) *bytepool.Pool {
	p := bytepool.New(o)
	t.Cleanup(func() { _ = p.Close() })
	return p
}

func TestReclaimReachesThroughBackings(t *testing.T) {
	for range 20 { // the order of a map must not matter
		budget := memyard.NewBudget(16 * mib)
		heap := newHeap(t, malloc.Options{Budget: budget})
		lower := newPool(t, bytepool.Options{Budget: budget, Backing: heap})
		upper := newPool(t, bytepool.Options{Backing: lower}) // which spends the budget without naming it
		upper.Free(upper.Alloc(1000))
		if err := budget.TryReserve(budget.Limit()); err != nil {
			t.Fatal(err)
		}
	}
}

// The child is spent first, and then the parent, by a sibling's idle memory.
func TestReclaimWidensToEachSpentBudget(t *testing.T) {
	const n = 3 * mib
	for name, take := range map[string]func(*memyard.Budget) error{
		"reserve": func(b *memyard.Budget) error { return b.TryReserve(n) },
		"heap": func(b *memyard.Budget) error {
			_, err := newHeap(t, malloc.Options{Budget: b}).TryAlloc(n)
			return err
		},
		"pool": func(b *memyard.Budget) error {
			_, err := newPool(t, bytepool.Options{Budget: b}).TryAlloc(n)
			return err
		},
	} {
		parent := memyard.NewBudget(6 * mib)
		child := parent.Child(4 * mib)
		own, sibling := newHeap(t, malloc.Options{Budget: child}), newHeap(t, malloc.Options{Budget: parent})
		own.Free(own.Alloc(3 * mib / 2))
		sibling.Free(sibling.Alloc(4 * mib))
		if err := take(child); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
