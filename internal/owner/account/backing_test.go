package account_test

import (
	"errors"
	"strconv"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/arena"
	"github.com/memyard/memyard/bytepool"
	"github.com/memyard/memyard/malloc"
	"github.com/memyard/memyard/offcache"
)

// fullCache returns a cache that has taken all that was left of the budget.
func fullCache(t *testing.T, budget *memyard.Budget) *offcache.Cache {
	c, err := offcache.New(offcache.Options{MaxBytes: 64 * mib, Budget: budget})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	value := make([]byte, 4000)
	for i := range int(budget.Limit()) / len(value) {
		if err := c.Set([]byte(strconv.Itoa(i)), value); err != nil {
			t.Fatal(err)
		}
	}
	return c
}

func mustReserve(t *testing.T, budget *memyard.Budget, n int64) {
	if err := budget.TryReserve(n); err != nil {
		t.Fatal(err)
	}
}

// A backedOwner opens an owner on a Backing and returns its TryAlloc.
type backedOwner func(*testing.T, *memyard.Budget, memyard.Allocator) func(int) ([]byte, error)

var backedOwners = map[string]backedOwner{
	"pool": func(t *testing.T, b *memyard.Budget, backing memyard.Allocator) func(int) ([]byte, error) {
		return newPool(t, bytepool.Options{Budget: b, Backing: backing}).TryAlloc
	},
	"arena": func(t *testing.T, b *memyard.Budget, backing memyard.Allocator) func(int) ([]byte, error) {
		a := arena.NewArena(arena.Options{Budget: b, Backing: backing})
		t.Cleanup(func() { _ = a.Close() })
		return a.TryAlloc
	},
	"concurrent arena": func(t *testing.T, b *memyard.Budget, backing memyard.Allocator) func(int) ([]byte, error) {
		a := arena.NewConcurrent(arena.Options{Budget: b, Backing: backing})
		t.Cleanup(func() { _ = a.Close() })
		return a.TryAlloc
	},
}

// The owner pays the child and its Backing the root. Neither may evict for a request
// that the other refuses.
func TestBackedOwnersEvictOnlyForWhatFitsBothBudgets(t *testing.T) {
	for name, c := range map[string]struct {
		childLimit, rootReserved int64
		fits                     bool
	}{
		"the root refuses":  {childLimit: 8 * mib, rootReserved: 12 * mib},
		"the child refuses": {childLimit: 4 * mib, rootReserved: 12 * mib},
		"both make room":    {childLimit: 8 * mib, rootReserved: 8 * mib, fits: true},
	} {
		for kind, open := range backedOwners {
			t.Run(name+"/"+kind, func(t *testing.T) {
				root := memyard.NewBudget(16 * mib)
				child := root.Child(c.childLimit)
				mustReserve(t, root, c.rootReserved)
				alloc := open(t, child, newHeap(t, malloc.Options{Budget: root}))
				cache := fullCache(t, child)
				entries, used := cache.Len(), child.Used()
				_, err := alloc(6 * mib)
				switch {
				case c.fits && err != nil, !c.fits && !errors.Is(err, memyard.ErrOutOfMemory):
					t.Errorf("got %v", err)
				case !c.fits && (cache.Len() != entries || child.Used() > used):
					t.Errorf("the refusal left %d entries of %d, and %d bytes in use of %d", cache.Len(), entries, child.Used(), used)
				}
			})
		}
	}
}

// spentPoolWithAHole returns a pool with 1 MiB live and 7 MiB free in the same slab.
// Its budget is spent, and cannot see the hole.
func spentPoolWithAHole(t *testing.T) *bytepool.Pool {
	budget := memyard.NewBudget(16 * mib)
	pool := newPool(t, bytepool.Options{Budget: budget})
	pool.FreePart(pool.Alloc(8 * mib)[:7*mib])
	mustReserve(t, budget, budget.Limit()-budget.Used())
	return pool
}

func TestAHoleInTheBackingServesWhenItsBudgetIsSpent(t *testing.T) {
	for kind, open := range backedOwners {
		t.Run(kind, func(t *testing.T) {
			own, lower := memyard.NewBudget(4*mib), spentPoolWithAHole(t)
			alloc := open(t, own, lower)
			fullCache(t, own)
			if _, err := alloc(2 * mib); err != nil {
				t.Error(err)
			}
		})
	}
}

// The pool has yet to charge for its free list, which is no reason to evict either.
func TestAPoolInDebtEvictsNothingForARefusal(t *testing.T) {
	budget := memyard.NewBudget(16 * mib)
	pool := newPool(t, bytepool.Options{Budget: budget, Backing: newHeap(t, malloc.Options{Budget: budget})})
	whole := pool.Alloc(mib) //memvet:ignore Close frees what is left
	for at := 0; at < len(whole); at += 128 {
		pool.FreePart(whole[at : at+64])
	}
	cache := fullCache(t, budget)
	entries := cache.Len()
	if _, err := pool.TryAlloc(15 * mib); !errors.Is(err, memyard.ErrOutOfMemory) || cache.Len() != entries {
		t.Errorf("got %v, with %d entries left of %d", err, cache.Len(), entries)
	}
	if _, err := pool.TryAlloc(4 * mib); err != nil {
		t.Error(err)
	}
}

// A racingBacking runs a function while it serves a request, as another goroutine might.
type racingBacking struct {
	pool      *bytepool.Pool
	meanwhile func()
}

func (r *racingBacking) Budget() *memyard.Budget { return r.pool.Budget() }
func (r *racingBacking) Free(b []byte)           { r.pool.Free(b) }

func (r *racingBacking) TryAlloc(n int) ([]byte, error) {
	r.meanwhile()
	r.meanwhile = func() {}
	return r.pool.TryAlloc(n)
}

func TestAChunkThatCannotBePaidForGoesBack(t *testing.T) {
	for kind, open := range backedOwners {
		t.Run(kind, func(t *testing.T) {
			own, lower := memyard.NewBudget(4*mib), spentPoolWithAHole(t)
			alloc := open(t, own, &racingBacking{lower, func() { mustReserve(t, own, 3*mib) }})
			fullCache(t, own)
			if _, err := alloc(2 * mib); !errors.Is(err, memyard.ErrOutOfMemory) || lower.Stats().Live != mib {
				t.Errorf("got %v, with %d bytes live in the Backing", err, lower.Stats().Live)
			}
		})
	}
}

// A slab that is larger than the request must not take the room that the free list needs.
func TestAPoolInDebtSettlesForASmallerSlab(t *testing.T) {
	serves := func(room int64, isCached bool) bool {
		budget := memyard.NewBudget(16 * mib)
		pool := newPool(t, bytepool.Options{Budget: budget, Backing: newHeap(t, malloc.Options{})})
		defer func() { _ = pool.Close() }()
		whole := pool.Alloc(4 * mib)
		for at := 0; at < mib/4; at += 128 {
			pool.FreePart(whole[at : at+64])
		}
		mustReserve(t, budget, budget.Limit()-budget.Used()-room)
		if isCached {
			newModel(t, budget, true).mustTake(t, room)
		}
		_, err := pool.TryAlloc(1000)
		return err == nil
	}
	for room := int64(32 << 10); room <= 512<<10; room += 32 << 10 {
		if free, cached := serves(room, false), serves(room, true); free != cached {
			t.Errorf("%d bytes of room: served if they are free: %v, if a cache has them: %v", room, free, cached)
		}
	}
}

func TestARequestThatTheBackingRefusesCrowdsOutNobody(t *testing.T) {
	for kind, open := range backedOwners {
		t.Run(kind, func(t *testing.T) {
			root := memyard.NewBudget(16 * mib)
			child := root.Child(8 * mib)
			mustReserve(t, root, 12*mib)
			lower := newPool(t, bytepool.Options{Budget: root})
			alloc := open(t, child, &racingBacking{lower, func() { mustReserve(t, child, 3*mib) }})
			if _, err := alloc(6 * mib); !errors.Is(err, memyard.ErrOutOfMemory) {
				t.Errorf("got %v", err)
			}
		})
	}
}
