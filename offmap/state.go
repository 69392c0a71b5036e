package offmap

import (
	"fmt"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

var (
	errClosed    = fmt.Errorf("offmap: %w (or of a nil or zero map; make one with New, NewBytes or NewConcurrent)", memyard.ErrClosed)
	errCopied    = fmt.Errorf("offmap: %w: the map was copied by value; keep the pointer that New or NewBytes returned", memyard.ErrInvalidArgument)
	errNilFunc   = fmt.Errorf("offmap: %w: the function is nil; pass one", memyard.ErrInvalidArgument)
	errDisturbed = fmt.Errorf("offmap: %w: a key was added, or the map was grown or trimmed, during iteration; collect such changes and make them after the loop",
		memyard.ErrInvalidArgument)
	errConcurrentWrites = fmt.Errorf("offmap: %w: concurrent map writes; guard the map with a lock, or use offmap.Concurrent",
		memyard.ErrInvalidArgument)
	errConcurrentRead = fmt.Errorf("offmap: %w: concurrent map read and map write; guard the map with a lock, or use offmap.Concurrent",
		memyard.ErrInvalidArgument)
	errKeyChanged = fmt.Errorf("offmap: %w: the function of Update changed the bytes of its key; give the key a buffer of its own",
		memyard.ErrInvalidArgument)
	errWriteInUpdate = fmt.Errorf("offmap: %w: a write during Update, from its function or as concurrent map writes; write after Update returns",
		memyard.ErrInvalidArgument)
)

// A state says what a Bytes or a Map is doing. It catches most goroutines that
// share a map without a lock, as Go's map does. Its loads and stores are plain, since
// an atomic one would wait for every cache miss before it.
type state struct {
	self *state // tells a copy of the map from the original
	now  activity
}

type activity uint8

// A map may be read from idle on.
const (
	closed activity = iota // or never opened
	writing
	idle
	updating // a write whose caller's function may read the map
)

// stateOfNil is the state of every nil map. Nothing writes to a closed state.
var stateOfNil state

func (s *state) open() { s.self, s.now = s, idle }

// wasMade reports false for a nil or zero map, and panics for a copy.
func (s *state) wasMade() bool {
	if s.self != s && s.self != nil {
		panic(errCopied)
	}
	return s.self != nil
}

func (s *state) isOpen() bool { return s.wasMade() && s.now != closed }

func (s *state) isReadable() bool { return s.self == s && s.now >= idle }

// checkRead panics unless the map may be read.
func (s *state) checkRead() {
	if !s.isReadable() {
		s.refuseRead()
	}
}

// begin starts a write, or returns false if the map is closed.
func (s *state) begin(write activity) bool {
	return xunsafe.Inline(func() bool {
		if now := s.now; now != idle || s.self != s {
			return s.refuseWrite(now)
		}
		s.now = write
		return true
	})
}

// mustBegin starts a write that has no error to return.
func (s *state) mustBegin() {
	if !s.begin(writing) {
		panic(errClosed)
	}
}

// end ends a write. Of two that began at the same moment, the later to end finds
// that the other has reset the state.
func (s *state) end(write activity) {
	if s.now != write {
		panic(errConcurrentWrites)
	}
	s.now = idle
}

func (s *state) refuseRead() {
	if !s.isOpen() {
		panic(errClosed)
	}
	panic(errConcurrentRead)
}

func (s *state) refuseWrite(now activity) bool {
	if !s.isOpen() {
		return false
	}
	if now == updating {
		panic(errWriteInUpdate)
	}
	panic(errConcurrentWrites)
}
