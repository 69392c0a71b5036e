package vmem

import (
	"errors"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// moveFailed is set for good once the kernel has refused a move that osGrow could
// not foresee. Each such refusal loses address space, so there is only one.
var moveFailed atomic.Bool

// CanGrow reports whether [Grow] may succeed on this system.
func CanGrow() bool { return IsMapped && !moveFailed.Load() }

func osGrow(old []byte, size, align int) ([]byte, error) {
	start := unsafe.Pointer(&old[0])
	// Growing in place also finds out whether the kernel can move the mapping at
	// all. ENOMEM says only that the addresses after it are taken.
	if _, err := unix.MremapPtr(start, uintptr(len(old)), nil, uintptr(size), 0); err == nil {
		return dropNewPages(xunsafe.BytesAt(uintptr(start), size), len(old)), nil
	} else if !errors.Is(err, unix.ENOMEM) {
		return nil, err
	}

	// The kernel would choose an address that is not aligned, so reserve a target.
	target, err := osReserve(size, align)
	if err != nil {
		return nil, err
	}
	// Some kernels count the growth against the limits while the target is still mapped.
	if err := probe(size - len(old)); err != nil {
		osRelease(target)
		return nil, err
	}
	_, err = unix.MremapPtr(start, uintptr(len(old)), unsafe.Pointer(&target[0]), uintptr(size), unix.MREMAP_MAYMOVE|unix.MREMAP_FIXED)
	if err != nil {
		// The kernel may have unmapped the target before it failed, and another thread
		// may have those addresses by now. So the target must not be released.
		moveFailed.Store(true)
		return nil, err
	}
	return dropNewPages(target, len(old)), nil
}

// dropNewPages undoes the faulting in that mremap does for a locked mapping.
func dropNewPages(mapping []byte, oldSize int) []byte {
	_ = osDecommit(mapping[oldSize:])
	return mapping
}
