package vmem

import (
	"math/bits"

	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// mostDeferredBytes bounds the address space that waits to be unmapped: 256 MiB,
// or 64 MiB on 32 bits.
const mostDeferredBytes = 64 << 20 << (bits.UintSize / 64 * 2)

// deferred lists the mappings that pinned sections may still touch.
var deferred struct {
	mu     invariant.Mutex[invariant.Leaf]
	newest *deferredMapping
	bytes  int
}

type deferredMapping struct {
	mapping []byte
	since   xunsafe.Moment
	older   *deferredMapping
}

// ReleaseAfterPins is [Release] for a mapping that sections which are pinned now
// may still touch. Its addresses stay mapped, so the caller should discard its
// pages first. Many such mappings then share one stop of the world, which comes
// when they pass a bound, when the OS refuses a mapping, or with
// [ReleaseDeferred]. The caller must arrange for that call.
//
//go:norace
func ReleaseAfterPins(mapping []byte) {
	checkRange(mapping)
	reserved.Add(-int64(len(mapping)))
	deferred.mu.Lock()
	deferred.newest = &deferredMapping{mapping, xunsafe.Now(), deferred.newest}
	deferred.bytes += len(mapping)
	isFull := deferred.bytes > mostDeferredBytes
	deferred.mu.Unlock()
	if isFull {
		ReleaseDeferred()
	}
}

// ReleaseDeferred unmaps what was given to [ReleaseAfterPins], and reports whether
// there was any. It stops the world at most once.
//
//go:norace
func ReleaseDeferred() (released bool) {
	xunsafe.HideSync()
	defer xunsafe.ShowSync()
	deferred.mu.Lock()
	newest := deferred.newest
	deferred.newest, deferred.bytes = nil, 0
	deferred.mu.Unlock()
	for d := newest; d != nil; d = d.older {
		d.since.Quiesce()
		unmap(d.mapping)
	}
	return newest != nil
}
