package arena

import (
	"math"
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/memyard/memyard/internal/engine/bump"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A Concurrent is an arena for pointer-free data from which any number of
// goroutines may allocate at once. It owns that memory, which is zeroed, aligned
// to 8 bytes, never moves, and is valid until Reset or Close. Those two must not
// overlap with any other call. The zero value is ready, and needs no Close. A
// copy of one that was made by NewConcurrent, or has been used, is the same arena.
//
// Each processor has a lane: a few KiB cut from the current chunk by one atomic
// addition, from which it allocates with no lock and no atomic operation. A lock
// is taken only to move on to another chunk.
type Concurrent struct {
	state atomic.Pointer[concurrentState]
}

type concurrentState struct {
	lanes   []lane // by processor
	chunks  *bump.Shared
	account *account.Account // nil for the zero Concurrent
	closed  atomic.Bool
}

// A lane belongs to whichever goroutine is pinned to its processor.
type lane struct {
	base     unsafe.Pointer
	off, end int       // multiples of 8; the bytes between them are free and zero
	_        [104]byte // a pair of cache lines to itself
}

// A lane is refilled with a sixteenth of what the arena holds, within these
// bounds, so that little is stranded in the lanes of a small arena.
const leastRefill, mostRefill = 256, 8 << 10

// NewConcurrent returns a concurrent arena that has no chunk yet.
func NewConcurrent(o Options) *Concurrent {
	c, s := new(Concurrent), new(concurrentState)
	trim := (*concurrentState).trim
	if o.Backing != nil {
		trim = nil // unlike a pool's Backing, this one need not allow calls at any time
	}
	openAccount(s, func(a *account.Account) { s.init(o, a) }, "arena.Concurrent", o, trim, (*concurrentState).idle)
	c.state.Store(s)
	return c
}

func (s *concurrentState) init(o Options, to *account.Account) {
	s.chunks, s.account = bump.NewShared(o.policy(), o.supply(to)), to
	// The race detector cannot see that pinning orders the users of a lane.
	if !xunsafe.RaceEnabled {
		s.lanes = make([]lane, max(runtime.NumCPU(), runtime.GOMAXPROCS(0)))
	}
}

// trim gives a spent budget the chunks that have not been used since Reset.
func (s *concurrentState) trim() {
	if !s.chunks.TryReleaseSpares() {
		s.account.NoteIdle()
	}
}

func (s *concurrentState) idle() int64 { return s.chunks.Spare() }

func (c *Concurrent) loadState() *concurrentState {
	if c == nil {
		panic(errNil)
	}
	if c.state.Load() == nil {
		s := new(concurrentState)
		s.init(Options{}, nil)
		c.state.CompareAndSwap(nil, s)
	}
	return c.state.Load()
}

// Alloc returns n zeroed bytes with len == cap.
func (c *Concurrent) Alloc(n int) []byte {
	return c.alloc(n, func() []byte { return must(c.allocSlow(n)) })
}

// TryAlloc is Alloc that returns an error in place of panicking.
func (c *Concurrent) TryAlloc(n int) (b []byte, err error) {
	b = c.alloc(n, func() []byte {
		b, err = c.allocSlow(n)
		return b
	})
	return b, err
}

// alloc returns n > 0 bytes from this processor's lane, or else what slow returns.
func (c *Concurrent) alloc(n int, slow func() []byte) []byte {
	return xunsafe.Inline(func() []byte {
		if s := c.state.Load(); s != nil && !xunsafe.RaceEnabled {
			id := xunsafe.Pin()
			if uint(id) < uint(len(s.lanes)) {
				if l := &s.lanes[id]; uint(n-1) < uint(l.end-l.off) {
					p := unsafe.Add(l.base, l.off)
					l.off += xunsafe.AlignUp(n, account.ChunkAlign)
					xunsafe.Unpin(id)
					return unsafe.Slice((*byte)(p), n)
				}
			}
			xunsafe.Unpin(id)
		}
		return slow()
	})
}

func (c *Concurrent) allocSlow(n int) ([]byte, error) {
	s := c.loadState()
	defer runtime.KeepAlive(s) // or its account could be closed before the charge
	switch {
	case s.closed.Load():
		return nil, addName(account.ErrUsedAfterClose)
	case n < 0 || n > math.MaxInt-account.ChunkAlign:
		return nil, addName(bump.CountError(n, 1))
	case n == 0:
		return []byte{}, nil
	}
	size := xunsafe.AlignUp(n, account.ChunkAlign)
	if b := s.refill(size); b != nil {
		return b[:n:n], nil
	}
	b, err := s.chunks.AllocZeroed(size)
	if err != nil {
		return nil, addName(err)
	}
	return b[:n:n], nil
}

// refill cuts a new lane for this processor, and returns its first size bytes.
// It returns nil if the request should go to the chunk.
func (s *concurrentState) refill(size int) []byte {
	length := xunsafe.AlignDown(int(min(max(s.chunks.Held()/16, leastRefill), mostRefill)), account.ChunkAlign)
	if size > length/4 || !s.hasLane() {
		return nil
	}
	b, err := s.chunks.AllocZeroed(length)
	if err != nil {
		return nil
	}
	id := xunsafe.Pin()
	if id < len(s.lanes) {
		l := &s.lanes[id]
		l.base, l.off, l.end = unsafe.Pointer(unsafe.SliceData(b)), size, length
	}
	xunsafe.Unpin(id)
	return b
}

// hasLane is false on a processor that a call of GOMAXPROCS has added.
func (s *concurrentState) hasLane() bool {
	if len(s.lanes) == 0 {
		return false
	}
	id := xunsafe.Pin()
	xunsafe.Unpin(id)
	return id < len(s.lanes)
}

// CloneString returns a copy of s in the arena, whose bytes change after Reset.
func (c *Concurrent) CloneString(s string) string { return must(c.TryCloneString(s)) }

// TryCloneString is CloneString that returns an error in place of panicking.
func (c *Concurrent) TryCloneString(s string) (string, error) {
	clone, err := c.TryAlloc(len(s))
	copy(clone, s)
	return xunsafe.String(clone), err
}

// ConcurrentNew returns a pointer to a zero T in c. It panics with
// [memyard.ErrHasPointers] if T holds pointers.
func ConcurrentNew[T any](c *Concurrent) *T {
	size := int(unsafe.Sizeof(*new(T)))
	if size == 0 || xunsafe.HasPointers[T]() {
		return must(TryConcurrentNew[T](c))
	}
	return (*T)(unsafe.Pointer(unsafe.SliceData(c.Alloc(size))))
}

// TryConcurrentNew is [ConcurrentNew] that returns an error in place of panicking.
func TryConcurrentNew[T any](c *Concurrent) (*T, error) {
	one, err := TryConcurrentMakeSlice[T](c, 1, 1)
	if err != nil {
		return nil, err
	}
	return &one[0], nil
}

// ConcurrentMakeSlice is [MakeSlice] for a concurrent arena. It panics with
// [memyard.ErrHasPointers] if T holds pointers.
func ConcurrentMakeSlice[T any](c *Concurrent, length, capacity int) []T {
	return must(TryConcurrentMakeSlice[T](c, length, capacity))
}

// TryConcurrentMakeSlice is [ConcurrentMakeSlice] that returns an error in place
// of panicking.
func TryConcurrentMakeSlice[T any](c *Concurrent, length, capacity int) ([]T, error) {
	if xunsafe.HasPointers[T]() {
		return nil, hasPointers[T]("live in a concurrent arena")
	}
	if err := checkLength(length, capacity); err != nil {
		return nil, addName(err)
	}
	size, ok := xunsafe.ArraySize[T](capacity)
	if !ok {
		return nil, addName(bump.CountError(capacity, int(unsafe.Sizeof(*new(T)))))
	}
	b, err := c.TryAlloc(size)
	switch {
	case err != nil:
		return nil, err
	case size == 0:
		return make([]T, length, capacity), nil
	default:
		return xunsafe.Cast[T](b)[:length], nil
	}
}

// Reset frees every allocation and keeps up to [Options.MaxRetained] bytes of
// chunks. Its cost does not depend on the number of allocations.
func (c *Concurrent) Reset() {
	s := c.loadState()
	if s.closed.Load() {
		panic(addName(account.ErrUsedAfterClose))
	}
	clear(s.lanes)
	if s.chunks.Reset(); s.chunks.Spare() > 0 {
		s.account.NoteIdle()
	}
	runtime.KeepAlive(s) // or its account could be closed before the refunds
}

// Close frees every allocation and gives back every chunk. It may be repeated;
// any later allocation fails with [memyard.ErrClosed].
func (c *Concurrent) Close() error {
	if s := c.loadState(); !s.closed.Swap(true) {
		clear(s.lanes)
		s.chunks.TrimTo(0)
		s.account.Close()
		runtime.KeepAlive(s)
	}
	return nil
}

// Stats returns the arena's figures. Used includes what waits in the lanes.
func (c *Concurrent) Stats() Stats {
	s := c.loadState()
	if s.closed.Load() {
		return Stats{}
	}
	return Stats{Used: int64(s.chunks.Used()), Committed: s.chunks.Held(), Chunks: len(s.chunks.ChunkSizes())}
}
