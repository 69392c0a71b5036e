// Package vmem gives every OS the same states of memory:
//
//	reserved   address space only; touching it may fault
//	committed  readable and writable; zero until written, and resident only once touched
//
// Reserve and Release move a mapping in and out of the first state. Commit and
// Decommit move whole pages of it between the two. A page in this package is always
// an OS page.
//
// Where the OS has no mappings, and under the race detector, which cannot see
// them, Go memory stands in and is kept reachable until it is released.
//
// On Linux the package makes only system calls that systemd's @system-service set
// allows, and pages go back to the OS even if the process has locked its memory.
//
// Idle pages go back by MADV_DONTNEED on Linux, by mapping fresh pages over them on macOS and the BSDs,
// and by MEM_DECOMMIT on Windows. A huge page is split before a part goes back, so that the kernel frees
// that part at once, and no advice is left on it, so that khugepaged does not fill it in again. Before
// Linux 6.14, addresses that once had small pages get no huge one until they are unmapped.
package vmem

import (
	"fmt"
	"sync/atomic"
	"unsafe"

	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// HugePageSize is the one size of huge page that is used.
const HugePageSize = 2 << 20

// A refusal is an error of the OS. It is formatted only when it is read, because
// allocators fail inside xunsafe.HideSync, where the race detector would report
// fmt's pooled buffers.
type refusal struct {
	doing string
	size  int
	cause error
}

func (r *refusal) Error() string { return fmt.Sprintf("%s %d bytes: %v", r.doing, r.size, r.cause) }
func (r *refusal) Unwrap() error { return r.cause }

var reserved atomic.Int64

// Reserved returns the bytes that the whole process has reserved and not yet passed
// to Release or ReleaseAfterPins.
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
	if err := checkSize(size, align); err != nil {
		return nil, err
	}
	if err := injectedFailure(); err != nil {
		return nil, err
	}
	size = xunsafe.AlignUp(size, PageSize())
	if !IsMapped {
		return reserveGoMemory(size, align)
	}
	b, err := osReserve(size, align)
	if err != nil && ReleaseDeferred() {
		return osReserve(size, align)
	}
	return b, err
}

// Grow replaces a whole mapping with a larger one of size bytes, a multiple of the
// page size, on the same alignment. All of the result is committed. It starts with
// the old pages, which are moved and not copied, and the rest is zero. After
// an error the old mapping is as it was. The caller checks [CanGrow] first.
func Grow(mapping []byte, size, align int) ([]byte, error) {
	checkRange(mapping)
	var grown []byte
	err := checkSize(size, align)
	if err == nil {
		err = injectedFailure()
	}
	if err == nil {
		xunsafe.RaceAlloc(mapping) // as in unmap
		grown, err = osGrow(mapping, size, max(align, PageSize()))
	}
	if err != nil {
		return nil, &refusal{"remapping", size, err}
	}
	reserved.Add(int64(size - len(mapping)))
	return grown, nil
}

// Release gives back a whole mapping from Reserve, in whatever state it is.
func Release(mapping []byte) {
	checkRange(mapping)
	unmap(mapping)
	reserved.Add(-int64(len(mapping)))
}

func unmap(mapping []byte) {
	if IsMapped {
		xunsafe.RaceAlloc(mapping) // or the address sanitizer would report the next user of these addresses
		osRelease(mapping)
	} else {
		releaseGoMemory(mapping)
	}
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

// FaultIn makes the first of some committed pages resident. They must be zero.
func FaultIn(pages []byte) { clearUnseen(pages[:1]) }

// WholePages extends b, which starts on a page of a mapping, to the end of the
// page in which its capacity ends.
func WholePages(b []byte) []byte {
	return unsafe.Slice(unsafe.SliceData(b), xunsafe.AlignUp(cap(b), PageSize()))
}
