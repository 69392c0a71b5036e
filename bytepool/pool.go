package bytepool

import (
	"fmt"
	"runtime"
	"sync/atomic"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Options configure a [Pool]. Zero fields mean the defaults.
type Options struct {
	// Name tells the pool apart in diagnostics.
	Name string

	// Budget is charged for the slabs, and for the records of free ranges as
	// they stand whenever a slab is added. A free never fails for want of budget.
	Budget *memyard.Budget

	// Backing supplies the slabs, which are otherwise mapped from the OS. It must
	// be safe for concurrent use unless SingleGoroutine is set. A spent budget
	// may have the spare slab freed to it, so it must not hold a lock that its Free
	// needs while it calls [memyard.Budget.TryReserve].
	Backing memyard.Allocator

	// SingleGoroutine drops the lock. Only one goroutine may then call the pool
	// at a time, and a spent budget cannot make it give up its spare slab for
	// another allocator.
	SingleGoroutine bool

	// Debug turns on leak tracking and guard pages for this pool.
	Debug memyard.Debug
}

// A Pool hands out bytes, any part of which can be freed. It is a
// [memyard.Allocator] whose blocks are not aligned. Make one with [New].
//
// The caller owns each byte until it frees that byte or closes the pool. A slice
// does not keep the pool alive, and a pool that is dropped without Close leaks
// its slabs. Any goroutine may call, unless [Options.SingleGoroutine] is set.
// A copy panics at its first call.
type Pool struct {
	// mu guards the fields up to account. It is hidden from the race detector, so
	// whatever touches them is go:norace. It is never held while a slab is
	// fetched or given back, since that can lead into any allocator's Trim.
	mu     invariant.Mutex[invariant.BytePool]
	shared bool // whether mu is used; constant
	closed bool
	used   bool // written only so that the race detector sees each call

	live          int64
	allocs, frees uint64
	watching
	slabSet

	account *account.Account
	self    *Pool // tells a copy from the original
	mapped  bool  // whether slabs come from the OS

	growing invariant.Mutex[invariant.PoolGrowth] // held while a slab is fetched; taken before mu
	leaving atomic.Int32                          // calls that are giving memory back, which Close waits for
}

// New returns an empty pool, which holds no slab until it is first used.
func New(o Options) *Pool {
	p := &Pool{shared: !o.SingleGoroutine, mapped: o.Backing == nil}
	p.self = p
	options := account.Options[Pool]{Kind: "bytepool.Pool", Name: o.Name, Budget: o.Budget, Backing: o.Backing, Sampler: sampler.New(o.Debug)}
	if p.shared {
		options.Stats, options.Trim = (*Pool).Stats, (*Pool).trimUnderPressure
		options.NotesIdle, options.Idle = true, (*Pool).idleBytes
	}
	options.Finish = func(a *account.Account) { p.account = a }
	account.Open(p, options)
	return p
}

// Budget returns the budget that the pool charges, or nil.
func (p *Pool) Budget() *memyard.Budget { return p.made().account.Budget() }

// Stats returns the pool's figures. Frees counts every part that was freed, so
// it may exceed Allocs.
//
//go:norace
func (p *Pool) Stats() memyard.Stats {
	p.made()
	xunsafe.HideSync()
	defer xunsafe.ShowSync()
	p.lock()
	defer p.unlock()
	committed := p.account.Committed()
	stats := memyard.Stats{Live: p.live, Committed: committed, Reserved: committed, Allocs: p.allocs, Frees: p.frees}
	sampler.Of(p.account).Adjust(&stats)
	return stats
}

// Trim gives back the spare slab. A pool with no live bytes then holds nothing.
//
//go:norace
func (p *Pool) Trim() {
	p.made()
	if invariant.Enabled {
		p.lock()
		p.checkStructure()
		p.unlock()
	}
	p.releaseSpare()
}

// releaseSpare gives back the spare slab and resets peak.
//
//go:norace
func (p *Pool) releaseSpare() {
	p.lock()
	p.peak = 0
	var s surplus
	if p.hasSpare() {
		s = p.detach(p.spare)
	}
	p.unlock()
	p.giveBack(s)
}

// Close gives back every slab, live bytes included. It may be repeated, and
// always returns nil. Later allocations and frees fail with [memyard.ErrClosed].
//
//go:norace
func (p *Pool) Close() error {
	sampler.Of(p.made().account).Close()
	p.growing.Lock()
	defer p.growing.Unlock()
	p.lock()
	p.checkStructure()
	slabs := p.slabs
	p.closed, p.live, p.slabSet = true, 0, slabSet{}
	p.unlock()

	for _, memory := range slabs {
		p.releaseSlab(memory)
	}
	for p.leaving.Load() > 0 {
		runtime.Gosched()
	}
	p.account.Close()
	return nil
}

//go:norace
func (p *Pool) lock() {
	if p.shared {
		xunsafe.HideSync()
		p.mu.Lock()
	} else if xunsafe.RaceEnabled {
		p.showUse()
	}
}

// showUse lets the race detector report goroutines that share a pool with no lock.
//
//go:noinline
func (p *Pool) showUse() { p.used = true }

//go:norace
func (p *Pool) unlock() {
	if p.shared {
		p.mu.Unlock()
		if xunsafe.RaceEnabled { // keeps unlock within the inliner's budget
			xunsafe.ShowSync()
		}
	}
}

// made returns p, and panics if it is nil, the zero value or a copy.
//
//go:norace
func (p *Pool) made() *Pool {
	if p == nil || p.self != p {
		panic(errNotMade)
	}
	return p
}

var (
	errClosed  = fmt.Errorf("bytepool: %w; close the pool only after its last use", memyard.ErrClosed)
	errNotMade = fmt.Errorf("bytepool: %w: the Pool is nil or the zero value, or was copied by value; make one with New, and keep that pointer", memyard.ErrInvalidArgument)
)

// A mode says which form of a call this is. With it, each exported form is one call
// and is inlined.
type mode uint8

const (
	zeroed  mode = 1 << iota // clear the bytes
	panics                   // panic in place of returning an error
	watched                  // the sampler has yet to see this call
)

func (m mode) fail(err error) error {
	if m&panics != 0 {
		panic(err)
	}
	return err
}

// checkStructure checks, under the invariants tag, that the free list, the directory and
// the counters agree. The caller holds the lock.
//
//go:norace
func (p *Pool) checkStructure() {
	if !invariant.Enabled {
		return
	}
	var capacity int64
	for id, slab := range p.slabs {
		if slab != nil {
			found, _, ok := p.directory.Find(slab)
			invariant.Check(ok && found == id, "the directory of a byte pool knows each slab")
			capacity += int64(len(slab))
		}
	}
	invariant.Check(capacity == p.directory.Size(), "the directory of a byte pool has no other slab")
	invariant.Check(p.live+p.freeList.Verify(invariant.Check) == capacity, "each byte of a pool is live or free")
}
