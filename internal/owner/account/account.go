// Package account is how an allocator gets memory and answers for it: it keeps
// the budget charged, counts what is committed, and makes the allocator known
// to package registry.
package account

import (
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"weak"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/owner/budget"
	"github.com/memyard/memyard/internal/owner/registry"
	"github.com/memyard/memyard/internal/sys/invariant"
)

// A Source is where charged bytes come from.
type Source uint8

const (
	// Mapped is memory that the allocator committed through package vmem.
	Mapped Source = iota
	// GoHeap is memory that the collector takes back with the allocator.
	GoHeap
	// backed is memory from Options.Backing, which Alloc and Free charge.
	backed
	sourceCount
)

// A Sampler records an allocator's blocks, for the profile and the checking modes.
type Sampler interface {
	Attach(*registry.Owner)
	NoteChunk(b []byte) // records b if it is due for a sample
	Forget(addr uintptr, n int)
	Holdings() []registry.Holding
	Verify()
	Report(error)
	Close()
}

// Options describe the allocator, of type T, that opens an account.
type Options[T any] struct {
	Kind    string // such as "malloc.Heap"
	Name    string
	Budget  *memyard.Budget
	Backing memyard.Allocator // where Alloc gets memory; nil means mappings
	Sampler Sampler           // required; package sampler makes one

	// NoClose marks an allocator that owns nothing but its users' blocks, so
	// that dropping it is no mistake.
	NoClose bool

	// Stats is called from any goroutine. An allocator that belongs to one
	// goroutine leaves it nil, and is reported by what it has committed.
	Stats func(*T) memyard.Stats

	// Trim is called from any goroutine when a budget is spent or the OS
	// refuses; it is nil where that would be unsafe. The caller may be inside
	// Reserve or Alloc of this or another account, so Trim must use TryLock on
	// any lock that is ever held across those. It must call neither of them.
	Trim func(*T)

	// Finish hands the allocator its account, and makes it ready for Stats and Trim,
	// which may be called before Open returns. It must be set if either is.
	Finish func(*Account)
}

// An Account belongs to one allocator. Any goroutine may call it. The nil
// Account serves zero-value allocators: it accepts every charge and counts
// nothing.
type Account struct {
	owner   registry.Owner
	ledger  *budget.Node
	backing memyard.Allocator
	paid    *budget.Node // what backing charges by itself
	held    [sourceCount]atomic.Int64
	cleanup runtime.Cleanup
	sampler Sampler
	opened  *registry.Site // nil with NoClose

	// Reserved is for an allocator that maps address space by itself to count.
	Reserved atomic.Int64
}

// Open returns the account of holder, which it does not keep alive.
func Open[T any](holder *T, o Options[T]) *Account {
	a := &Account{ledger: (*budget.Node)(o.Budget), backing: o.Backing, sampler: o.Sampler}
	if !o.NoClose {
		a.opened = registry.Here()
	}
	a.paid = (*budget.Node)(BudgetOf(o.Backing))
	ref, stats, trim := weak.Make(holder), o.Stats, o.Trim
	a.owner = registry.Owner{
		Kind: o.Kind,
		Name: o.Name,
		Stats: func() registry.Stats {
			if h := ref.Value(); h != nil && stats != nil {
				return registry.Stats(stats(h))
			}
			n := a.Committed()
			return registry.Stats{Live: n, Committed: n, Reserved: max(n, a.Reserved.Load())}
		},
		Trim: func() {
			if h := ref.Value(); h != nil && trim != nil {
				trim(h)
			}
		},
		Holdings: a.sampler.Holdings,
		Verify:   a.sampler.Verify,
		Backed:   o.Backing != nil,
	}
	a.sampler.Attach(&a.owner)
	if stats != nil || trim != nil || o.Finish != nil {
		o.Finish(a)
	}
	registry.Register(&a.owner)
	if trim != nil {
		a.ledger.Join(&a.owner)
		a.paid.Join(&a.owner) // its idle chunks spend the Backing's budget too
	}
	a.cleanup = runtime.AddCleanup(holder, (*Account).abandon, a)
	return a
}

// BudgetOf returns the budget that an allocator says it charges, or nil.
func BudgetOf(a memyard.Allocator) *memyard.Budget {
	if b, ok := a.(interface{ Budget() *memyard.Budget }); ok {
		return b.Budget()
	}
	return nil
}

// Budget returns the budget that the account charges, or nil.
//
//go:norace
func (a *Account) Budget() *memyard.Budget {
	if a == nil {
		return nil
	}
	return (*memyard.Budget)(a.ledger)
}

// Sampler returns the allocator's records of single blocks.
//
//go:norace
func (a *Account) Sampler() Sampler { return a.sampler }

// Charge counts n more bytes as committed, unless the budget is spent. It calls
// no allocator, so it is safe under any lock.
//
//go:norace
func (a *Account) Charge(from Source, n int64) error {
	if a == nil {
		return nil
	}
	if err := a.ledger.Charge(n, a.paidFor(from)); err != nil {
		return err
	}
	a.count(from, n)
	return nil
}

// Reserve is Charge that tries Reclaim before it fails.
func (a *Account) Reserve(from Source, n int64) error {
	charge := func() error { return a.Charge(from, n) }
	return Retry(charge(), charge)
}

// Refund undoes Charge or Reserve.
//
//go:norace
func (a *Account) Refund(from Source, n int64) {
	if a != nil {
		a.count(from, -n)
		a.ledger.Refund(n, a.paidFor(from))
	}
}

//go:norace
func (a *Account) count(from Source, n int64) {
	invariant.NotNegative(a.held[from].Add(n), "the bytes of an account")
	if from == Mapped {
		registry.OffHeap.Add(n)
	}
}

//go:norace
func (a *Account) paidFor(from Source) *budget.Node {
	if from == backed {
		return a.paid
	}
	return nil
}

// Committed returns the bytes charged from every source.
func (a *Account) Committed() int64 {
	if a == nil {
		return 0
	}
	return a.held[Mapped].Load() + a.held[GoHeap].Load() + a.held[backed].Load()
}

// Reclaim has allocators give up idle memory after err, a spent budget or an OS
// refusal, and reports whether a second attempt could succeed.
func Reclaim(err error) bool { return budget.Reclaim(err) }

// Retry answers err, the failure of attempt, with Reclaim and another attempt, for
// each budget that is spent in turn.
func Retry(err error, attempt func() error) error { return budget.Retry(err, attempt) }

// Close refunds whatever is still charged. The allocator gives its memory back
// first, and holds no lock that its Stats takes. Close may be repeated.
func (a *Account) Close() {
	if a == nil {
		return
	}
	a.cleanup.Stop()
	a.sampler.Close()
	for from := range sourceCount {
		a.refundAll(from)
	}
	a.leaveBudgets()
	registry.Unregister(&a.owner, a.owner.Stats())
}

// abandon runs when the holder was collected without Close. Its Go memory went
// with it. The rest stays charged, since slices of it may still be in use, and
// stays in sight of the observers.
func (a *Account) abandon() {
	a.refundAll(GoHeap)
	a.leaveBudgets()
	if a.Committed() == 0 && a.Reserved.Load() == 0 && len(a.sampler.Holdings()) == 0 {
		registry.Unregister(&a.owner, registry.Stats{})
		return
	}
	if a.opened == nil {
		return
	}
	a.sampler.Report(fmt.Errorf("%w: %s was dropped without Close while it held memory (%d bytes committed); it was made at\n%s",
		memyard.ErrLeak, a.owner.Label(), a.Committed(), strings.TrimSuffix(a.opened.String(), "\n")))
}

func (a *Account) refundAll(from Source) {
	n := a.held[from].Swap(0)
	a.ledger.Refund(n, a.paidFor(from))
	if from == Mapped {
		registry.OffHeap.Add(-n)
	}
}

func (a *Account) leaveBudgets() {
	a.ledger.Leave(&a.owner)
	a.paid.Leave(&a.owner)
}
