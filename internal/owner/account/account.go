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
	// Mapped is memory that the owner committed through package vmem.
	Mapped Source = iota
	// GoHeap is memory that the collector takes back with the owner.
	GoHeap
	// backed is memory from Options.Backing, which Alloc and Free charge.
	backed
	sourceCount
)

// A Sampler records an owner's blocks, for the profile and the checking modes.
type Sampler interface {
	Attach(*registry.Owner)
	NoteChunk(b []byte) // records b if it is due for a sample
	Forget(addr uintptr, n int)
	Holdings() []registry.Holding
	Verify()
	Report(error)
	Close()
}

// Options describe the owner, of type T, that opens an account.
type Options[T any] struct {
	Kind    string // such as "malloc.Heap"
	Name    string
	Budget  *memyard.Budget
	Backing memyard.Allocator // where Alloc gets memory; nil means mappings
	Sampler Sampler           // required; package sampler makes one

	// NoClose marks an owner that holds nothing but its users' blocks, so
	// that dropping it is no mistake.
	NoClose bool

	// Collected marks an owner whose charge ends when the collector frees its memory: it
	// calls Close from a cleanup, which may follow a finalizer. A spent budget then forces
	// up to one round of collections for each such account. What it holds is never a leak.
	Collected bool

	// Stats is called from any goroutine. An owner that belongs to one
	// goroutine leaves it nil, and is reported by what it has committed.
	Stats func(*T) memyard.Stats

	// The hooks from here to Evict take memory back when a budget is spent or the OS
	// refuses. The package doc has the rules that they all follow.

	// Trim gives up idle memory. It is nil where only one goroutine may do that. It
	// must not call xunsafe.Quiesce: what needs that belongs in Flush.
	Trim func(*T)

	// NotesIdle promises a call of [Account.NoteIdle] whenever Trim or Flush gains
	// something to free. Without it, every refusal calls Trim.
	NotesIdle bool

	// Idle returns an upper bound on what Trim and Flush could free now, in constant
	// time. Nil stands for all that is committed, so that even a hopeless request trims.
	Idle func(*T) int64

	// Flush is called if trimming everybody was not enough. It takes the owner's
	// processor caches out of use, and returns nil if there were none. The budget then
	// calls xunsafe.Quiesce once for all owners, then finish, which empties the caches,
	// and then Trim again. No lock may be held between Flush and finish.
	Flush func(*T) (finish func())

	// Evict makes the owner a cache, all of whose memory but GoHeap can be taken for
	// others. It drops entries until it has refunded n bytes, and returns how many it
	// did refund. busy means that it stopped short at a lock, and is worth asking again.
	// It is never called for the owner's own requests.
	Evict func(holder *T, n int64) (freed int64, busy bool)

	// Abandoned is called if the holder was collected without Close, to free and refund
	// what no user can still be using. It must not refer to the holder.
	Abandoned func(*Account)

	// Finish hands the owner its account, and makes it ready for Stats and the hooks,
	// which may be called before Open returns. It must be set if any of them is.
	Finish func(*Account)
}

// An Account belongs to one owner. Any goroutine may call it. The nil
// Account serves zero-value owners: it accepts every charge and counts
// nothing.
type Account struct {
	owner     registry.Owner
	member    budget.Member
	backing   memyard.Allocator
	paid      *budget.Node // what backing charges by itself
	held      [sourceCount]atomic.Int64
	cleanup   runtime.Cleanup
	sampler   Sampler
	opened    *registry.Site // nil with NoClose
	abandoned func(*Account)

	// Reserved is the address space that the owner has mapped by itself. The owner
	// keeps it up to date.
	Reserved atomic.Int64
}

// Open returns the account of holder, the object whose collection means that the owner
// was dropped. The account does not keep it alive.
func Open[T any](holder *T, o Options[T]) *Account {
	a := &Account{backing: behindProxy(o.Backing), sampler: o.Sampler, abandoned: o.Abandoned}
	registry.NoteUse()
	a.member.Init((*budget.Node)(o.Budget))
	if o.Collected {
		a.member.MarkCollected()
	}
	if !o.NoClose {
		a.opened = registry.Here()
	}
	a.paid = (*budget.Node)(BudgetOf(o.Backing))
	ref, stats := weak.Make(holder), o.Stats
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
		Holdings:    a.sampler.Holdings,
		Verify:      a.sampler.Verify,
		IsCollected: o.Collected,
	}
	a.sampler.Attach(&a.owner)
	givesBack := o.Trim != nil || o.Evict != nil
	if stats != nil || givesBack || o.Finish != nil {
		o.Finish(a)
	}
	if givesBack {
		a.member.Join(o.hooks(a, ref), a.paid)
	}
	registry.Register(&a.owner)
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
	return (*memyard.Budget)(a.member.Node())
}

// LowestLimit returns the most that the account could ever charge.
//
//go:norace
func (a *Account) LowestLimit() int64 { return a.member.Node().LowestLimit() }

// Room returns how much more the account could charge now, with no memory taken back.
//
//go:norace
func (a *Account) Room() int64 { return a.member.Node().Room() }

// Sampler returns the owner's records of single blocks.
//
//go:norace
func (a *Account) Sampler() Sampler { return a.sampler }

// Charge counts n more bytes as committed, unless the budget is spent. It calls
// no other owner, so it is safe under any lock.
//
//go:norace
func (a *Account) Charge(from Source, n int64) error {
	if a == nil {
		return nil
	}
	registry.NoteUse()
	if err := a.member.Charge(n, a.paidFor(from)); err != nil {
		return err
	}
	a.count(from, n)
	return nil
}

// Reserve is Charge that takes memory back, as [Retry] does, before it fails.
func (a *Account) Reserve(from Source, n int64) error {
	charge := func() error { return a.Charge(from, n) }
	return Retry(charge(), OneCharge, charge)
}

// Refund undoes Charge or Reserve.
//
//go:norace
func (a *Account) Refund(from Source, n int64) {
	if a != nil {
		a.count(from, -n)
		a.member.Refund(n, a.paidFor(from))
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

// Close refunds whatever is still charged. The owner gives its memory back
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
	a.member.Leave()
	registry.Unregister(&a.owner, a.owner.Stats())
}

// abandon runs when the holder was collected without Close. Its Go memory went
// with it. The rest stays charged, since slices of it may still be in use, and the
// owner stays registered so that profiles and metrics show that memory.
func (a *Account) abandon() {
	if a.abandoned != nil {
		a.abandoned(a)
	}
	a.refundAll(GoHeap)
	a.member.Leave() // only now, so that requests wait for a cache that is being freed
	if a.Committed() == 0 && a.Reserved.Load() == 0 && len(a.sampler.Holdings()) == 0 {
		registry.Unregister(&a.owner, registry.Stats{})
		return
	}
	if a.opened == nil {
		return
	}
	leak := fmt.Errorf("%w: %s was dropped without Close while it held %s; it was made at\n%s",
		memyard.ErrLeak, a.owner.Label(), a.describeHeld(), strings.TrimSuffix(a.opened.String(), "\n"))
	registry.FromCleanup(func() { a.sampler.Report(leak) })
}

func (a *Account) describeHeld() string {
	switch {
	case a.Committed() > 0:
		return fmt.Sprintf("memory (%d bytes committed)", a.Committed())
	case len(a.sampler.Holdings()) > 0:
		return "blocks that were never freed"
	}
	return fmt.Sprintf("%d bytes of address space, none of it in use", a.Reserved.Load())
}

func (a *Account) refundAll(from Source) {
	n := a.held[from].Swap(0)
	a.member.Refund(n, a.paidFor(from))
	if from == Mapped {
		registry.OffHeap.Add(-n)
	}
}
