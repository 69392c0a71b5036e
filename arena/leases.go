package arena

import (
	"runtime"
	"slices"
	"sync/atomic"
	"weak"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/invariant"
)

// leases are all the arenas of one pool. They are apart from the Pool so that
// nothing here, and so no cleanup, keeps an idle arena alive.
type leases struct {
	account   *account.Account
	backing   memyard.Allocator
	closed    atomic.Bool
	abandoned atomic.Uint64
	idleBound atomic.Int64 // the sum of that of each lease

	mu          invariant.Mutex[invariant.ArenaRecords] // never held while calling a supply, which may call trim
	open        []*lease
	mayBeIdle   map[*lease]struct{} // those that were put back since the last trim
	created     uint64
	retiredGets uint64
}

// add returns the lease of a new arena, which is already lent.
func (ls *leases) add(a *Arena, from *account.Supply) *lease {
	l := &lease{arena: weak.Make(a), supply: from, list: ls}
	l.state.Store(oneLoan | uint64(lent))

	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.closed.Load() {
		panic(addName(account.ErrUsedAfterClose))
	}
	l.index, ls.open = len(ls.open), append(ls.open, l)
	ls.created++
	if settings := sampler.Of(ls.account).Settings(); settings.TracksAll() {
		l.history = &loanHistory{id: uintptr(ls.created), once: settings.ChecksAll()}
	}
	runtime.AddCleanup(a, (*lease).collected, l)
	return l
}

func newLeases(o Options) *leases {
	ls := &leases{backing: o.Backing}
	finish := func(a *account.Account) { ls.account = a }
	openAccount(ls, finish, "arena.Pool", o, (*leases).trim, func(ls *leases) int64 { return ls.idleBound.Load() })
	return ls
}

func (ls *leases) remove(l *lease) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	last := len(ls.open) - 1
	invariant.Check(ls.open[l.index] == l, "a lease knows its place in its pool")
	ls.open[l.index], ls.open[last].index = ls.open[last], l.index
	ls.open[last], l.index = nil, -1
	ls.open = ls.open[:last]
	delete(ls.mayBeIdle, l)
	ls.lowerIdleBound(l.idleBound.Swap(0))
	ls.retiredGets += l.state.Load() / oneLoan
	ls.closeAccountIfDone()
}

func (ls *leases) closeAccountIfDone() {
	if ls.closed.Load() && len(ls.open) == 0 {
		ls.account.Close()
	}
}

// noteIdle puts l, which was just put back, in the way of the next trim.
func (ls *leases) noteIdle(l *lease) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if l.index < 0 {
		return // it has been retired meanwhile
	}
	if ls.mayBeIdle == nil {
		ls.mayBeIdle = map[*lease]struct{}{}
	}
	ls.mayBeIdle[l] = struct{}{}
	bound := l.supply.Held() + 1
	ls.idleBound.Add(bound) // first, so that the sum is never too low
	ls.lowerIdleBound(l.idleBound.Swap(bound))
	ls.account.NoteIdle()
}

func (ls *leases) lowerIdleBound(by int64) {
	invariant.NotNegative(ls.idleBound.Add(-by), "the idle bytes of a pool")
}

// trim retires the idle arenas. It clears a lease's bound before it looks at the phase,
// and Put sets the phase before it looks at the bound. So an arena that is put back
// meanwhile is either retired now or noted for the next trim.
func (ls *leases) trim() {
	ls.mu.Lock()
	candidates := ls.mayBeIdle
	ls.mayBeIdle = nil
	ls.mu.Unlock()
	for l := range candidates {
		bound := l.idleBound.Swap(0)
		l.retireIfIdle()
		ls.lowerIdleBound(bound)
	}
}

func (ls *leases) close() {
	sampler.Of(ls.account).Close() // which reports the arenas that are still lent
	ls.mu.Lock()
	ls.closed.Store(true)
	ls.closeAccountIfDone()
	open := slices.Clone(ls.open)
	ls.mu.Unlock()
	for _, l := range open {
		if l.arena.Value() == nil {
			l.collected() // its cleanup may not have run yet
		}
		l.retireIfIdle()
		if l.move(abandoned, retired) {
			l.release()
		}
	}
}

func (ls *leases) stats() PoolStats {
	ls.mu.Lock()
	stats := PoolStats{Gets: ls.retiredGets, Created: ls.created, Abandoned: ls.abandoned.Load()}
	open := slices.Clone(ls.open)
	ls.mu.Unlock()
	for _, l := range open {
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
