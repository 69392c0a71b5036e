// Package extent allocates ranges of offsets: in a file, a device
// buffer or a slab. It touches none of the memory that it manages.
//
// # Which one?
//
//   - [Segregated] is the fastest, and packs nearly as well as BestFit. Start there.
//   - [FirstFit] keeps data at low offsets, so that a file can be truncated.
//   - [BestFit] always takes the smallest range that fits.
//   - [Buddy] aligns each block to its size, and remembers the blocks.
//
// # Design
//
// The first three record only the free ranges, merged with their neighbours, so
// any part of an allocation can be freed, or several at once. A range that
// overlaps a free one is a double free. The metadata grows with the number of free
// ranges, whatever the managed size, and keeps its room for reuse, so a warm
// allocator makes no Go allocation. Records link by index, which leaves the
// collector nothing to scan.
//
// The trees of FirstFit, BestFit and Buddy have up to 32 ranges in each node, so
// that they stay in the cache. The range at the end of the space is kept apart
// and costs no search.
//
// Only one goroutine may call an allocator at a time, even to find or list. The
// zero value of each manages nothing, and a copy of any other panics at its first call.
package extent

import (
	"errors"
	"fmt"
	"iter"
	"sync"

	"github.com/memyard/memyard"
)

// ErrInUse is the error for AllocAt of a range that is not wholly free.
var ErrInUse = errors.New("range is in use")

// An Allocator manages the offsets from 0 up to its size. A call that fails
// leaves the free ranges as they were. An empty range is always available, and
// freeing one does nothing.
type Allocator interface {
	// Alloc takes a range. It fails only if nothing fits or size is negative.
	Alloc(size int64) (offset int64, ok bool)

	// AllocAt takes the given range, as when rebuilding the state of a reopened
	// file. The error wraps [ErrInUse], or [memyard.ErrInvalidArgument] for a
	// range that is negative or outside.
	AllocAt(offset, size int64) error

	// Find returns what Alloc would, without taking it.
	Find(size int64) (offset int64, ok bool)

	// Free gives a range back. The error wraps [memyard.ErrDoubleFree] if any of
	// it is free, [memyard.ErrInvalidFree] if it reaches outside, or
	// [memyard.ErrInvalidArgument] if size is negative.
	Free(offset, size int64) error

	// FreeSize returns the sum of the free ranges.
	FreeSize() int64

	// FreeRanges yields the offset and size of each free range, merged and in
	// ascending order. The loop may allocate and free: it goes on with what is
	// then free beyond the range it last saw.
	FreeRanges() iter.Seq2[int64, int64]
}

var errNil = fmt.Errorf("extent: %w: the allocator is nil; make one with a constructor such as NewSegregated", memyard.ErrInvalidArgument)

var errCopied = fmt.Errorf("extent: %w: the allocator was copied by value; keep the pointer that its constructor returned", memyard.ErrInvalidArgument)

// An origin tells a copy of an allocator from the original, with which it shares only a part
// of its records.
type origin struct {
	_    [0]sync.Mutex // has go vet report a copy
	self *origin       // nil in a zero allocator
}

func (o *origin) init() { o.self = o }

func (o *origin) refuseCopy() {
	if o.self != o && o.self != nil {
		panic(errCopied)
	}
}

func checkManagedSize(size int64) {
	if size < 0 {
		panic(fmt.Errorf("extent: %w: size %d is negative; pass 0 or more", memyard.ErrInvalidArgument, size))
	}
}

// isProper reports whether a range is not empty and lies within [0, limit).
func isProper(offset, size, limit int64) bool {
	return offset >= 0 && size > 0 && size <= limit-offset
}

// improperRange returns the result for a range that is not proper: nil if it is
// merely empty, and the error outside if that is where it reaches.
func improperRange(offset, size, limit int64, outside error) error {
	switch {
	case size < 0:
		return fmt.Errorf("extent: %w: size %d is negative", memyard.ErrInvalidArgument, size)
	case offset < 0 || size > limit-offset:
		return fmt.Errorf("extent: %w: %d units at %d reach outside the %d managed", outside, size, offset, limit)
	}
	return nil
}

func alreadyFree(offset, size int64) error {
	return fmt.Errorf("extent: %w: some of the %d units at %d are free already; free each range once", memyard.ErrDoubleFree, size, offset)
}

func inUse(offset, size int64) error {
	return fmt.Errorf("extent: %w: some of the %d units at %d are allocated", ErrInUse, size, offset)
}
