// Package bump hands out consecutive bytes to many goroutines at once and takes
// them all back together. It is the engine of arena.Concurrent and of the
// Allocator in compat/z.
//
// An allocation is one atomic addition to the count of the current chunk. The
// goroutine whose sum passes the chunk's end takes a lock and moves on to a kept
// chunk or a new one. Nothing is recorded for each allocation, and a chunk's
// count is cleared only when it is entered, so Reset takes constant time.
package bump

import (
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Options say where an Arena's chunks come from and how large they are.
type Options struct {
	From memyard.Allocator

	// The first chunk has FirstChunk > 0 bytes. Each later one is twice the last,
	// doubled further until the request fits, up to MaxChunk. A larger request
	// gets a chunk of exactly its size.
	FirstChunk, MaxChunk int
}

// An Arena owns its chunks, which never move. A slice from it is valid until
// Reset or TrimTo. Those two need exclusive use; any goroutine may call the rest.
type Arena struct {
	current   atomic.Pointer[chunk]
	allocated atomic.Int64
	options   Options

	mu     invariant.Mutex[invariant.ArenaGrowth] // guards the rest against callers that grow the arena
	chunks []*chunk
	open   int // chunks[:open] are in use
	behind int // bytes in the chunks that are in use but not current
}

type chunk struct {
	bytes []byte
	dirty bool // has been in use before the last Reset

	// used passes len(bytes) when a request does not fit. It has a cache line to
	// itself, so that reading the fields above costs no second transfer.
	_    [64]byte
	used atomic.Uint64
	_    [56]byte
}

// New returns an arena that has no chunk yet.
func New(o Options) *Arena {
	a := &Arena{options: o}
	a.current.Store(new(chunk))
	return a
}

// Start makes the first chunk now, if there is none.
func (a *Arena) Start() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.open > 0 {
		return nil
	}
	return a.advance(1)
}

// Alloc returns n > 0 bytes with len == cap, straight after the previous ones if
// the chunk has room. They are zero only if their chunk is new since the last
// Reset. An error is that of Options.From, and loses nothing.
func (a *Arena) Alloc(n int) ([]byte, error) {
	c := a.current.Load()
	end := c.claim(n)
	if end > uint64(len(c.bytes)) {
		b, _, err := a.allocSlow(c, end, n)
		return b, err
	}
	return c.before(end, n), nil
}

// AllocZeroed is Alloc for bytes that are always zero.
func (a *Arena) AllocZeroed(n int) (b []byte, err error) {
	c := a.current.Load()
	if end := c.claim(n); end <= uint64(len(c.bytes)) {
		b = c.before(end, n)
	} else if b, c, err = a.allocSlow(c, end, n); err != nil {
		return nil, err
	}
	if c.dirty {
		clear(b)
	}
	return b, nil
}

// notClaimed is the result of a claim that left the count alone.
const notClaimed = 1<<64 - 1

// claim counts n more bytes as used and returns where they end. Leaving out what
// could never fit keeps the count from wrapping round.
func (c *chunk) claim(n int) uint64 {
	if uint(n-1) >= uint(len(c.bytes)) {
		return notClaimed
	}
	xunsafe.HideSync()
	end := c.used.Add(uint64(n))
	xunsafe.ShowSync()
	return end
}

// before returns the n bytes that a claim which ended inside the chunk has won.
func (c *chunk) before(end uint64, n int) []byte {
	start := unsafe.Add(unsafe.Pointer(unsafe.SliceData(c.bytes)), int(end)-n)
	return unsafe.Slice((*byte)(start), n)
}

// allocSlow follows a claim on c that ended past the chunk. It also returns the
// chunk that the bytes are in.
func (a *Arena) allocSlow(c *chunk, end uint64, n int) ([]byte, *chunk, error) {
	if n <= 0 {
		panic("bump: size is not positive")
	}
	for end > uint64(len(c.bytes)) {
		c.unclaim(end, n)
		if err := a.leave(c, n); err != nil {
			return nil, nil, err
		}
		c = a.current.Load()
		end = c.claim(n)
	}
	return c.before(end, n), c, nil
}

// unclaim undoes a claim that failed, so that the chunk's tail is not lost if no
// new chunk can be had. Only the claim that crossed the end does so: every claim
// since has failed too, and holds nothing.
func (c *chunk) unclaim(end uint64, n int) {
	if start := end - uint64(n); end != notClaimed && start <= uint64(len(c.bytes)) {
		c.used.Store(start)
	}
}

// leave moves on from full to a chunk of at least n bytes, unless another
// goroutine has moved on already.
func (a *Arena) leave(full *chunk, n int) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.current.Load() != full {
		return nil
	}
	return a.advance(n)
}

// advance enters a chunk of at least n bytes. Chunks stay in the order of their
// use, so that the same requests after Reset find the same chunks.
func (a *Arena) advance(n int) error {
	spare := slices.IndexFunc(a.chunks[a.open:], func(c *chunk) bool { return len(c.bytes) >= n })
	if spare >= 0 {
		a.chunks[a.open+spare].reuse()
	} else {
		c, err := a.acquire(n)
		if err != nil {
			return err
		}
		spare = len(a.chunks) - a.open
		a.chunks = append(a.chunks, c)
	}
	c := a.chunks[a.open+spare]
	a.chunks[a.open], a.chunks[a.open+spare] = c, a.chunks[a.open]
	a.open++
	a.behind += len(a.current.Load().bytes)
	a.current.Store(c)
	return nil
}

func (c *chunk) reuse() {
	c.dirty = true
	c.used.Store(0)
}

// acquire makes a chunk of at least n bytes. If the usual size is refused it
// gives up the spare chunks, which are all too small, and asks for less.
func (a *Arena) acquire(n int) (*chunk, error) {
	for size := a.nextSize(n); ; {
		b, err := a.options.From.TryAlloc(size)
		switch {
		case err == nil:
			a.allocated.Add(int64(size))
			return &chunk{bytes: b}, nil
		case a.open < len(a.chunks):
			a.keep(a.open)
		case size > n:
			size = max(n, size/2)
		default:
			return nil, err
		}
	}
}

func (a *Arena) nextSize(n int) int {
	most := max(a.options.MaxChunk, a.options.FirstChunk)
	size, least := a.options.FirstChunk, n
	if len(a.chunks) > 0 {
		size = min(len(a.chunks[len(a.chunks)-1].bytes), most)
		least = max(n, size+1)
	}
	for size < least && size < most {
		size += min(size, most-size)
	}
	return max(size, n)
}

// keep frees all but the first count chunks.
func (a *Arena) keep(count int) {
	for len(a.chunks) > count {
		last := len(a.chunks) - 1
		b := a.chunks[last].bytes
		a.chunks[last].bytes = nil
		a.chunks = slices.Delete(a.chunks, last, last+1)
		a.allocated.Add(-int64(len(b)))
		a.options.From.Free(b)
	}
}

// Reset starts over at the first chunk. It keeps every chunk and clears none.
func (a *Arena) Reset() {
	if len(a.chunks) == 0 {
		return
	}
	first := a.chunks[0]
	first.reuse()
	if a.current.Load() != first {
		a.current.Store(first)
	}
	a.open, a.behind = 1, 0
}

// TrimTo keeps the leading chunks whose total stays below limit and frees the
// rest, in use or not. TrimTo(0) frees them all. The arena stays usable.
func (a *Arena) TrimTo(limit int) {
	count, total := 0, 0
	for count < len(a.chunks) && len(a.chunks[count].bytes) < limit-total {
		total += len(a.chunks[count].bytes)
		count++
	}
	if count < a.open {
		a.current.Store(new(chunk))
		a.open, a.behind = count, total
	}
	a.keep(count)
}

// Size returns the bytes consumed since Reset. A chunk that was left behind
// counts in full.
func (a *Arena) Size() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	c := a.current.Load()
	return a.behind + int(min(c.used.Load(), uint64(len(c.bytes))))
}

// Allocated returns the total size of the chunks. It may be called at any time,
// even during Reset or TrimTo.
func (a *Arena) Allocated() int64 { return a.allocated.Load() }

// ChunkSizes returns the size of each chunk, in the order of their use.
func (a *Arena) ChunkSizes() []int {
	a.mu.Lock()
	defer a.mu.Unlock()
	sizes := make([]int, len(a.chunks))
	for i, c := range a.chunks {
		sizes[i] = len(c.bytes)
	}
	return sizes
}
