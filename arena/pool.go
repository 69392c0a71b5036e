package arena

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/invariant"
)

// A Pool lends out arenas and keeps them, chunks and all, between uses. An arena
// belongs to its borrower from Get until Put or Abandon. Any goroutine may call a
// Pool. The zero value is ready. A copy of one that has lent an arena panics at Get.
//
// Each idle arena holds at most [Options.MaxRetained] bytes. Without a Backing,
// the collector takes arenas that stay idle, and Close is optional. With one, the
// pool keeps them until Trim, Close or a spent Budget.
type Pool struct {
	options Options
	leases  atomic.Pointer[leases]
	self    atomic.Pointer[Pool] // set with the first arena; a copy would not share the idle ones safely

	// Idle arenas wait in cache, or in backed if there is a Backing, since a
	// sync.Pool drops entries. Either may also hold arenas that Trim has retired.
	cache  sync.Pool
	mu     invariant.Mutex[invariant.Leaf]
	backed []*Arena
}

// NewPool returns a pool of arenas with the given options. They share the Budget;
// every size is for one arena.
//
// A Backing must be safe for concurrent use and outlive the pool. Its Free, and its
// Trim if it has one, may be called from inside any allocation that runs out of
// memory, its own included. So it must hold no lock that they need while it
// charges a Budget or calls another of this module's allocators.
func NewPool(o Options) *Pool {
	p := &Pool{options: o}
	p.leases.Store(newLeases(o))
	return p
}

func (p *Pool) allLeases() *leases {
	if p == nil {
		panic(errNil)
	}
	if p.leases.Load() == nil {
		p.leases.CompareAndSwap(nil, newLeases(Options{}))
	}
	return p.leases.Load()
}

// Get returns an empty arena. It panics with [memyard.ErrClosed] after Close.
func (p *Pool) Get() *Arena {
	if p == nil {
		panic(errNil)
	}
	if self := p.self.Load(); self != p && self != nil {
		panic(account.Copied("arena.Pool"))
	}
	for {
		var a *Arena
		if p.options.Backing == nil {
			a, _ = p.cache.Get().(*Arena)
		} else {
			a = p.popBacked()
		}
		if a == nil {
			return p.newArena()
		}
		if a.lease.move(idle, lent) {
			a.fast().Resume()
			if a.lease.history != nil {
				a.lease.noteGet()
			}
			return a
		}
	}
}

func (p *Pool) newArena() *Arena {
	p.self.CompareAndSwap(nil, p)
	a, all := &Arena{pool: p}, p.allLeases()
	from := p.options.supply(all.account)
	a.fast().Init(p.options.policy(), from)
	a.lease = all.add(a, from)
	if a.lease.history != nil {
		a.lease.noteGet()
	}
	return a
}

// Put resets a and takes it back. Allocating from it then panics, until it is
// lent again. Put panics with [memyard.ErrDoubleFree] if a is already back, and
// with [memyard.ErrInvalidFree] if it is not from this pool.
//
// A Strict pool lends each arena once: Put leaves it untouched to the collector.
func (p *Pool) Put(a *Arena) {
	l := p.leaseOf(a)
	if l.phase() != lent || l.history != nil {
		l.checkEnd()
	}
	if p.options.Strict {
		a.endLoan(retired)
		l.release()
		return
	}
	a.fast().Reset()
	a.fast().Suspend()
	a.endLoan(idle)
	if l.supply.Held() >= l.idleBound.Load() {
		l.list.noteIdle(l)
	}
	switch {
	case l.list.closed.Load() || l.history != nil && l.history.once:
		l.retireIfIdle()
	case p.options.Backing == nil:
		p.cache.Put(a)
	default:
		p.pushBacked(a)
	}
}

// Abandon is Put for an arena that another goroutine may still be using. The arena
// is not touched and is never lent again. Its Go memory is left to the collector
// and no longer counts against the Budget. Its chunks from a Backing stay valid,
// and charged, until Close.
func (p *Pool) Abandon(a *Arena) {
	l := p.leaseOf(a)
	l.checkEnd()
	a.endLoan(abandoned)
	l.stopCharging()
}

// Do calls f with an arena from the pool, which it puts back when f returns. If f
// panics or ends its goroutine, the arena is abandoned.
func (p *Pool) Do(f func(*Arena)) {
	a, returned := p.Get(), false
	defer func() {
		if returned {
			p.Put(a)
		} else {
			p.Abandon(a)
		}
	}()
	f(a)
	returned = true
}

// leaseOf panics unless a is from p.
func (p *Pool) leaseOf(a *Arena) *lease {
	if a == nil || a.pool != p || a.lease == nil {
		panic(errNotFromPool)
	}
	a.fast().RefuseCopy()
	return a.lease
}

var (
	errNotFromPool = fmt.Errorf("arena: %w: the arena is not from this pool; give it back to the pool whose Get returned it", memyard.ErrInvalidFree)
	errAlreadyBack = fmt.Errorf("arena: %w: the arena has already been put back or abandoned; give it back once, and run with MEMYARD=guard=1 to see both places", memyard.ErrDoubleFree)
)

func (p *Pool) pushBacked(a *Arena) {
	p.mu.Lock()
	p.backed = append(p.backed, a)
	p.mu.Unlock()
}

func (p *Pool) popBacked() (a *Arena) {
	p.mu.Lock()
	if last := len(p.backed) - 1; last >= 0 {
		a, p.backed[last] = p.backed[last], nil
		p.backed = p.backed[:last]
	}
	p.mu.Unlock()
	return a
}

// Trim gives back the memory of every idle arena. Its time depends on the arenas
// that were put back since the last Trim, not on those that are lent.
func (p *Pool) Trim() { p.allLeases().trim() }

// Close gives back the memory of every arena that is idle, abandoned, or was
// collected without being put back. An arena that is still lent stays usable, and
// its memory is given back by Put; if it is abandoned instead, its chunks from a
// Backing wait for another Close. Close may be repeated.
func (p *Pool) Close() error {
	p.allLeases().close()
	return nil
}

// PoolStats are the figures of a [Pool]. They are exact once callers are quiet.
type PoolStats struct {
	InUse, Idle int   // arenas
	Committed   int64 // total size of the chunks that the pool answers for

	Gets      uint64
	Created   uint64 // gets that found no idle arena
	Abandoned uint64 // arenas given to Abandon, or collected without being put back
}

// Stats returns the pool's figures, in time proportional to the number of arenas.
func (p *Pool) Stats() PoolStats { return p.allLeases().stats() }
