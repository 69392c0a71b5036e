//go:build !disable_rm

package gomem

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/owner/registry"
)

// A lease is the memory of one slab. It is apart from the slab so that it can
// outlive it.
type lease struct {
	memory []byte
	live   int // bytes handed out and not freed

	// Under the tags enable_mmap and enable_buddy, one of these is set.
	mapping []byte
	region  *region
	made    *registry.Site // and this too
}

// Slabs of the sizes that most allocators start with are pooled.
var (
	pooledSizes = [...]int{1 << 10, 4 << 10, 16 << 10}
	pools       [len(pooledSizes)]sync.Pool
)

func poolFor(size int) *sync.Pool {
	if i := slices.Index(pooledSizes[:], size); i >= 0 {
		return &pools[i]
	}
	return nil
}

func newLease(size int) *lease {
	if cutsFromRegions && size < BuddySize || mapsSlabs {
		return offHeap().take(size)
	}
	if pool := poolFor(size); pool != nil {
		if l, ok := pool.Get().(*lease); ok {
			return l
		}
	}
	return &lease{memory: goMemory(size)}
}

func (l *lease) isOffHeap() bool { return l.mapping != nil || l.region != nil }

// isReused reports whether ending the lease can change its bytes.
func (l *lease) isReused() bool { return l.isOffHeap() || poolFor(len(l.memory)) != nil }

// end gives the memory up. Go memory with live bytes is left to the collector,
// since callers go on reading those.
func (l *lease) end() {
	if l.isOffHeap() {
		offHeap().put(l)
	} else if pool := poolFor(len(l.memory)); pool != nil && l.live == 0 {
		pool.Put(l)
	}
}

// abandon runs when an off-heap slab was collected without Recycle. If it has
// live bytes, nothing tells whether a slice of them is still held, so it stays.
func (l *lease) abandon() {
	if l.live == 0 {
		l.end()
		return
	}
	registry.Report(fmt.Errorf("%w: a gomem slab of %d bytes was dropped without Recycle while %d were live; it was made at\n%s",
		memyard.ErrLeak, len(l.memory), l.live, strings.TrimSuffix(l.made.String(), "\n")))
}
