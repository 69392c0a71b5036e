package account_test

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/malloc"
	"github.com/memyard/memyard/offcache"
)

// A writer sets new keys in a cache that is twice as large as its budget.
type writer struct {
	*offcache.Cache
	keys uint64
}

func newWriter(t *testing.T, b *memyard.Budget) *writer {
	c, err := offcache.New(offcache.Options{MaxBytes: 2 * b.Limit(), Budget: b})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return &writer{Cache: c}
}

var value [1000]byte

func (w *writer) write(t *testing.T, bytes int) {
	var key [8]byte
	for range bytes / len(value) {
		w.keys++
		binary.LittleEndian.PutUint64(key[:], w.keys)
		if err := w.Set(key[:], value[:]); err != nil {
			t.Error(err)
			return
		}
	}
}

func (w *writer) keepBusy(t *testing.T) (stop func()) {
	var done atomic.Bool
	var writing sync.WaitGroup
	writing.Go(func() {
		for !done.Load() && !t.Failed() {
			w.write(t, 10_000)
		}
	})
	return func() {
		done.Store(true)
		writing.Wait()
	}
}

func TestASecondCacheGetsItsShare(t *testing.T) {
	const limit = 16 * mib
	b := memyard.NewBudget(limit)
	first, second := newWriter(t, b), newWriter(t, b)
	first.write(t, limit)
	for _, isFirstBusy := range []bool{false, true} {
		stop := func() {}
		if isFirstBusy {
			stop = first.keepBusy(t)
		}
		second.write(t, limit)
		stop()
		for _, w := range []*writer{first, second} {
			if s := w.Stats(); s.Committed > limit*6/10 || s.Live < limit*3/10 {
				t.Errorf("with the first busy: %v, one of two caches has %+v", isFirstBusy, s)
			}
		}
	}
}

func TestAHeapIsNeverRefusedBesideABusyCache(t *testing.T) {
	const limit = 32 * mib
	for _, size := range []int{1000, 64 << 10, 5 * mib} {
		b := memyard.NewBudget(limit)
		cache, heap := newWriter(t, b), newHeap(t, malloc.Options{Budget: b})
		cache.write(t, limit)
		stop := cache.keepBusy(t)
		blocks := make([][]byte, limit/2/size)
		for i := 0; i < 4*len(blocks) && !t.Failed(); i++ {
			block := &blocks[i%len(blocks)]
			heap.Free(*block)
			var err error
			if *block, err = heap.TryAllocUninit(size - i%2*size/4); err != nil {
				t.Errorf("with %d live: %v", heap.Stats().Live, err)
			}
		}
		stop()
		if live := cache.Stats().Live; live < limit/8 {
			t.Errorf("beside blocks of %d bytes, the cache is down to %d", size, live)
		}
	}
}

func TestEightHeapsAreNeverRefused(t *testing.T) {
	const heaps, limit = 8, 64 * mib
	b := memyard.NewBudget(limit)
	calls := 2000
	if xunsafe.RaceEnabled || testing.Short() {
		calls = 200 // each block is Go memory that the detector must clear
	}
	var live atomic.Int64
	var workers sync.WaitGroup
	for i := range heaps {
		heap, random := newHeap(t, malloc.Options{Budget: b}), rand.New(rand.NewPCG(2, uint64(i)))
		workers.Go(func() {
			var blocks [][]byte
			freeOldest := func() {
				heap.Free(blocks[0])
				live.Add(-int64(len(blocks[0])))
				blocks = blocks[1:]
			}
			for range calls {
				n := 1 + random.IntN(8*mib>>random.IntN(16))
				if live.Add(int64(n)) > limit*3/4 {
					if live.Add(-int64(n)); len(blocks) > 0 {
						freeOldest()
					}
					continue
				}
				block, err := heap.TryAllocUninit(n)
				if err != nil {
					t.Error(err)
					return
				}
				if blocks = append(blocks, block); len(blocks) > 32 {
					freeOldest()
				}
			}
			for len(blocks) > 0 {
				freeOldest()
			}
		})
	}
	workers.Wait()
}

func TestAnEntryThatCannotFitEvictsNothing(t *testing.T) {
	const limit = 16 * mib
	b := memyard.NewBudget(limit)
	cache, other, heap := newWriter(t, b), newWriter(t, b), newHeap(t, malloc.Options{Budget: b})
	heap.Alloc(10 * mib) //memvet:ignore Close frees it
	cache.write(t, 4*mib)
	other.write(t, 4*mib)
	entries := cache.Len() + other.Len()
	// The first is more than the heap leaves, and the second more than a fair share of that.
	for _, size := range []int{7 * mib, 5 * mib} {
		if err := cache.Set(nil, make([]byte, size)); !errors.Is(err, memyard.ErrOutOfMemory) || cache.Len()+other.Len() != entries {
			t.Errorf("%d bytes: got %v, with %d of %d entries left", size, err, cache.Len()+other.Len(), entries)
		}
	}
	if err := cache.Set(nil, make([]byte, 2*mib)); err != nil {
		t.Error(err)
	}
}
