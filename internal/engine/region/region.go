// Package region is the single-goroutine bump allocator behind arena.Arena and
// compat/arena.
//
// A Region is a set of stores, each a list of chunks with a cursor. Pointer-free
// data of every type shares the raw store, and is cleared as it is handed out. A
// type that holds pointers has a store of its own, whose chunks come from
// make([]T, n), so the collector scans them like any slice. Such a chunk is zero
// beyond its cursor, and what was used of it is cleared as []T when given up.
//
// Cursors are offsets, so that no pointer past the end of a chunk is ever formed.
// Errors carry no package name; the caller adds its own.
package region

import (
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/owner/account"
)

// A Policy says how a Region sizes, keeps and reuses its chunks.
type Policy struct {
	FirstChunk, MaxChunk int // chunks double from the one to the other; a larger request gets its own
	MaxRetained          int // bytes of chunks that Reset keeps

	NeverReuse bool // memory that is given up is left to the collector, unchanged
	Scrub      bool // with NeverReuse: not unchanged, but poisoned or cleared
	ClearLate  bool // values with pointers outlive Reset, until their chunk is next used; rules out Rewind
	KeepFirst  bool // the first raw chunk stays first even when it is too small for the first request
}

// DefaultPolicy is that of the zero Region.
func DefaultPolicy() Policy {
	return Policy{FirstChunk: 1 << 10, MaxChunk: 1 << 20, MaxRetained: 4 << 20}
}

const typeBucketBits = 5

// A Region belongs to one goroutine at a time. The zero value is ready.
type Region struct {
	_      [0]sync.Mutex // has go vet report a copy
	raw    store
	typed  [1 << typeBucketBits]*store // a chained hash table by type
	active []*store                    // the typed stores in use, in the order of first use
	marks  markStack

	// needsFullReset is false while nothing has happened since Reset but bumps in
	// the first raw chunk.
	needsFullReset bool
	state          state

	held, chunks int
	policy       Policy
	supply       *account.Supply
}

type state uint8

const (
	open state = iota
	parked
	closed
)

var errParked = fmt.Errorf("%w: the arena is back in its pool; get another", memyard.ErrClosed)

// Init sets up a zero Region. from may be nil.
func (r *Region) Init(p Policy, from *account.Supply) { r.policy, r.supply = p, from }

// Check returns an error if the region is parked or closed.
func (r *Region) Check() error {
	switch r.state {
	case parked:
		return errParked
	case closed:
		return memyard.ErrClosed
	default:
		return nil
	}
}

// Park has every allocation fail until Unpark. It follows Reset, after which only
// the raw store has room.
func (r *Region) Park() { r.state, r.raw.end = parked, 0 }

// Unpark undoes Park.
func (r *Region) Unpark() {
	r.state = open
	if c := r.raw.current; c != nil {
		r.raw.end = c.size
	}
}

// Reset gives up every allocation. The region must pass Check.
func (r *Region) Reset() {
	if r.needsFullReset {
		r.fullReset()
	} else {
		r.raw.off = 0
	}
}

func (r *Region) fullReset() {
	r.needsFullReset = false
	r.marks.reset()
	if r.policy.NeverReuse {
		r.shed(0)
	} else if r.held > r.policy.MaxRetained {
		r.shed(r.policy.MaxRetained)
	}
	r.deactivate(0)
	r.rewind(&r.raw, position{chunk: r.raw.first})
}

// Close gives back every chunk. It may be repeated.
func (r *Region) Close() {
	r.shed(0)
	r.active, r.marks, r.state = nil, markStack{}, closed
}

// deactivate empties the typed stores that came into use after the first count.
func (r *Region) deactivate(count int) {
	for _, s := range r.active[count:] {
		r.rewind(s, position{})
	}
	r.active = r.active[:count]
}

// Used returns the bytes consumed since Reset, with alignment gaps and the whole
// of each chunk that was left behind.
func (r *Region) Used() int {
	n := r.raw.used()
	for _, s := range r.active {
		n += s.used()
	}
	return n
}

// Held returns the number of chunks and their total size.
func (r *Region) Held() (chunks, bytes int) { return r.chunks, r.held }

// Contains reports whether address lies in a chunk that is in use.
func (r *Region) Contains(address uintptr) bool {
	return r.raw.contains(address) || slices.ContainsFunc(r.active, func(s *store) bool { return s.contains(address) })
}

// stores yields the raw store and then each typed one.
func (r *Region) stores() iter.Seq[*store] {
	return func(yield func(*store) bool) {
		if !yield(&r.raw) {
			return
		}
		for _, s := range &r.typed {
			for ; s != nil; s = s.sameBucket {
				if !yield(s) {
					return
				}
			}
		}
	}
}
