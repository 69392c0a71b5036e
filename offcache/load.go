package offcache

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/keylock"
	"github.com/memyard/memyard/internal/sys/gid"
)

var errNilContext = fmt.Errorf("offcache: %w: the context is nil; pass context.Background()", memyard.ErrInvalidArgument)

// GetOrLoad appends the value of key to dst. On a miss it calls load, and stores the value
// with the lifetime that load returns, which is as for [Cache.SetWithTTL].
//
// One load serves all who ask for the key meanwhile. It runs on a goroutine of its own,
// with the values of the first caller's context. A caller whose context ends returns its
// error at once, and the load's context is cancelled only when no caller needs it.
//
// A load that hangs does not hold its key. Once it has run for [Options.RetryLoadAfter], or
// has outlasted the deadline of one of its callers, another caller's load starts beside it.
// The first value to come serves all. No call's load is started twice.
//
// An error from load goes to all its callers and is not stored. If load panics, so does
// the call that started it, with an error that wraps the value and has the load's stack;
// the other callers get that error. If the key is written or deleted during the load, the
// lifetime is negative or the value does not fit, the callers get the value and it is not stored.
//
// A call that the load itself waits for, as when a load asks for its own key, returns
// [memyard.ErrInvalidArgument]. If that call is on another goroutine, which the load has started
// or given its context, it returns [context.DeadlineExceeded] once the load has hung. A cycle
// through any other goroutine looks like a slow load, as does one that has set its own labels for
// profiles and lacks the context. So if a key has had no value for twenty times RetryLoadAfter, all
// its callers without a deadline get that error, except the first. The others then start a load
// only as they arrive, and if they come further apart than RetryLoadAfter and all keep waiting,
// only every second one does.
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

// load is GetOrLoad after a miss. Several callers may get the same bytes, to read only.
func (c *Cache) load(ctx context.Context, key []byte, f fetch) ([]byte, error) {
	if ctx == nil {
		panic(errNilContext)
	}
	c = c.orClosed()
	hash, s := c.locate(key)
	call := newCaller(ctx)
	for cancelled := ctx.Done(); ctx.Err() == nil; s.mu.Unlock() {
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
		if !s.keys.IsLocked(key) {
			return call.serve(ctx, s.missOf(hash, key), f)
		}
		s.keys.Await(&s.mu, key, cancelled)
	}
	return nil, ctx.Err()
}

// A load is one run of a fetch, on a goroutine of its own.
type load struct {
	miss   *miss
	number int // how many loads of the miss began before it
	began  time.Duration
	cancel context.CancelFunc
	runner keylock.Holder // its goroutine, while callers wait for that

	// The shard's lock guards these.
	stuckAt     time.Duration // from then on no caller joins it
	callers     int
	movedOn     []chan *load // of callers that have gone on to a newer load, and still take this one's error
	starterLeft bool
	wasJoined   bool // by another caller than its starter
	isSettled   bool // result is set, and done is closed
	result      loadResult
	done        chan struct{}
}

type loadResult struct {
	value []byte
	err   error
	panic *callbackPanic
}

var errLoadExited = errors.New("offcache: the load called runtime.Goexit")

func (l *load) run(ctx context.Context, f fetch) {
	m, c := l.miss, l.miss.shard.cache
	defer context.AfterFunc(c.lifetime, l.cancel)()
	if !l.begin() {
		l.finish(loadResult{err: context.Canceled}, new(noticeList))
		return
	}
	result := loadResult{err: errLoadExited} // unless f returns
	var ev evictionState
	defer func() {
		result.panic = catch("the load", recover())
		l.finish(result, &ev.notices)
	}()
	value, ttl, err := f(m.errand.Begin(ctx))
	if result.err = err; err != nil {
		return
	}
	if result.value = value; ttl >= 0 {
		w := write{hash: m.hash, key: []byte(m.key), value: value, expiry: c.expiryAfter(ttl), miss: m}
		_, _ = c.store(&w, &ev) // the callers want the value even if it cannot be kept
	}
}

// begin reports false if another load has served l's callers already. They may have yet to wake,
// and must not seem to wait for this goroutine.
func (l *load) begin() bool {
	self, s := gid.Current(), l.miss.shard
	s.mu.Lock()
	defer s.mu.Unlock()
	if !l.isSettled {
		l.runner.Set(self)
	}
	return !l.isSettled
}

// finish tells OnEvict and then wakes the callers, even if OnEvict panics.
func (l *load) finish(result loadResult, notices *noticeList) {
	m, s := l.miss, l.miss.shard
	s.mu.Lock()
	m.remove(l, result.err == nil) // first, so that OnEvict may ask for the key
	s.mu.Unlock()
	defer func() {
		result.panic = cmp.Or(result.panic, catch("OnEvict", recover()))
		s.mu.Lock()
		isUnheard := l.starterLeft || l.isSettled
		if l.settle(result); result.err == nil {
			for _, other := range m.running {
				other.settle(loadResult{value: result.value})
			}
		}
		s.mu.Unlock()
		if result.panic != nil && isUnheard {
			s.cache.report(result.panic)
		}
	}()
	s.cache.deliver(notices)
}

// settle gives the callers their result, unless they have one. It needs the shard's lock.
func (l *load) settle(result loadResult) {
	l.runner.Set(gid.Unknown)
	if !l.isSettled {
		l.isSettled, l.result = true, result
		l.cancel()
		close(l.done)
		for _, earlier := range l.movedOn {
			select {
			case earlier <- l:
			default:
			}
		}
	}
}

// leave takes a caller off the load. It needs the shard's lock.
func (l *load) leave(isStarter, hasTimedOut bool) {
	l.callers--
	l.starterLeft = l.starterLeft || isStarter
	if hasTimedOut {
		// Each load gets as long as the miss had lasted, so that short deadlines
		// do not flood a source that is slow.
		l.stuckAt = min(l.stuckAt, l.began+(l.began-l.miss.began))
	}
}

func (r loadResult) deliverTo(isStarter bool) ([]byte, error) {
	switch {
	case r.panic == nil:
		return r.value, r.err
	case isStarter:
		panic(r.panic)
	}
	return nil, r.panic
}
