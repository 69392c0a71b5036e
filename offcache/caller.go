package offcache

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/keylock"
)

var (
	errLoadCycle   = fmt.Errorf("offcache: %w: a call asks for a key whose load waits for that call; use Get there", memyard.ErrInvalidArgument)
	errLikelyCycle = fmt.Errorf("offcache: %w: the loads of this key hang, and seem to wait for this call through another goroutine; "+
		"if they are just slow, raise Options.RetryLoadAfter", context.DeadlineExceeded)
	errLoadStuck = errors.New("offcache: the load is stuck") // its caller goes on to another
)

// A caller is one call's wait for the value of a miss.
//
// It waits for a load of its own as if it had called that itself. One that waits for another's
// goes on to a newer load when that is stuck, or starts one. It still takes the error of those
// before, or it would never hear from a source that fails slowly.
type caller struct {
	hasDeadline bool
	isHelper    bool // of some load, which may thus be waiting for it

	// isSuspect says that it came when the key was stuck already, as the call does that each new
	// load of a cycle makes. One with a deadline is suspect only if it is a helper.
	isSuspect bool

	load      *load // that it waits for now
	isStarter bool  // of that load
	earlier   chan *load
}

// newCaller runs the methods of the user's context, so it needs the shard unlocked.
func newCaller(ctx context.Context) caller {
	_, hasDeadline := ctx.Deadline()
	return caller{hasDeadline: hasDeadline, isHelper: keylock.IsHelper(ctx)}
}

// serve waits for one load of m after another, until it has a result. It unlocks the shard.
func (c *caller) serve(ctx context.Context, m *miss, f fetch) ([]byte, error) {
	s := m.shard
	now := s.cache.now()
	c.isSuspect = (c.isHelper || !c.hasDeadline) && now-m.began >= s.cache.retryLoadAfter
	for m.callers++; ; now = s.cache.now() {
		c.load, c.isStarter = m.join(ctx, f, now)
		patience := c.patience(now)
		s.mu.Unlock()
		l, err := c.await(ctx, patience)
		s.mu.Lock()
		c.load.leave(c.isStarter, errors.Is(err, context.DeadlineExceeded))
		if l.isSettled {
			m.leave()
			return l.result.deliverTo(c.isStarter && l == c.load)
		}
		if s.isClosed && (errors.Is(err, errLoadStuck) || errors.Is(err, errLikelyCycle)) {
			err = errClosed
		}
		if !errors.Is(err, errLoadStuck) {
			m.leave()
			return nil, err
		}
		if c.earlier == nil {
			c.earlier = make(chan *load, 1)
		}
		c.load.movedOn = append(c.load.movedOn, c.earlier)
	}
}

// patience returns how long to wait before asking whether to give up or go on. It needs the
// shard's lock.
func (c *caller) patience(now time.Duration) time.Duration {
	m := c.load.miss
	switch {
	case c.hasDeadline && c.isStarter && !c.isSuspect:
		return Forever
	case c.hasDeadline && now >= m.hopelessAt():
		return Forever // in a cycle, each load that it went on to would make another such call
	case c.isSuspect || c.load.stuckAt == never:
		return m.shard.cache.retryLoadAfter
	}
	return c.load.stuckAt - now
}

// await returns the caller's load or an earlier one once that is settled, or else its load and why
// it stopped waiting. A starter renews its patience.
func (c *caller) await(ctx context.Context, patience time.Duration) (*load, error) {
	l, cancelled := c.load, ctx.Done()
	wait, ok := keylock.BeginWait(&l.runner, cancelled, keylock.ErrandOf(ctx))
	if !ok {
		return l, errLoadCycle
	}
	defer wait.End()
	for {
		var timeout <-chan time.Time
		if patience != Forever {
			timeout = time.After(patience)
		}
		select {
		case <-l.done:
			return l, nil
		case earlier := <-c.earlier:
			return earlier, nil
		case <-cancelled:
			return l, ctx.Err()
		case <-timeout:
		}
		if c.seesCycle(wait) || c.hasLostHope() {
			return l, errLikelyCycle
		}
		if !c.isStarter {
			return l, errLoadStuck
		}
	}
}

// seesCycle is for a load that waits for this call through a goroutine that the graph of waits
// cannot see. That looks just like a slow load, so only a caller that the load may be waiting for
// gives up: a suspect, or one that started the load inside an Update that others wait for.
func (c *caller) seesCycle(wait keylock.Wait) bool {
	return (c.isSuspect || c.isStarter && wait.IsKeyAwaited()) && wait.MayBeInCycle()
}

// hasLostHope is for a cycle that leaves no trace at all. In the end all callers without a deadline
// give up, except the first.
func (c *caller) hasLostHope() bool {
	m, isFirst := c.load.miss, c.isStarter && c.load.number == 0
	return !c.hasDeadline && !isFirst && m.shard.cache.now() >= m.hopelessAt()
}
