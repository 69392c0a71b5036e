package keylock

import (
	"context"
	"slices"

	"github.com/memyard/memyard/internal/sys/gid"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// An Errand is work of the user's that goroutines wait for, such as the loading of a key. It may in turn
// wait for its helpers, in ways that the graph cannot see. Those are the goroutines that it has started,
// however indirectly, and those that make a call with its context. Only the address matters.
type Errand byte

type errandKey struct{}

// Begin says that the calling goroutine runs e, and returns the context for that.
func (e *Errand) Begin(ctx context.Context) context.Context {
	xunsafe.Bequeath((*byte)(e))
	return context.WithValue(ctx, errandKey{}, e)
}

// ErrandOf returns the errand that ctx comes from, or nil.
func ErrandOf(ctx context.Context) *Errand {
	e, _ := ctx.Value(errandKey{}).(*Errand)
	return e
}

// IsHelper reports whether a call with ctx is a helper of some errand. It is false where
// [Wait.MayBeInCycle] cannot tell of which.
func IsHelper(ctx context.Context) bool {
	return xunsafe.CanInherit && (xunsafe.Inherited() != nil || ErrandOf(ctx) != nil)
}

// MayBeInCycle reports whether w would be part of a cycle if each errand waited for all its helpers.
func (w Wait) MayBeInCycle() bool {
	if !xunsafe.CanInherit {
		return true
	}
	waits.Lock()
	defer waits.Unlock()
	if waits.of[w.waiter].helps == [2]*Errand{} && !w.isKeyAwaited() {
		return false // nothing can be waiting for this goroutine
	}
	helpers := map[*Errand][]gid.ID{}
	for waiter, e := range waits.of {
		for _, errand := range e.helps {
			if errand != nil {
				helpers[errand] = append(helpers[errand], waiter)
			}
		}
	}
	seen := map[gid.ID]bool{}
	for queue := []gid.ID{w.waiter}; len(queue) > 0; queue = queue[1:] {
		e := waits.of[queue[0]]
		if e.holder == nil || seen[queue[0]] || isClosed(e.cancelled) {
			continue
		}
		seen[queue[0]] = true
		next := append([]gid.ID{gid.ID(e.holder.id.Load())}, helpers[e.holder.Errand]...)
		if slices.Contains(next, w.waiter) {
			return true
		}
		delete(helpers, e.holder.Errand)
		queue = append(queue, next...)
	}
	return false
}
