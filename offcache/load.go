package offcache

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/engine/keylock"
	"github.com/memyard/memyard/internal/sys/gid"
)

var (
	errNilContext = fmt.Errorf("offcache: %w: the context is nil; pass context.Background()", memyard.ErrInvalidArgument)
	errSelfLoad   = fmt.Errorf("offcache: %w: a call asks for a key whose load waits for that call; use Get there", memyard.ErrInvalidArgument)
	errLoadExited = errors.New("offcache: the load called runtime.Goexit")
)

// GetOrLoad appends the value of key to dst. On a miss it calls load, and stores the value
// with the lifetime that load returns, which is as for [Cache.SetWithTTL].
//
// One load serves all who ask for the key meanwhile. It runs on a goroutine of its own,
// with the values of the first caller's context. A caller whose context ends returns its
// error at once, and the load's context is cancelled only when every caller has left.
//
// An error from load goes to all its callers and is not stored. If load panics, so does
// the call that started it, with an error that wraps the value and has the load's stack;
// the other callers get that error. If the key is written or deleted during the load, or
// the value does not fit the cache, the callers get the value and it is not stored.
//
// A call that the load itself waits for, as when a load asks for its own key, returns
// [memyard.ErrInvalidArgument].
func (c *Cache) GetOrLoad(ctx context.Context, dst, key []byte,
	load func(ctx context.Context, key []byte) (value []byte, ttl time.Duration, err error),
) ([]byte, error) {
	if dst, ok := c.Get(dst, key); ok {
		return dst, nil
	}
	if load == nil {
		panic(errNilFunc)
	}
	ownKey := bytes.Clone(key) // the load may outlive this call
	value, err := c.load(ctx, key, func(ctx context.Context) ([]byte, time.Duration, error) {
		value, ttl, err := load(ctx, ownKey)
		return bytes.Clone(value), ttl, err
	})
	return append(dst, value...), err
}

// A fetch is the user's load for one key. The bytes that it returns become the cache's.
type fetch func(context.Context) (value []byte, ttl time.Duration, err error)

// A load is one running fetch. It is also the key under which its context knows it.
type load struct {
	key    string
	shard  *shard
	hash   uint64
	cancel context.CancelFunc

	runner keylock.Holder // its goroutine, while that runs

	// The shard's lock guards these.
	callers     int
	isOver      bool
	starterLeft bool

	// These are set before done is closed.
	value []byte
	err   error
	panic *loadPanic
	done  chan struct{}
}

// A loadPanic carries a panic from a load's goroutine to its callers.
type loadPanic struct {
	value any
	stack []byte
}

func (p *loadPanic) Error() string {
	return fmt.Sprintf("offcache: the load panicked: %v\n\n%s", p.value, p.stack)
}

func (p *loadPanic) Unwrap() error {
	err, _ := p.value.(error)
	return err
}

// load is GetOrLoad after a miss. Several callers may get the same bytes, to read only.
func (c *Cache) load(ctx context.Context, key []byte, f fetch) ([]byte, error) {
	if ctx == nil {
		panic(errNilContext)
	}
	hash, s := c.locate(key)
	for cancelled := ctx.Done(); ctx.Err() == nil; {
		s.mu.Lock()
		if s.isClosed {
			s.mu.Unlock()
			return nil, errClosed
		}
		if ref, e := s.find(hash, key); e != nil && !s.isExpired(e) {
			value := s.appendValue(nil, e)
			s.touch(ref, e)
			s.mu.Unlock()
			return value, nil
		}
		switch l := s.loads[string(key)]; {
		case s.keys.IsLocked(key):
			s.keys.Await(&s.mu, key, cancelled)
			s.mu.Unlock()
		case l != nil && l.callers > 0:
			l.callers++
			s.mu.Unlock()
			return l.wait(ctx, false)
		default: // a load that all have left is cancelled, and would fail this caller
			l = &load{key: string(key), shard: s, hash: hash, callers: 1, done: make(chan struct{})}
			if s.loads == nil {
				s.loads = map[string]*load{}
			}
			s.loads[l.key] = l
			s.mu.Unlock()
			l.start(ctx, f)
			return l.wait(ctx, true)
		}
	}
	return nil, ctx.Err()
}

// forgetLoad keeps the result of any running load of key, which is now stale, out of the cache.
func (s *shard) forgetLoad(key []byte) {
	if len(s.loads) > 0 {
		delete(s.loads, string(key))
	}
}

func (l *load) start(ctx context.Context, f fetch) {
	ctx, l.cancel = context.WithCancel(context.WithValue(context.WithoutCancel(ctx), l, l))
	stopWatching := context.AfterFunc(l.shard.cache.lifetime, l.cancel)
	go func() {
		defer stopWatching()
		l.runner.Set(gid.Current())
		l.run(ctx, f)
	}()
}

func (l *load) run(ctx context.Context, f fetch) {
	c := l.shard.cache
	w := write{hash: l.hash, key: []byte(l.key), load: l}
	var ev evictionState
	defer func() {
		defer l.finish(&ev.notices)
		l.notePanic(recover())
	}()
	l.err = errLoadExited // unless f returns
	value, ttl, err := f(ctx)
	if err == nil {
		err = checkTTL(ttl)
	}
	if l.err = err; err == nil {
		l.value, w.value, w.expiry = value, value, c.expiryAfter(ttl)
		_, _ = c.store(&w, &ev) // the callers want the value even if it cannot be kept
	}
}

func (l *load) notePanic(value any) {
	if value != nil && l.panic == nil {
		l.panic = &loadPanic{value, debug.Stack()}
	}
}

// finish forgets the load, tells OnEvict and wakes the callers, even if OnEvict panics.
func (l *load) finish(notices *noticeList) {
	s := l.shard
	s.mu.Lock()
	if s.loads[l.key] == l {
		delete(s.loads, l.key)
	}
	s.mu.Unlock()
	defer func() {
		l.notePanic(recover())
		s.mu.Lock()
		l.isOver = true
		starterLeft := l.starterLeft
		s.mu.Unlock()
		l.cancel()
		l.runner.Set(gid.Unknown)
		close(l.done)
		if l.panic != nil && starterLeft {
			sampler.Of(s.cache.pool.Account()).Report(l.panic) // there is nobody to panic in
		}
	}()
	s.cache.deliver(notices)
}

func (l *load) wait(ctx context.Context, isStarter bool) ([]byte, error) {
	if err := l.await(ctx); err != nil && l.leave(isStarter) {
		return nil, err
	}
	<-l.done
	switch {
	case l.panic == nil:
		return l.value, l.err
	case isStarter:
		panic(l.panic)
	}
	return nil, l.panic
}

// await returns nil once the load is done, or else why the caller cannot wait for that.
// The context gives away a call from any goroutine that the load has started.
func (l *load) await(ctx context.Context) error {
	if ctx.Value(l) != nil {
		return errSelfLoad
	}
	cancelled := ctx.Done()
	wait, ok := keylock.BeginWait(&l.runner, cancelled)
	if !ok {
		return errSelfLoad
	}
	defer wait.End()
	select {
	case <-l.done:
		return nil
	case <-cancelled:
		return ctx.Err()
	}
}

// leave takes a caller off the load, unless that is over, and cancels it after the last.
func (l *load) leave(isStarter bool) bool {
	l.shard.mu.Lock()
	isOver := l.isOver
	l.callers--
	l.starterLeft = l.starterLeft || isStarter
	isLast := l.callers == 0
	l.shard.mu.Unlock()
	if isLast {
		l.cancel()
	}
	return !isOver
}
