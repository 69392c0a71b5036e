// Package slotmap keeps objects of one type behind small checked handles. A
// handle to a freed object finds nothing, where a pointer would find whatever
// came next. Handles hold no Go pointer, so objects that link to each other by
// handle are invisible to the collector, however many there are.
//
// # Design
//
// Objects lie in slots, in chunks of up to 64 KiB that never move. Each slot has a
// generation, which is odd while it is occupied and only ever rises. A handle is a
// slot's index and generation, scrambled with a random key of its map. Get is three
// comparisons and a few loads, inlined into its caller.
//
// New takes the slot that was freed last, or else the one at the top: the lowest
// that has not been used since Reset. A handle at or above the top is stale, so
// Reset lowers the top to zero and leaves the generations alone.
//
// A slot whose generation runs out, after two thousand million objects, is never
// used again. When Trim gives back a chunk it remembers the highest generation
// there, and a later chunk in that place starts above it.
package slotmap

import (
	"fmt"
	"iter"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/engine/shape"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A Handle names one object of one [Map]. It is 8 bytes, comparable and free of Go
// pointers. The zero value is never valid, and a handle of one map is valid in
// another with a chance of at most one in 2^31.
type Handle[T any] struct{ bits uint64 }

// IsZero reports whether h is the zero value.
func (h Handle[T]) IsZero() bool { return h.bits == 0 }

// Options configure a [Map]. Zero fields mean the defaults.
type Options struct {
	// Name identifies the map in diagnostics.
	Name string

	// Budget is charged for every chunk, whether of Go memory or not.
	Budget *memyard.Budget

	// Backing supplies the chunks in place of the Go heap. T must then hold no
	// pointers, and the map must be closed.
	Backing memyard.Allocator

	// Debug.Report gets the finding if a map with a Backing is dropped without Close.
	// Handles are always checked, and chunks by the checks of the Backing.
	Debug memyard.Debug
}

// A Map owns up to 2^31 objects, less one chunk. A pointer to one is valid until
// that object is freed, or Reset or Close; unlike a handle it is not checked.
//
// One goroutine may call a Map at a time, except that any number may call Get, Len
// and All while none changes it. The zero value is ready, and needs no Close. A
// copy of one that was made by NewMap, or has been used, panics at its first call.
type Map[T any] struct {
	_ [0]sync.Mutex // has go vet report a copy

	self   *Map[T] // tells a copy from the original; nil until the zero value has a chunk
	key    uint64
	chunks []unsafe.Pointer // nil where Trim has taken one

	topChunk unsafe.Pointer // holds the slots from top to end, if there are any

	top    uint32 // no slot from here on is occupied
	end    uint32 // the slots from top to here are in one chunk, which exists
	free   uint32 // the index of the slot that was freed last, plus 1; 0 if none
	vacant uint32 // slots below top that are not occupied

	floors  []uint32 // for each missing chunk, the generation that its slots have reached
	missing []uint32 // the missing chunks below top that can be made again, highest first
	held    int      // chunks that exist

	// first is where All starts. Readers may move it, so it is atomic.
	first atomic.Uint32

	supply  *account.Supply
	account *account.Account
	closed  bool
}

type slot[T any] struct {
	generation uint32
	nextFree   uint32 // as Map.free
	value      T
}

const (
	// overflow follows the last generation that an object can have.
	overflow = 1<<32 - 1
	// spent is the generation of a slot that is never used again.
	spent = overflow - 1
)

// NewMap returns an empty map. It panics with [memyard.ErrHasPointers] if there
// is a Backing and T holds pointers.
func NewMap[T any](o Options) *Map[T] {
	if o.Backing != nil && xunsafe.HasPointers[T]() {
		panic(fmt.Errorf("slotmap: %w, so it cannot have a Backing: %s; leave the Backing out", memyard.ErrHasPointers, shape.DescribePointer[T]()))
	}
	m := new(Map[T])
	m.self = m
	m.account = account.Open(m, account.Options[Map[T]]{Kind: "slotmap.Map", Sampler: sampler.New(o.Debug), Name: o.Name, Budget: o.Budget, Backing: o.Backing})
	m.supply = account.NewSupply(m.account, 0)
	return m
}

var errNil = fmt.Errorf("slotmap: %w: the map is nil; make one with NewMap", memyard.ErrInvalidArgument)

var errCopied = account.Copied("slotmap.Map")

// mustExist takes the place of the compiler's own test for nil.
func (m *Map[T]) mustExist() {
	if m == nil {
		panic(errNil)
	}
}

// mustBeUsable also refuses a copy. The fast paths call it only once they have failed.
func (m *Map[T]) mustBeUsable() {
	if m.mustExist(); m.self != m && m.self != nil {
		panic(errCopied)
	}
}

// New adds a zero T and returns its handle and its address.
func (m *Map[T]) New() (h Handle[T], value *T) {
	value = xunsafe.Inline(func() *T {
		m.mustExist()
		// The two kinds of candidate have a branch each, so that neither tests m.free twice.
		switch {
		case m.self != m:
		case m.free != 0:
			if s := m.slot(m.free - 1); s.next() != overflow {
				h = m.occupy(m.free-1, s)
				setZero(&s.value)
				return &s.value
			}
		case m.top != m.end:
			if s := slotIn[T](m.topChunk, m.top); s.next() != overflow {
				h = m.occupy(m.top, s)
				setZero(&s.value)
				return &s.value
			}
		}
		h, value = m.newSlow()
		return value
	})
	return h, value
}

//go:noinline
func (m *Map[T]) newSlow() (Handle[T], *T) {
	h, value, err := m.TryNew()
	if err != nil {
		panic(err)
	}
	return h, value
}

// TryNew is New that returns an error in place of panicking.
func (m *Map[T]) TryNew() (Handle[T], *T, error) {
	m.mustBeUsable()
	for {
		index := m.candidate()
		if index == m.end {
			if err := m.grow(); err != nil {
				return Handle[T]{}, nil, fmt.Errorf("slotmap: %w", err)
			}
		} else if s := m.slot(index); s.next() != overflow {
			setZero(&s.value)
			return m.occupy(index, s), &s.value, nil
		} else {
			m.take(s)
			s.generation = spent
			m.vacant++
		}
	}
}

// next returns the generation of the slot's next object. After Reset the present
// one may be odd.
func (s *slot[T]) next() uint32 { return (s.generation + 1) | 1 }

// candidate returns the slot that New takes next, or the end if a chunk is needed.
func (m *Map[T]) candidate() uint32 {
	if m.free != 0 {
		return m.free - 1
	}
	return m.top
}

// take removes the candidate from the free slots and counts it as occupied.
func (m *Map[T]) take(candidate *slot[T]) {
	if m.free != 0 {
		m.free = candidate.nextFree
		m.vacant--
	} else {
		m.top++
	}
}

func (m *Map[T]) occupy(index uint32, candidate *slot[T]) Handle[T] {
	generation := candidate.next()
	m.take(candidate)
	candidate.generation = generation
	return Handle[T]{m.encode(index, generation)}
}

// setZero assigns where that is quickest. A large zero value would be built on the
// heap first.
func setZero[T any](p *T) {
	if unsafe.Sizeof(*p) <= 256 {
		*p = *new(T)
	} else {
		clear(unsafe.Slice(p, 1))
	}
}

func (m *Map[T]) encode(index, generation uint32) uint64 {
	return (uint64(generation)<<32 | uint64(index)) ^ m.key
}

func (m *Map[T]) decode(h Handle[T]) (index, generation uint32) {
	bits := h.bits ^ m.key
	return uint32(bits), uint32(bits >> 32)
}

// Get returns the address of h's object, or nil if h is stale.
func (m *Map[T]) Get(h Handle[T]) *T {
	return xunsafe.Inline(func() *T {
		m.mustExist()
		index, generation := m.decode(h)
		if m.self == m && index < m.top {
			if chunk := m.chunkOf(index); chunk != nil && slotIn[T](chunk, index).generation == generation {
				return &slotIn[T](chunk, index).value
			}
		}
		m.mustBeUsable()
		return nil
	})
}

// Free removes h's object and reports whether there was one. What the object
// referred to can then be collected.
func (m *Map[T]) Free(h Handle[T]) bool {
	return xunsafe.Inline(func() bool {
		m.mustExist()
		index, generation := m.decode(h)
		if m.self != m || index >= m.top || m.chunkOf(index) == nil {
			m.mustBeUsable()
			return false
		}
		s := m.slot(index)
		if s.generation != generation {
			return false
		}
		if xunsafe.HasPointers[T]() {
			setZero(&s.value)
		}
		s.generation++
		s.nextFree, m.free = m.free, index+1
		m.vacant++
		return true
	})
}

// Len returns the number of objects.
func (m *Map[T]) Len() int {
	m.mustBeUsable()
	return int(m.top - m.vacant)
}

// All yields each object's handle and address, in no set order. The loop may change
// the map: an object that is freed before its turn is not yielded, and one that is
// added may or may not be. It takes time in proportion to the slots in use, free
// ones included. A loop that stops early has the next one start at the first object
// that it found, so taking one object at a time until none is left is linear too.
func (m *Map[T]) All() iter.Seq2[Handle[T], *T] {
	return func(yield func(Handle[T], *T) bool) {
		if m.Len() == 0 {
			return
		}
		start := m.occupiedFrom(m.first.Load())
		// The first turn goes from start to the top, and the second from 0 to start.
		for from, to := start, uint32(indexLimit); to != 0; from, to = 0, from {
			for index := from; index < m.top && index < to; index++ {
				if chunk := m.chunkOf(index); chunk == nil {
					index |= chunkSlots[T]() - 1
				} else if s := slotIn[T](chunk, index); s.isOccupied() && !yield(Handle[T]{m.encode(index, s.generation)}, &s.value) {
					m.startAt(start)
					return
				}
			}
		}
	}
}

// occupiedFrom returns the first occupied slot from index on, going round at the top.
// The map must not be empty.
func (m *Map[T]) occupiedFrom(index uint32) uint32 {
	for ; ; index++ {
		if index >= m.top {
			index = 0
		}
		if chunk := m.chunkOf(index); chunk == nil {
			index |= chunkSlots[T]() - 1
		} else if slotIn[T](chunk, index).isOccupied() {
			return index
		}
	}
}

// startAt writes only a change, so that readers can share the cache line.
func (m *Map[T]) startAt(index uint32) {
	if m.first.Load() != index {
		m.first.Store(index)
	}
}

// isOccupied is meaningful below the top.
func (s *slot[T]) isOccupied() bool { return s.generation&1 != 0 }

// Reset frees every object and keeps the chunks. It takes constant time unless T holds
// pointers. Such objects are cleared, so that what they referred to can be collected.
func (m *Map[T]) Reset() {
	m.mustBeUsable()
	if m.closed {
		panic(fmt.Errorf("slotmap: %w; close the map only after its last use", memyard.ErrClosed))
	}
	if xunsafe.HasPointers[T]() {
		m.clearObjects()
	}
	m.top, m.end, m.free, m.vacant, m.missing = 0, 0, 0, 0, m.missing[:0]
	m.startAt(0)
}

// Stats are the figures of one map.
type Stats struct {
	Live      int64 // the size of T times Len
	Committed int64 // total size of the chunks
}

// Stats returns the map's figures.
func (m *Map[T]) Stats() Stats {
	return Stats{
		Live:      int64(m.Len()) * int64(unsafe.Sizeof(*new(T))),
		Committed: int64(m.held) * int64(chunkBytes[T]()),
	}
}

// Close frees every object and gives back every chunk. It may be repeated. Every
// handle is then stale, and New and Reset panic with [memyard.ErrClosed].
func (m *Map[T]) Close() error {
	m.mustBeUsable()
	for number := range m.chunks {
		m.releaseChunk(number)
	}
	m.account.Close()
	*m = Map[T]{closed: true}
	return nil
}
