package arrowmem

import (
	"errors"
	"math"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/internal/testkit"
	"github.com/memyard/memyard/malloc"
)

// newAllocator fails the test if a byte is still live at its end.
func newAllocator(t *testing.T, budget *memyard.Budget) *Allocator {
	h := malloc.NewHeap(malloc.Options{Budget: budget})
	t.Cleanup(func() {
		if live := h.Stats().Live; live != 0 {
			t.Errorf("%d bytes are still live", live)
		}
		h.Close()
	})
	return New(h)
}

func checkShape(t *testing.T, b []byte, size int) {
	t.Helper()
	if len(b) != size || cap(b) != size || size > 0 && xunsafe.Address(b)%alignment != 0 {
		t.Fatalf("asked for %d bytes, got len %d and cap %d at %p", size, len(b), cap(b), b)
	}
}

// resize reallocates b, which is full of stamp, and fills the result again.
func resize(t *testing.T, a *Allocator, b []byte, size int, stamp byte) []byte {
	t.Helper()
	kept := min(len(b), size)
	b = a.Reallocate(size, b)
	checkShape(t, b, size)
	if !testkit.IsFilled(b[:kept], stamp) || !testkit.IsFilled(b[kept:], 0) {
		t.Fatalf("want %d kept bytes and %d zeroes", kept, size-kept)
	}
	testkit.Fill(b, stamp)
	return b
}

func TestReallocateFromNilToNothing(t *testing.T) {
	a := newAllocator(t, nil)
	var b []byte
	for _, size := range []int{100, 5000, 10, 0} {
		b = resize(t, a, b, size, 0xAB)
	}
}

func TestShrinkingThenGrowingGivesZeroes(t *testing.T) {
	a := newAllocator(t, nil)
	var b []byte
	for _, size := range []int{64, 3, 60, 1 << 20, 1<<20 - 5, 1 << 20, 0} {
		b = resize(t, a, b, size, 0xAB)
	}
}

func TestRandomResizing(t *testing.T) {
	a := newAllocator(t, nil)
	rng := rand.New(rand.NewPCG(1, 2))
	buffers := make([][]byte, 32)
	for range 3000 {
		i, size := rng.IntN(len(buffers)), rng.IntN(1<<rng.IntN(20))
		if rng.IntN(200) == 0 {
			size += 4 << 20
		}
		if rng.IntN(4) == 0 {
			a.Free(buffers[i])
			buffers[i] = nil
		}
		buffers[i] = resize(t, a, buffers[i], size, byte(i+1))
	}
	for _, b := range buffers {
		a.Free(b)
	}
}

func TestRealign(t *testing.T) {
	a := newAllocator(t, nil)
	blocks := [][]byte{a.heap.Alloc(80), a.heap.Alloc(80), a.heap.Alloc(80)} // not all aligned
	for _, b := range blocks {
		testkit.Fill(b, 7)
		b = a.realign(b)
		checkShape(t, b, 80)
		if !testkit.IsFilled(b, 7) {
			t.Error("the contents were lost")
		}
		a.Free(b)
	}
}

func TestRefusedRequestsLoseNothing(t *testing.T) {
	a := newAllocator(t, memyard.NewBudget(4<<20))
	b := resize(t, a, nil, 100, 7)
	for size, want := range map[int]error{
		-1:          memyard.ErrInvalidArgument,
		8 << 20:     memyard.ErrOutOfMemory,
		math.MaxInt: memyard.ErrOutOfMemory,
	} {
		testkit.PanicsWith(t, want, func() { a.Allocate(size) })
		testkit.PanicsWith(t, want, func() { a.Reallocate(size, b) })
	}
	resize(t, a, resize(t, a, b, 200, 7), 0, 7)
}

func TestBadFreesPanic(t *testing.T) {
	a := newAllocator(t, nil)
	b := a.Allocate(100)
	a.Free(b)
	testkit.PanicsWith(t, memyard.ErrDoubleFree, func() { a.Free(b) })
	testkit.PanicsWith(t, memyard.ErrInvalidFree, func() { a.Free(make([]byte, 100)) })
}

func TestOnlyFreeIsAllowedAfterClose(t *testing.T) {
	a := newAllocator(t, nil)
	b := a.Allocate(100)
	a.heap.Close()
	a.Free(b)
	testkit.PanicsWith(t, memyard.ErrClosed, func() { a.Allocate(1) })
}

func TestNilMeansTheDefaultHeap(t *testing.T) {
	if New(nil).heap != malloc.Default() {
		t.Error("the allocator is on another heap")
	}
}

func TestFreeMayOverlapClose(t *testing.T) {
	for round := range 200 {
		a := New(malloc.NewHeap(malloc.Options{}))
		buffers := make([][]byte, 200)
		for i := range buffers {
			buffers[i] = a.Allocate(1 + i*i)
		}
		var freed atomic.Int64
		var finalizer sync.WaitGroup
		finalizer.Go(func() {
			for _, b := range buffers {
				a.Free(b)
				freed.Add(1)
			}
		})
		for freed.Load() < int64(round/2) {
			runtime.Gosched()
		}
		a.heap.Close()
		if finalizer.Wait(); a.heap.Stats().Committed != 0 {
			t.Fatalf("got %+v", a.heap.Stats())
		}
	}
}

func TestFallbackServesWhatTheHeapRefuses(t *testing.T) {
	budget, refusals := memyard.NewBudget(1<<20), 0
	a := newAllocator(t, budget).WithFallback(func(err error) {
		if refusals++; !errors.Is(err, memyard.ErrOutOfMemory) {
			t.Error(err)
		}
	})
	rng := rand.New(rand.NewPCG(1, 2))
	buffers := make([][]byte, 16)
	for range 400 {
		i := rng.IntN(len(buffers))
		buffers[i] = resize(t, a, buffers[i], rng.IntN(1<<(14+rng.IntN(8))), byte(i+1))
	}
	for _, b := range buffers {
		a.Free(b)
	}
	if refusals == 0 || a.fallback.count.Load() != 0 {
		t.Errorf("%d refusals, and %d buffers are still held", refusals, a.fallback.count.Load())
	}
	b := a.Allocate(2 << 20)
	a.Free(b)
	testkit.PanicsWith(t, memyard.ErrInvalidFree, func() { a.Free(b) })
	testkit.PanicsWith(t, memyard.ErrOutOfMemory, func() { a.Allocate(math.MaxInt) })
	a.heap.Close()
	testkit.PanicsWith(t, memyard.ErrClosed, func() { a.Allocate(1) })
}

func TestTheZeroAllocatorWorks(t *testing.T) {
	var a Allocator
	resize(t, &a, resize(t, &a, nil, 100, 7), 0, 7)
}
