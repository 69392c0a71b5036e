package offcache

import (
	"context"
	"slices"
	"time"

	"github.com/memyard/memyard/internal/engine/keylock"
)

// defaultRetryLoadAfter is such that two of these waits end a cycle within half a minute.
const defaultRetryLoadAfter = 15 * time.Second

// mostStuckWaits is how many of those waits a key may take before any caller suspects a cycle.
const mostStuckWaits = 20

// A miss is a key that callers of GetOrLoad are waiting for. It usually has one load. If that
// seems stuck, another starts beside it and not in its place, since it may only be slow.
//
// The shard's lock guards it.
type miss struct {
	shard   *shard
	key     string
	hash    uint64
	errand  *keylock.Errand // apart from the miss, since goroutines that its loads start keep it
	began   time.Duration
	callers int
	started int
	running []*load // the oldest first
}

// missOf returns the miss of key, or a new one. One that all callers have left will not do,
// since its loads are cancelled.
func (s *shard) missOf(hash uint64, key []byte) *miss {
	m := s.misses[string(key)]
	if m == nil || m.callers == 0 {
		if s.misses == nil {
			s.misses = map[string]*miss{}
		}
		m = &miss{shard: s, key: string(key), hash: hash, errand: new(keylock.Errand), began: s.cache.now()}
		s.misses[m.key] = m
	}
	return m
}

// forgetMiss keeps the results of the running loads of key, which are now stale, out of the cache.
func (s *shard) forgetMiss(key []byte) {
	if len(s.misses) > 0 {
		delete(s.misses, string(key))
	}
}

// hopelessAt returns when the key has been without a value for so long that a cycle is likely.
func (m *miss) hopelessAt() time.Duration {
	if wait := m.shard.cache.retryLoadAfter; wait < (never-m.began)/mostStuckWaits {
		return m.began + mostStuckWaits*wait
	}
	return never
}

// join adds a caller to the newest load, or starts one if that is stuck.
func (m *miss) join(ctx context.Context, f fetch, now time.Duration) (l *load, isStarter bool) {
	stuckAt := now + min(m.shard.cache.retryLoadAfter, never-now)
	if n := len(m.running); n > 0 {
		if l = m.running[n-1]; now >= l.stuckAt && l.mayBeCalling(now) {
			l.stuckAt = stuckAt
		}
		if now < l.stuckAt {
			l.callers, l.wasJoined = l.callers+1, true
			return l, false
		}
	}
	l = &load{miss: m, number: m.started, began: now, stuckAt: stuckAt, callers: 1, done: make(chan struct{})}
	l.runner.Errand = m.errand
	ctx, l.cancel = context.WithCancel(context.WithoutCancel(ctx))
	m.cancelSpares()
	m.started, m.running = m.started+1, append(m.running, l)
	go l.run(ctx, f)
	return l, true
}

// mayBeCalling reports whether a call that comes now fits a slow cycle that leaves no trace. Each of
// its loads makes one call, when it is stuck already, and if that always started the next load the
// cycle would go on for ever. Calls that come more often than loads get stuck never fit.
func (l *load) mayBeCalling(now time.Duration) bool {
	return now >= l.miss.hopelessAt() && l.number > 0 && !l.starterLeft && !l.wasJoined
}

// cancelSpares thins out the loads that have lost their own callers. Cancelling them all would
// let no load finish that is slower than its callers' deadlines, and keeping them all would
// pile them up while a source hangs. So the first load stays, and load n stays until twice
// the lowest set bit of n more have started. A logarithmic number is then running, and some
// get as long as they need.
func (m *miss) cancelSpares() {
	m.running = slices.DeleteFunc(m.running, func(l *load) bool {
		isSpare := l.callers == 0 && l.number > 0 && m.started-l.number >= 2*(l.number&-l.number)
		if isSpare {
			l.movedOn = nil // its error will be of our making
			l.cancel()
		}
		return isSpare
	})
}

// leave takes a caller off the miss, cancels the loads after the last, and unlocks the shard.
func (m *miss) leave() {
	if m.callers--; m.callers == 0 {
		for _, l := range m.running {
			l.cancel()
		}
	}
	m.shard.mu.Unlock()
}

// remove is for a load that has returned. After a value or the last load, later callers start afresh.
func (m *miss) remove(l *load, hasValue bool) {
	m.running = slices.DeleteFunc(m.running, func(other *load) bool { return other == l })
	if (hasValue || len(m.running) == 0) && m.shard.misses[m.key] == m {
		delete(m.shard.misses, m.key)
	}
}
