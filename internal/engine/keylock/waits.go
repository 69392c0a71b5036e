package keylock

import (
	"sync/atomic"

	"github.com/memyard/memyard/internal/sys/gid"
	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A Holder names the goroutine that others wait for. The zero Holder names none.
type Holder struct {
	Errand  *Errand // that the goroutine runs, or nil; it never changes
	id      atomic.Uintptr
	isOfKey bool // it is that of a queue
}

// Set names a goroutine, which must not be waiting at that moment, or else gid.Unknown.
func (h *Holder) Set(id gid.ID) { h.id.Store(uintptr(id)) }

// waits has an edge for each goroutine that waits. Holders change without its lock, but only
// to a goroutine that is not waiting, and none starts or stops waiting while the lock is held.
// So a cycle that a search finds was whole when the search began.
var waits struct {
	invariant.Mutex[invariant.Leaf]
	of map[gid.ID]edge
}

type edge struct {
	holder    *Holder
	cancelled <-chan struct{}
	helps     [2]*Errand // by the waiter's descent, and by the context of its call
}

// A Wait is the calling goroutine's edge in the graph.
type Wait struct{ waiter gid.ID }

// BeginWait records that the caller waits for holder, until End or until cancelled is closed.
// It reports false, and records nothing, if that would close a cycle. inContext may be nil.
func BeginWait(holder *Holder, cancelled <-chan struct{}, inContext *Errand) (_ Wait, ok bool) {
	self, own := gid.Current(), edge{holder, cancelled, [2]*Errand{(*Errand)(xunsafe.Inherited()), inContext}}
	if self == gid.Unknown {
		return Wait{}, true
	}
	waits.Lock()
	defer waits.Unlock()
	for e := own; e.holder != nil && !isClosed(e.cancelled); {
		next := gid.ID(e.holder.id.Load())
		if next == self {
			return Wait{}, false
		}
		e = waits.of[next]
	}
	if waits.of == nil {
		waits.of = map[gid.ID]edge{}
	}
	waits.of[self] = own
	return Wait{self}, true
}

// IsKeyAwaited reports whether the waiter holds a key for which another goroutine waits.
func (w Wait) IsKeyAwaited() bool {
	waits.Lock()
	defer waits.Unlock()
	return w.isKeyAwaited()
}

func (w Wait) isKeyAwaited() bool {
	for _, e := range waits.of {
		if e.holder.isOfKey && gid.ID(e.holder.id.Load()) == w.waiter {
			return true
		}
	}
	return false
}

// End removes the edge.
func (w Wait) End() {
	waits.Lock()
	defer waits.Unlock()
	delete(waits.of, w.waiter)
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
