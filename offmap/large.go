package offmap

import (
	"errors"
	"sync/atomic"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/malloc"
)

// largeBlocks supplies the memory of entries that are too large for a cell, from a
// heap that it makes on first use. Any goroutine may call it.
type largeBlocks struct {
	heap    atomic.Pointer[malloc.Heap]
	options Options
	account *account.Account // the map's; the heap has its own
}

func (l *largeBlocks) alloc(size int) ([]byte, error) {
	if l.heap.Load() == nil {
		// A heap that was made for a hopeless request would keep some memory.
		if err := l.account.Admit(int64(size)); err != nil {
			return nil, err
		}
		// Taking back the caches of processors would make Clear and Trim stop the world.
		h := malloc.NewHeap(malloc.Options{
			Name: l.options.Name, Budget: l.options.Budget, HugePages: l.options.HugePages, Debug: heapDebug(l.options.Debug), NoCaches: true,
		})
		if !l.heap.CompareAndSwap(nil, h) {
			closeHeap(h)
		}
	}
	return l.heap.Load().TryAllocUninit(size)
}

// heapDebug leaves out reports of leaks. The map closes its heap with the entries still in it.
func heapDebug(d memyard.Debug) memyard.Debug {
	if report := d.Report; report != nil {
		d.Report = func(err error) {
			if !errors.Is(err, memyard.ErrLeak) {
				report(err)
			}
		}
	}
	return d
}

func (l *largeBlocks) free(block []byte) { l.heap.Load().Free(block) }

func (l *largeBlocks) stats() memyard.Stats {
	if h := l.heap.Load(); h != nil {
		return h.Stats()
	}
	return memyard.Stats{}
}

func (l *largeBlocks) trim() {
	if h := l.heap.Load(); h != nil {
		h.Trim()
	}
}

func closeHeap(h *malloc.Heap) {
	if h != nil {
		_ = h.Close() // only the default heap refuses
	}
}
