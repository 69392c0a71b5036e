package arena

import (
	"maps"
	"runtime"
	"slices"
	"sync/atomic"
	"weak"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/invariant"
)

// A lease is a pool's record of one arena. It holds the arena weakly and its
// chunks' supply strongly, so the pool can settle for an arena that is gone.
type lease struct {
	state   atomic.Uint64 // the phase, and above it the number of times lent
	arena   weak.Pointer[Arena]
	supply  *account.Supply
	among   *leases
	history *loanHistory // nil unless leaks are tracked
	_       [24]byte     // a cache line to itself
}

// Whoever moves a lease out of a phase is the only one to act on that move.
type phase uint64

const (
	lent phase = iota
	idle
	abandoned // its chunks from a Backing wait for Close
	retired

	phaseMask = 3
	oneLoan   = phaseMask + 1
)

func (l *lease) phase() phase { return phase(l.state.Load() & phaseMask) }

func (l *lease) move(from, to phase) bool {
	old := l.state.Load()
	next := old&^phaseMask | uint64(to)
	if to == lent {
		next += oneLoan
	}
	return phase(old&phaseMask) == from && l.state.CompareAndSwap(old, next)
}

// endLoan panics if a racing call has ended it.
func (a *Arena) endLoan(to phase) {
	if !a.lease.move(lent, to) {
		panic(errAlreadyBack)
	}
	runtime.KeepAlive(a) // or its cleanup could be that call
}

func (l *lease) retireIfIdle() {
	if !l.move(idle, retired) {
		return
	}
	if a := l.arena.Value(); a != nil {
		a.engine().Close()
	}
	l.settle()
}

// writeOff follows the move to abandoned.
func (l *lease) writeOff() {
	l.among.abandoned.Add(1)
	l.supply.Disown()
	if l.among.backing == nil && l.move(abandoned, retired) {
		l.settle()
	}
}

// collected runs when the arena is unreachable. It frees nothing off-heap, since
// slices of that memory do not keep the arena alive.
func (l *lease) collected() {
	if l.move(lent, abandoned) {
		l.writeOff()
	} else if l.among.backing == nil {
		l.retireIfIdle()
	}
}

// settle follows the move to retired.
func (l *lease) settle() {
	l.supply.Close()
	l.among.remove(l)
}

// leases are all the arenas of one pool. They are apart from the Pool so that
// nothing here, and so no cleanup, keeps an idle arena alive.
type leases struct {
	account   *account.Account
	backing   memyard.Allocator
	closed    atomic.Bool
	abandoned atomic.Uint64

	mu          invariant.Mutex[invariant.ArenaLeases] // never held while calling a supply, which may call trim
	open        map[*lease]struct{}
	created     uint64
	retiredGets uint64
}

// add returns the lease of a new arena, which is already lent.
func (ls *leases) add(a *Arena, from *account.Supply) *lease {
	l := &lease{arena: weak.Make(a), supply: from, among: ls}
	l.state.Store(oneLoan | uint64(lent))

	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.closed.Load() {
		panic(addName(memyard.ErrClosed))
	}
	if ls.open == nil {
		ls.open = make(map[*lease]struct{})
	}
	ls.open[l] = struct{}{}
	ls.created++
	if settings := sampler.Of(ls.account).Settings(); settings.TracksAll() {
		l.history = &loanHistory{id: uintptr(ls.created), once: settings.ChecksAll()}
	}
	runtime.AddCleanup(a, (*lease).collected, l)
	return l
}

func newLeases(o Options) *leases {
	ls := &leases{backing: o.Backing}
	openAccount(ls, &ls.account, "arena.Pool", o, (*leases).trim)
	return ls
}

func (ls *leases) remove(l *lease) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	delete(ls.open, l)
	ls.retiredGets += l.state.Load() / oneLoan
	ls.closeAccountIfDone()
}

func (ls *leases) closeAccountIfDone() {
	if ls.closed.Load() && len(ls.open) == 0 {
		ls.account.Close()
	}
}

func (ls *leases) list() []*lease {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	return slices.Collect(maps.Keys(ls.open))
}

func (ls *leases) trim() {
	for _, l := range ls.list() {
		l.retireIfIdle()
	}
}

func (ls *leases) close() {
	sampler.Of(ls.account).Close() // which reports the arenas that are still lent
	ls.mu.Lock()
	ls.closed.Store(true)
	ls.closeAccountIfDone()
	ls.mu.Unlock()
	for _, l := range ls.list() {
		if l.arena.Value() == nil {
			l.collected() // its cleanup may not have run yet
		}
		l.retireIfIdle()
		if l.move(abandoned, retired) {
			l.settle()
		}
	}
}

func (ls *leases) stats() PoolStats {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	stats := PoolStats{Gets: ls.retiredGets, Created: ls.created, Abandoned: ls.abandoned.Load()}
	for l := range ls.open {
		stats.Gets += l.state.Load() / oneLoan
		switch l.phase() {
		case lent:
			stats.InUse++
			stats.Committed += l.supply.Held()
		case idle:
			stats.Idle++
			stats.Committed += l.supply.Held()
		case abandoned, retired:
			stats.Committed += l.supply.HeldFromBacking()
		}
	}
	return stats
}
