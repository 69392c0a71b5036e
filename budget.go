package memyard

import (
	"fmt"

	"github.com/memyard/memyard/internal/owner/budget"
)

// A Budget caps [Stats.Committed], summed over the allocators that share it.
// A program may reserve from it too, for memory that it holds in other ways.
// Any goroutine may call it.
type Budget budget.Node

// NewBudget returns a budget of limit bytes. It panics if limit is negative.
func NewBudget(limit int64) *Budget {
	return (*Budget)(nil).Child(limit)
}

// Child returns a budget of limit bytes whose every charge also counts against
// b. It panics if limit is negative.
func (b *Budget) Child(limit int64) *Budget {
	if limit < 0 {
		panic(fmt.Errorf("memyard: %w: budget limit %d is negative", ErrInvalidArgument, limit))
	}
	return (*Budget)(budget.New(b.ledger(), limit))
}

// TryReserve takes n bytes from b and its ancestors, or from none of them.
// Before it fails with [ErrOutOfMemory], it has the allocators under the spent
// budget give up their idle memory.
func (b *Budget) TryReserve(n int64) error {
	if n < 0 {
		return fmt.Errorf("memyard: %w: cannot reserve %d bytes", ErrInvalidArgument, n)
	}
	charge := func() error { return b.ledger().Charge(n, nil) }
	return budget.Retry(charge(), charge)
}

// Release gives back n bytes that TryReserve took. It panics, changing nothing,
// if n is negative or more than is in use.
func (b *Budget) Release(n int64) {
	if used := b.Used(); n < 0 || n > used {
		panic(fmt.Errorf("memyard: %w: cannot release %d bytes of a budget with %d in use", ErrInvalidArgument, n, used))
	}
	b.ledger().Refund(n, nil)
}

// Used returns the bytes charged to b, its children included.
func (b *Budget) Used() int64 { return b.ledger().Used() }

// Limit returns the limit that b was made with.
func (b *Budget) Limit() int64 { return b.ledger().Limit() }

func (b *Budget) ledger() *budget.Node { return (*budget.Node)(b) }
