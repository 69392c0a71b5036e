package bump

import (
	"fmt"
	"iter"
	"slices"
	"sync"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/invariant"
)

// A Source supplies chunks. It is an *account.Supply, except in compat/z.
type Source interface {
	// Bytes returns a chunk of n > 0 bytes, aligned to [account.ChunkAlign].
	Bytes(n int, need account.Need) ([]byte, error)
	// ChargeGo accounts for a chunk that the caller will make in Go memory.
	ChargeGo(n int, need account.Need) error
	// Release undoes either.
	Release(start unsafe.Pointer, n int)
	// MightFit is false if releasing spare bytes cannot make room for a chunk of n.
	MightFit(n, spare int) bool
}

// An Arena belongs to one goroutine at a time. The zero value is ready.
type Arena struct {
	_      [0]sync.Mutex // has go vet report a copy
	self   *Arena        // set by Init; the fast paths fail in a copy, whose cursor is not shared
	raw    store
	typed  [1 << typeBucketBits]*store // a chained hash table by type
	active []*store                    // the typed stores in use, in the order of first use
	marks  markStack

	// needsFullReset is false while all that has happened since Reset is that the
	// cursor has moved within the first raw chunk.
	needsFullReset bool
	state          state

	held, chunks int
	policy       Policy
	source       Source
}

type state uint8

const (
	open state = iota
	suspended
	closed
)

var errSuspended = fmt.Errorf("%w: the arena is back in its pool; get another", memyard.ErrClosed)

// Init sets up a zero Arena.
func (a *Arena) Init(p Policy, from Source) { a.self, a.policy, a.source = a, p, from }

// RefuseCopy panics if a was copied after Init. compat/arena does not call it, because
// the programs of its original may move an arena.
func (a *Arena) RefuseCopy() {
	if a.self != a && a.self != nil {
		panic(errCopied)
	}
}

var errCopied = account.Copied("arena.Arena")

// Check returns an error if the arena is suspended or closed.
func (a *Arena) Check() error {
	switch a.state {
	case suspended:
		return errSuspended
	case closed:
		return account.ErrUsedAfterClose
	default:
		return nil
	}
}

// Suspend has every allocation fail until Resume. It follows Reset, after which only
// the raw store has room.
func (a *Arena) Suspend() { a.state, a.raw.end = suspended, 0 }

// Resume undoes Suspend.
func (a *Arena) Resume() {
	a.state = open
	if c := a.raw.current; c != nil {
		a.raw.end = c.size
	}
}

// Reset gives up every allocation. The arena must pass Check.
func (a *Arena) Reset() {
	if a.needsFullReset {
		a.fullReset()
	} else {
		a.raw.off = 0
	}
}

func (a *Arena) fullReset() {
	if invariant.Enabled {
		a.verify()
		defer a.verify()
	}
	a.needsFullReset = false
	a.marks.reset()
	if a.policy.NeverReuse {
		a.releaseBeyond(0)
	} else if a.held > a.policy.MaxRetained {
		a.releaseBeyond(a.policy.MaxRetained)
	}
	a.deactivate(0)
	a.rewind(&a.raw, position{chunk: a.raw.first})
}

// Close gives back every chunk. It may be repeated.
func (a *Arena) Close() {
	if invariant.Enabled {
		a.verify()
	}
	a.releaseBeyond(0)
	a.active, a.marks, a.state = nil, markStack{}, closed
}

// deactivate empties the typed stores that came into use after the first count.
func (a *Arena) deactivate(count int) {
	for _, s := range a.active[count:] {
		a.rewind(s, position{})
	}
	a.active = a.active[:count]
}

// Used returns the bytes consumed since Reset, with alignment gaps and the whole
// of each chunk that was left behind.
func (a *Arena) Used() int {
	n := a.raw.used()
	for _, s := range a.active {
		n += s.used()
	}
	return n
}

// Held returns the number of chunks and their total size.
func (a *Arena) Held() (chunks, bytes int) { return a.chunks, a.held }

// Contains reports whether address lies in a chunk that is in use.
func (a *Arena) Contains(address uintptr) bool {
	return a.raw.contains(address) || slices.ContainsFunc(a.active, func(s *store) bool { return s.contains(address) })
}

// stores yields the raw store and then each typed one.
func (a *Arena) stores() iter.Seq[*store] {
	return func(yield func(*store) bool) {
		if !yield(&a.raw) {
			return
		}
		for _, s := range &a.typed {
			for ; s != nil; s = s.sameBucket {
				if !yield(s) {
					return
				}
			}
		}
	}
}
