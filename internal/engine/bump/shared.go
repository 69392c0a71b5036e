package bump

import (
	"sync/atomic"
	"unsafe"

	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A Shared hands out pointer-free bytes to many goroutines at once. They never move,
// and are valid until Reset or TrimTo. Those two need exclusive use; any goroutine
// may call the rest.
//
// An allocation is one atomic addition to the cursor of the current chunk. A
// goroutine whose sum passes the chunk's end takes a lock and moves on to another
// chunk. A cursor is cleared only when its chunk is entered, so Reset takes
// constant time unless it has chunks to release.
type Shared struct {
	current atomic.Pointer[sharedCursor]

	held, spare atomic.Int64 // bytes of chunks, for readers that take no lock

	mu     invariant.Mutex[invariant.ArenaGrowth] // guards chunks
	chunks Arena                                  // only its raw store is used, and not that store's cursor
}

// A sharedCursor belongs to one chunk. A goroutine that is late in noticing a move
// to the next chunk can then add to it without harm.
type sharedCursor struct {
	bytes []byte
	dirty bool // the chunk was in use before the last Reset

	// used passes len(bytes) when a request does not fit. It has a cache line to
	// itself, so that reading the fields above costs no second transfer.
	_    [64]byte
	used atomic.Uint64
	_    [56]byte
}

// noChunk refuses every addition, and so is never written.
var noChunk sharedCursor

// NewShared returns an arena that has no chunk yet.
func NewShared(p Policy, from Source) *Shared {
	s := new(Shared)
	p.KeepSmall = true // or the current chunk could be released under another goroutine
	s.chunks.Init(p, from)
	s.current.Store(&noChunk)
	return s
}

// Start makes the first chunk now, if there is none.
func (s *Shared) Start() error { return s.leave(&noChunk, 1) }

// Alloc returns n > 0 bytes with len == cap, straight after the previous ones if
// the chunk has room. They are zero only if their chunk is new since the last
// Reset. An error is that of the Source, and loses nothing.
func (s *Shared) Alloc(n int) ([]byte, error) {
	c := s.current.Load()
	end := c.add(n)
	if end > uint64(len(c.bytes)) {
		b, _, err := s.allocSlow(c, end, n)
		return b, err
	}
	return c.before(end, n), nil
}

// AllocZeroed is Alloc for bytes that are always zero.
func (s *Shared) AllocZeroed(n int) (b []byte, err error) {
	c := s.current.Load()
	if end := c.add(n); end <= uint64(len(c.bytes)) {
		b = c.before(end, n)
	} else if b, c, err = s.allocSlow(c, end, n); err != nil {
		return nil, err
	}
	if c.dirty {
		clear(b)
	}
	return b, nil
}

// notMoved is the result of an addition that left the cursor alone.
const notMoved = 1<<64 - 1

// add moves the cursor by n bytes and returns where they end. A request that is
// larger than the chunk does not move it, so that it cannot wrap round.
func (c *sharedCursor) add(n int) uint64 {
	if uint(n-1) >= uint(len(c.bytes)) {
		return notMoved
	}
	xunsafe.HideSync()
	end := c.used.Add(uint64(n))
	xunsafe.ShowSync()
	return end
}

// before returns the n bytes of an addition that ended inside the chunk.
func (c *sharedCursor) before(end uint64, n int) []byte {
	start := unsafe.Add(unsafe.Pointer(unsafe.SliceData(c.bytes)), int(end)-n)
	return unsafe.Slice((*byte)(start), n)
}

// allocSlow follows an addition on c that ended past the chunk. It also returns the
// cursor of the chunk that the bytes are in.
func (s *Shared) allocSlow(c *sharedCursor, end uint64, n int) ([]byte, *sharedCursor, error) {
	if n <= 0 {
		panic("bump: size is not positive")
	}
	for end > uint64(len(c.bytes)) {
		c.undoAdd(end, n)
		if err := s.leave(c, n); err != nil {
			return nil, nil, err
		}
		c = s.current.Load()
		end = c.add(n)
	}
	return c.before(end, n), c, nil
}

// undoAdd undoes an addition that failed, so that the chunk's tail is not lost if no
// new chunk can be had. Only the addition that crossed the end does so: every addition
// since has failed too, and holds nothing.
func (c *sharedCursor) undoAdd(end uint64, n int) {
	if start := end - uint64(n); end != notMoved && start <= uint64(len(c.bytes)) {
		c.used.Store(start)
	}
}

// leave moves on from full to a chunk of at least n bytes, unless another
// goroutine has moved on already.
func (s *Shared) leave(full *sharedCursor, n int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current.Load() != full {
		return nil
	}
	isNew, err := s.chunks.advance(&s.chunks.raw, n, Zeroed)
	if err != nil {
		s.count() // spares may have gone
		return err
	}
	s.publish(0, !isNew)
	return nil
}

// publish has goroutines allocate from the raw store's current chunk, from off on.
func (s *Shared) publish(off int, dirty bool) {
	s.count()
	c := s.chunks.raw.current
	if c == nil {
		s.current.Store(&noChunk)
		return
	}
	if c.shared == nil {
		c.shared = &sharedCursor{bytes: unsafe.Slice((*byte)(c.base), c.size)}
	}
	c.shared.dirty = dirty
	c.shared.used.Store(uint64(off))
	s.current.Store(c.shared)
}

func (s *Shared) count() {
	raw := &s.chunks.raw
	s.held.Store(int64(s.chunks.held))
	s.spare.Store(int64(s.chunks.held - raw.behind - raw.end))
}

// Reset starts over at the first chunk. It keeps the chunks that the policy allows,
// and clears none of them.
func (s *Shared) Reset() {
	if s.chunks.needsFullReset {
		s.fullReset()
	} else if c := s.current.Load(); c != &noChunk {
		c.used.Store(0)
	}
}

func (s *Shared) fullReset() {
	s.mu.Lock() // against TryReleaseSpares
	defer s.mu.Unlock()
	s.chunks.fullReset()
	s.publish(0, true)
}

// TryReleaseSpares releases the chunks that have not been used since Reset, or
// reports that it would have had to wait. It may be called at any time.
func (s *Shared) TryReleaseSpares() bool {
	if !s.mu.TryLock() {
		return false
	}
	defer s.mu.Unlock()
	s.chunks.releaseSpares()
	s.count()
	return true
}

// Spare returns what TryReleaseSpares would release. It may be called at any time.
func (s *Shared) Spare() int64 { return s.spare.Load() }

// TrimTo keeps the leading chunks whose total stays below limit and frees the
// rest, in use or not. TrimTo(0) frees them all. The arena stays usable.
func (s *Shared) TrimTo(limit int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	raw := &s.chunks.raw
	var last position // in the last chunk that is kept
	keepsCurrent, total := false, 0
	for c := raw.first; c != nil && c.size < limit-total; c = c.next {
		last = position{c, c.size, total}
		total += c.size
		keepsCurrent = keepsCurrent || c == raw.current
	}
	if !keepsCurrent {
		raw.moveTo(last)
		s.chunks.needsFullReset = true
		s.publish(last.off, true)
	}
	s.chunks.releaseAfter(raw, last.chunk)
	s.count()
}

// Used returns the bytes consumed since Reset. A chunk that was left behind
// counts in full.
func (s *Shared) Used() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.current.Load()
	return s.chunks.raw.behind + int(min(c.used.Load(), uint64(len(c.bytes))))
}

// Held returns the total size of the chunks. It may be called at any time, even
// during Reset or TrimTo.
func (s *Shared) Held() int64 { return s.held.Load() }

// ChunkSizes returns the size of each chunk, in the order of their use.
func (s *Shared) ChunkSizes() []int {
	s.mu.Lock()
	defer s.mu.Unlock()
	sizes := make([]int, 0, s.chunks.chunks)
	for c := s.chunks.raw.first; c != nil; c = c.next {
		sizes = append(sizes, c.size)
	}
	return sizes
}
