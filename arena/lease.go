package arena

import (
	"runtime"
	"sync/atomic"
	"weak"

	"github.com/memyard/memyard/internal/owner/account"
)

// A lease is a pool's record of one arena. It holds the arena weakly and its
// chunks' supply strongly, so the pool can refund and free the chunks of an arena that
// has been collected.
type lease struct {
	state   atomic.Uint64 // the phase, and above it the number of times lent
	arena   weak.Pointer[Arena]
	supply  *account.Supply
	list    *leases
	history *loanHistory // nil unless leaks are tracked
	index   int          // in list.open, or -1; guarded by list.mu

	// idleBound is above the bytes that the arena held when it was last put back, or
	// is 0 if a trim has looked at it since. Put tells the pool only when it must rise.
	idleBound atomic.Int64

	_ [8]byte // a cache line to itself
}

// A phase is where an arena is in its life. Phases change by compare-and-swap, and
// only the goroutine that wins does the work that follows.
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

// endLoan panics if a racing call has ended the loan already.
func (a *Arena) endLoan(to phase) {
	if !a.lease.move(lent, to) {
		panic(errAlreadyBack)
	}
	runtime.KeepAlive(a) // or the cleanup of a could end the loan first
}

func (l *lease) retireIfIdle() {
	if !l.move(idle, retired) {
		return
	}
	if a := l.arena.Value(); a != nil {
		a.engine().Close()
	}
	l.release()
}

// stopCharging stops charging for the Go memory of a lease that was just abandoned.
func (l *lease) stopCharging() {
	l.list.abandoned.Add(1)
	l.supply.Disown()
	if l.list.backing == nil && l.move(abandoned, retired) {
		l.release()
	}
}

// collected runs when the arena is unreachable. It frees nothing off-heap, since
// slices of that memory do not keep the arena alive.
func (l *lease) collected() {
	if l.move(lent, abandoned) {
		l.stopCharging()
	} else if l.list.backing == nil {
		l.retireIfIdle()
	}
}

// release frees the chunks of a lease that was just retired, and forgets it.
func (l *lease) release() {
	l.supply.Close()
	l.list.remove(l)
}
