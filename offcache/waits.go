package offcache

import (
	"github.com/memyard/memyard/internal/sys/gid"
	"github.com/memyard/memyard/internal/sys/invariant"
)

// waits records which goroutines wait for an Update or a load, in order to find deadlocks.
type waits struct {
	mu invariant.Mutex[invariant.Leaf]
	of map[gid.ID]wait
}

// A wait is for a load, or else for the goroutine of an Update.
type wait struct {
	load                *load
	updater             gid.ID
	released, cancelled <-chan struct{}
}

// holder is Unknown for a load that has yet to begin, and so waits for nobody.
func (w wait) holder() gid.ID {
	if w.load != nil {
		return gid.ID(w.load.goroutine.Load())
	}
	return w.updater
}

func (w wait) isOver() bool {
	select {
	case <-w.released:
		return true
	case <-w.cancelled:
		return true
	default:
		return false
	}
}

// begin records a wait, unless it leads back to self.
func (ws *waits) begin(self gid.ID, w wait) (ok bool) {
	if self == gid.Unknown {
		return true
	}
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for next, isWaiting := w, true; isWaiting && !next.isOver(); next, isWaiting = ws.of[next.holder()] {
		if next.holder() == self {
			return false
		}
	}
	if ws.of == nil {
		ws.of = map[gid.ID]wait{}
	}
	ws.of[self] = w
	return true
}

func (ws *waits) end(self gid.ID) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	delete(ws.of, self)
}
