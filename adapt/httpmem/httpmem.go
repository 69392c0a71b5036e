// Package httpmem gives each net/http request an arena, through its context.
//
// By default it gains no speed, since no memory is reused. A request's arena is left to the
// collector, so what is in it stays valid for as long as anything refers to it.
//
// # Reuse
//
// With [NewWithUnsafeReuse], the arena goes back to a pool when the handler returns, unless
// something may still be using it. It is then abandoned to the collector, with its contents
// intact. That happens when:
//
//   - the handler panics;
//   - the request is cancelled or its deadline passes;
//   - the deadline of any context given to [FromContext] passes, as under an
//     http.TimeoutHandler;
//   - a response header or trailer refers to the arena, since net/http
//     may write those after the handler returns, and HTTP/2 keeps them longer;
//   - the handler calls [Abandon].
//
// Other uses after the handler returns cannot be seen, and show one request the
// bytes of another. A handler must call [Abandon] if it leaves a goroutine behind,
// hands arena memory to a logger, a cache or outer middleware that reads it later,
// sends it in a request through an [http.Client], passes it into an
// [http.TimeoutHandler] whose handler never calls FromContext, or removes or replaces
// a header that refers to it after WriteHeader or Write.
package httpmem

import (
	"context"
	"fmt"
	"mime/multipart"
	"net/http"
	"slices"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/arena"
	"github.com/memyard/memyard/internal/sys/invariant"
)

// A Middleware makes the arenas of requests. Any goroutine may call it. The zero value is
// ready, and is as from New with the default options. Close is optional. A copy of one
// that was made by a constructor, or has been used, is the same middleware.
type Middleware struct {
	pool   atomic.Pointer[arena.Pool]
	reuses bool
}

// New returns middleware whose arenas have the given options, and are always Strict.
// MaxBytes then caps one request. It panics with [memyard.ErrInvalidArgument] if there is
// a Backing: the collector cannot take abandoned off-heap chunks, so any client could leak
// them by cancelling requests.
func New(o arena.Options) *Middleware {
	o.Strict = true
	return NewWithUnsafeReuse(o)
}

// NewWithUnsafeReuse is [New] that reuses a request's memory for later requests, unless
// o.Strict is set. The caller promises that handlers call [Abandon] wherever the package
// doc says that they must.
func NewWithUnsafeReuse(o arena.Options) *Middleware {
	if o.Backing != nil {
		panic(fmt.Errorf("httpmem: %w: request arenas are left to the collector, so they cannot have a Backing; leave it out", memyard.ErrInvalidArgument))
	}
	m := &Middleware{reuses: !o.Strict}
	m.pool.Store(arena.NewPool(o))
	return m
}

func (m *Middleware) arenas() *arena.Pool {
	if m == nil {
		panic(fmt.Errorf("httpmem: %w: the Middleware is nil; make one with New", memyard.ErrInvalidArgument))
	}
	if m.pool.Load() == nil {
		m.pool.CompareAndSwap(nil, arena.NewPool(arena.Options{Strict: true}))
	}
	return m.pool.Load()
}

// Handler returns a handler that calls next with an arena in the request's context.
// Like net/http, it then removes the files of a multipart form that next has parsed.
func (m *Middleware) Handler(next http.Handler) http.Handler {
	pool := m.arenas()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		a, returned := pool.Get(), false
		ctx := &requestContext{Context: r.Context(), arena: a}
		defer func() {
			// A strict arena is never reused, and a straggler may be changing it.
			if ctx.finish() && returned && (!m.reuses || !refersTo(w.Header(), a)) {
				pool.Put(a)
			} else {
				pool.Abandon(a)
			}
		}()
		inner := r.WithContext(ctx)
		defer removeUploads(inner, inner.MultipartForm)
		next.ServeHTTP(w, inner)
		returned = true
	})
}

// removeUploads removes the temporary files of a form that was parsed into a copy
// of the request. net/http does that only for the request that it made.
func removeUploads(r *http.Request, inherited *multipart.Form) {
	if form := r.MultipartForm; form != nil && form != inherited {
		_ = form.RemoveAll() // as net/http, which has nobody to tell either
	}
}

func refersTo(header http.Header, a *arena.Arena) bool {
	inArena := func(s string) bool { return arena.Contains(a, unsafe.StringData(s)) }
	for name, values := range header {
		if inArena(name) || arena.Contains(a, unsafe.SliceData(values)) || slices.ContainsFunc(values, inArena) {
			return true
		}
	}
	return false
}

// Stats returns the figures of the pool.
func (m *Middleware) Stats() arena.PoolStats { return m.arenas().Stats() }

// Close gives back the idle arenas. Requests under way may finish; later ones
// panic with [memyard.ErrClosed].
func (m *Middleware) Close() error { return m.arenas().Close() }

// FromContext returns the arena of the request to which ctx belongs. One goroutine may
// use it at a time. With [NewWithUnsafeReuse], what is allocated there is valid only until
// the wrapped handler returns.
//
// Outside the middleware, or once the request is over, each call returns a new
// arena with the default options, which the collector takes back.
func FromContext(ctx context.Context) *arena.Arena {
	if c, ok := ctx.Value(contextKey{}).(*requestContext); ok {
		if a := c.lend(ctx); a != nil {
			return a
		}
	}
	return new(arena.Arena)
}

// Abandon has the arena of the request to which ctx belongs left to the collector,
// so that it and its contents stay valid after the handler returns. It must be
// called before then. Only [NewWithUnsafeReuse] needs it.
// Outside the middleware it does nothing.
func Abandon(ctx context.Context) {
	if c, ok := ctx.Value(contextKey{}).(*requestContext); ok {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.abandon = true
	}
}

type contextKey struct{}

type requestContext struct {
	context.Context

	mu       invariant.Mutex[invariant.RequestArena]
	arena    *arena.Arena // nil once the request is over
	deadline time.Time    // the earliest of any context that was lent the arena
	abandon  bool
}

func (c *requestContext) Value(key any) any {
	if key == (contextKey{}) {
		return c
	}
	return c.Context.Value(key)
}

func (c *requestContext) lend(to context.Context) *arena.Arena {
	deadline, hasDeadline := to.Deadline()
	c.mu.Lock()
	defer c.mu.Unlock()
	if hasDeadline && (c.deadline.IsZero() || deadline.Before(c.deadline)) {
		c.deadline = deadline
	}
	return c.arena
}

// finish ends the lending and reports whether the arena may be reused.
func (c *requestContext) finish() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.arena = nil
	return !c.abandon && c.Err() == nil && (c.deadline.IsZero() || time.Now().Before(c.deadline))
}
