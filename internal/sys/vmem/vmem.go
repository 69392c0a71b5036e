// Package vmem gives every OS the same states of memory:
//
//	reserved   address space only; touching it may fault
//	committed  readable and writable; zero until written, and resident only once touched
//
// Reserve and Release move a mapping in and out of the first state. Commit and
// Decommit move whole pages of it between the two.
//
// Where the OS has no mappings, and under the race detector, which cannot see
// them, Go memory stands in and is kept reachable until it is released.
package vmem

import (
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"unsafe"

	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// HugePageSize is the one size of huge page that is used.
const HugePageSize = 2 << 20

var errTooLarge = errors.New("larger than the address space")

// A refusal is formatted only when it is read. Allocators fail inside
// xunsafe.HideSync, where fmt's pooled buffers would look like a race.
type refusal struct {
	doing string
	size  int
	cause error
}

func (r *refusal) Error() string { return fmt.Sprintf("%s %d bytes: %v", r.doing, r.size, r.cause) }
func (r *refusal) Unwrap() error { return r.cause }

var reserved atomic.Int64

// Reserved returns the bytes that the whole process has reserved and not released.
func Reserved() int64 { return reserved.Load() }

// Reserve returns a mapping of size > 0 bytes, rounded up to whole pages. It
// starts on a page and on a multiple of align, a power of two or 0.
func Reserve(size, align int) ([]byte, error) {
	invariant.MayBlock("calls the OS")
	b, err := reserve(size, max(align, PageSize()))
	if err != nil {
		return nil, &refusal{"mapping", size, err}
	}
	reserved.Add(int64(len(b)))
	return b, nil
}

func reserve(size, align int) ([]byte, error) {
	if size > math.MaxInt-align-PageSize() {
		return nil, errTooLarge
	}
	if err := injectedFailure(); err != nil {
		return nil, err
	}
	size = xunsafe.AlignUp(size, PageSize())
	if !IsMapped {
		return reserveGoMemory(size, align)
	}
	return osReserve(size, align)
}

// Release gives back a whole mapping from Reserve, in whatever state it is.
func Release(mapping []byte) {
	checkRange(mapping)
	if IsMapped {
		xunsafe.RaceAlloc(mapping) // the address sanitizer must not suspect the next user
		osRelease(mapping)
	} else {
		releaseGoMemory(mapping)
	}
	reserved.Add(-int64(len(mapping)))
}

// Commit makes pages usable. Those that are committed already keep their bytes.
func Commit(pages []byte) error {
	checkRange(pages)
	err := injectedFailure()
	if err == nil && IsMapped && len(pages) > 0 {
		err = osCommit(pages)
	}
	if err != nil {
		return &refusal{"committing", len(pages), err}
	}
	return nil
}

// Decommit gives pages back to the OS, lowering RSS at once.
func Decommit(pages []byte) {
	checkRange(pages)
	if !IsMapped || len(pages) == 0 || osDecommit(pages) != nil {
		clearUnseen(pages) // the next Commit must still find zeros
	}
}

// Discard gives committed pages back to the OS but leaves them committed, and
// zero. Unlike with Decommit, a stray read never faults.
func Discard(pages []byte) {
	checkRange(pages)
	if !IsMapped || len(pages) == 0 || osDiscard(pages) != nil {
		clearUnseen(pages)
	}
}

// Zero clears committed memory. In a large range, pages that were never touched
// stay out of RSS.
func Zero(b []byte) {
	const worthASystemCall = 128 << 10
	if !IsMapped || len(b) < worthASystemCall {
		clear(b)
		return
	}
	invariant.MayBlock("calls the OS")
	start := xunsafe.Padding(b, PageSize())
	end := start + xunsafe.AlignDown(len(b)-start, PageSize())
	clear(b[:start])
	osZero(b[start:end])
	clear(b[end:])
}

// WholePages extends b, which starts on a page of a mapping, to the end of the
// page in which its capacity ends.
func WholePages(b []byte) []byte {
	return unsafe.Slice(unsafe.SliceData(b), xunsafe.AlignUp(cap(b), PageSize()))
}
