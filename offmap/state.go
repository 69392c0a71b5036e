package offmap

import (
	"fmt"

	"github.com/memyard/memyard"
)

var (
	errClosed    = fmt.Errorf("offmap: %w (or of a nil or zero map; make one with New, NewBytes or NewConcurrent)", memyard.ErrClosed)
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
type state uint8

const (
	closed state = iota // or never opened
	idle
	writing
	updating // a write whose caller's function may read the map
)

// stateOfNil is the state of every nil map. Nothing writes to a closed state.
var stateOfNil = closed

// checkRead panics unless the map may be read.
func (s *state) checkRead() {
	if now := *s; now != idle && now != updating {
		refuseRead(now)
	}
}

// begin starts a write, or returns false if the map is closed.
func (s *state) begin(write state) (isOpen bool) {
	if now := *s; now != idle {
		return refuseWrite(now)
	}
	*s = write
	return true
}

// mustBegin starts a write that has no error to return.
func (s *state) mustBegin() {
	if !s.begin(writing) {
		panic(errClosed)
	}
}

// end ends a write. Of two that began at the same moment, the later to end finds
// that the other has reset the state.
func (s *state) end(write state) {
	if *s != write {
		panic(errConcurrentWrites)
	}
	*s = idle
}

func refuseRead(now state) {
	if now == closed {
		panic(errClosed)
	}
	panic(errConcurrentRead)
}

func refuseWrite(now state) (isOpen bool) {
	if now == closed {
		return false
	}
	if now == updating {
		panic(errWriteInUpdate)
	}
	panic(errConcurrentWrites)
}
