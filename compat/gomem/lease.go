//go:build !disable_rm

package gomem

import (
	"slices"
	"sync"

	"github.com/memyard/memyard/internal/owner/registry"
)

// A lease is the memory of one slab, with its books. It is apart from the
// MemoryAllocator so that it can serve another while the recycled one stays dead.
type lease struct {
	memory []byte
	live   int // bytes handed out and not freed
	books  books
	size   int

	// Under the tags enable_mmap and enable_buddy, one of these is set.
	mapping []byte        // that the slab has to itself
	buddy   *buddyMapping // from which the slab is cut

	// These too are for an off-heap slab.
	made     *registry.Site
	hasPages bool // they are committed and charged
}

// Slabs of the sizes that most allocators start with are pooled.
var (
	pooledSizes = [...]int{1 << 10, 4 << 10, 16 << 10}
	pools       [len(pooledSizes)]sync.Pool // of Go memory
)

// poolIndex returns -1 for a size that is not pooled.
func poolIndex(size int) int { return slices.Index(pooledSizes[:], size) }

func newLease(size int) *lease {
	if cutsWithBuddy && size < BuddySize || mapsSlabs {
		return offHeap().take(size)
	}
	var l *lease
	if i := poolIndex(size); i >= 0 {
		l, _ = pools[i].Get().(*lease)
	}
	if l == nil {
		l = emptyLease(size)
	}
	if l.memory == nil {
		l.memory = goMemory(size)
	}
	return l
}

func emptyLease(size int) *lease {
	l := &lease{size: size}
	l.books.Init(int64(size))
	return l
}

func (l *lease) isOffHeap() bool { return l.mapping != nil || l.buddy != nil }

// isReused reports whether ending the lease can change its bytes.
func (l *lease) isReused() bool { return l.isOffHeap() || poolIndex(l.size) >= 0 }

// end gives the memory up. Go memory with live bytes is left to the collector,
// since callers go on reading those.
func (l *lease) end() {
	if l.isOffHeap() {
		offHeap().put(l)
	} else if i := poolIndex(l.size); i >= 0 {
		if l.live > 0 {
			l.memory = nil
			l.freeAll()
		}
		pools[i].Put(l)
	}
}

// freeAll makes the books wholly free. One Free does that if the live bytes are the
// first ones, as they are in a slab that never had a Free.
func (l *lease) freeAll() {
	if l.live > 0 && l.books.Free(0, int64(l.live)) == 0 {
		l.books.Init(int64(l.size))
	}
	l.live = 0
}
