package memyard

import (
	"fmt"
	"math"

	"github.com/memyard/memyard/internal/owner/budget"
)

// A Budget caps [Stats.Committed], summed over the allocators that share it.
// A program may reserve from it too, for memory that it holds in other ways.
// Any goroutine may call it. The nil Budget has no limit and counts nothing.
//
// A budget refuses only what cannot fit. Before it does, the allocators under it
// give up their idle memory and its caches evict, whoever asked, and what they free
// goes to that request. A request that could not fit even then is refused at once.
type Budget budget.Node

// NewBudget returns a budget of limit bytes. It panics if limit is negative.
func NewBudget(limit int64) *Budget {
	return (*Budget)(nil).Child(limit)
}

// Child returns a budget of limit bytes whose every charge also counts against
// b. It panics if limit is negative.
func (b *Budget) Child(limit int64) *Budget {
	if limit < 0 {
		panic(fmt.Errorf("memyard: %w: budget limit %d is negative; pass 0 or more", ErrInvalidArgument, limit))
	}
	return (*Budget)(budget.New(b.node(), limit))
}

// TryReserve takes n bytes from b and its ancestors, or from none of them.
// It fails with [ErrOutOfMemory] if they do not fit once idle memory is given up
// and caches have evicted.
func (b *Budget) TryReserve(n int64) error {
	if n < 0 {
		return fmt.Errorf("memyard: %w: cannot reserve %d bytes", ErrInvalidArgument, n)
	}
	return b.node().Reserve(n)
}

// Release gives back n bytes that TryReserve took. It panics, changing nothing,
// if n is negative or more than is still reserved from b and its children.
func (b *Budget) Release(n int64) {
	if n < 0 {
		panic(fmt.Errorf("memyard: %w: cannot release %d bytes; release only what was reserved", ErrInvalidArgument, n))
	}
	if reserved, ok := b.node().Release(n); !ok {
		panic(fmt.Errorf("memyard: %w: cannot release %d bytes of a budget with %d reserved; release each TryReserve once",
			ErrInvalidArgument, n, reserved))
	}
}

// Used returns the bytes charged to b, its children included.
func (b *Budget) Used() int64 {
	if b == nil {
		return 0
	}
	return b.node().Used()
}

// Limit returns the limit that b was made with.
func (b *Budget) Limit() int64 {
	if b == nil {
		return math.MaxInt64
	}
	return b.node().Limit()
}

func (b *Budget) node() *budget.Node { return (*budget.Node)(b) }
