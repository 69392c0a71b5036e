//go:build !disable_rm

package gomem

import (
	"slices"
	"sync"

	"github.com/memyard/memyard/internal/owner/registry"
)

// storage is the memory of one slab, with its free list. It is apart from the
// MemoryAllocator so that it can serve another while the recycled one stays dead.
type storage struct {
	memory   []byte
	live     int // bytes handed out and not freed
	freeList freeList
	size     int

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

func newStorage(size int) *storage {
	if cutsWithBuddy && size < BuddySize || mapsSlabs {
		return offHeap().take(size)
	}
	var st *storage
	if i := poolIndex(size); i >= 0 {
		st, _ = pools[i].Get().(*storage)
	}
	if st == nil {
		st = emptyStorage(size)
	}
	if st.memory == nil {
		st.memory = goMemory(size)
	}
	return st
}

func emptyStorage(size int) *storage {
	st := &storage{size: size}
	st.freeList.Init(int64(size))
	return st
}

func (st *storage) isOffHeap() bool { return st.mapping != nil || st.buddy != nil }

// isReused reports whether ending the storage can change its bytes.
func (st *storage) isReused() bool { return st.isOffHeap() || poolIndex(st.size) >= 0 }

// end gives the memory up, once. Go memory with live bytes is left to the collector,
// since callers go on reading those.
func (st *storage) end() {
	if st.isOffHeap() {
		offHeap().put(st)
	} else if i := poolIndex(st.size); i >= 0 {
		if st.live > 0 {
			st.memory = nil
			st.freeAll()
		}
		pools[i].Put(st)
	}
}

// freeAll frees the whole slab. One Free does that if the live bytes are the
// first ones, as they are in a slab that never had a Free.
func (st *storage) freeAll() {
	if st.live > 0 && st.freeList.Free(0, int64(st.live)) == 0 {
		st.freeList.Init(int64(st.size))
	}
	st.live = 0
}
