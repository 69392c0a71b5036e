package malloc

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"strings"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/internal/testkit"
)

func TestBadFrees(t *testing.T) {
	for _, n := range sizesOfEachKind {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			onBothPaths(t, func(t *testing.T, h *Heap) {
				other := newTestHeap(t, Options{})
				b, foreign := h.Alloc(n), other.Alloc(n)
				invalid := [][]byte{foreign, make([]byte, n)}
				if n > 1 {
					invalid = append(invalid, b[1:], b[minAlign:], b[n-1:])
				}
				for _, bad := range invalid {
					testkit.PanicsWith(t, memyard.ErrInvalidFree, func() { h.Free(bad) })
					testkit.PanicsWith(t, memyard.ErrInvalidFree, func() { h.Realloc(bad, 2*n) })
					if _, ok := h.SizeOf(bad); ok {
						t.Error("SizeOf accepted what is not a block")
					}
				}
				h.Free(b[:0:1])
				for _, between := range []func(){func() {}, func() { tickNow(h); tickNow(h) }, h.Trim} {
					between()
					testkit.PanicsWith(t, memyard.ErrDoubleFree, func() { h.Free(b) })
					testkit.PanicsWith(t, memyard.ErrDoubleFree, func() { h.Realloc(b, 2*n) })
					if _, ok := h.SizeOf(b); ok {
						t.Error("SizeOf accepted a free block")
					}
				}
				if &h.Alloc(n)[0] == &h.Alloc(n)[0] { //nolint:staticcheck // two allocations
					t.Error("one block has two owners")
				}
				checkMetadata(t, h, 2)
				checkMetadata(t, other, 1)
			})
		})
	}
}

func TestBadArguments(t *testing.T) {
	onBothPaths(t, func(t *testing.T, h *Heap) {
		b := h.Alloc(10)
		for _, call := range []func(){
			func() { h.Alloc(-1) },
			func() { h.AllocUninit(math.MinInt) },
			func() { h.Realloc(b, -1) },
			func() { h.AllocAligned(8, 0) },
			func() { h.AllocAligned(8, 24) },
		} {
			testkit.PanicsWith(t, memyard.ErrInvalidArgument, call)
		}
		for _, n := range []int{math.MaxInt, maxSize + 1, math.MaxInt - segmentSize} {
			testkit.PanicsWith(t, memyard.ErrOutOfMemory, func() { h.Alloc(n) })
			testkit.PanicsWith(t, memyard.ErrOutOfMemory, func() { h.Realloc(b, n) })
		}
		checkMetadata(t, h, 1)
	})
}

func TestNilAndZeroHeaps(t *testing.T) {
	made := newTestHeap(t, Options{})
	warm(made)
	b, p, s := made.Alloc(16), New[int](made), MakeSlice[int](made, 1, 1)
	for _, h := range []*Heap{nil, {}} {
		for _, call := range []func(){
			func() { h.Alloc(1) },
			func() { h.AllocUninit(1 << 20) },
			func() { h.AllocAligned(1, 64) },
			func() { h.Realloc(b, 8) },
			func() { h.Free(b) },
			func() { New[int](h) },
			func() { Delete(h, p) },
			func() { Append(h, s, 1) },
			func() { FreeSlice(h, s) },
		} {
			if err := testkit.PanicsWith(t, memyard.ErrInvalidArgument, call); !strings.Contains(err.Error(), "NewHeap") {
				t.Errorf("%q does not say what to do", err)
			}
		}
		h.Trim()
		if _, ok := h.SizeOf(b); ok || h.Stats() != (memyard.Stats{}) || h.Budget() != nil || h.Close() != nil {
			t.Error("a heap that was never made is not empty")
		}
	}
	checkMetadata(t, made, 3)
}

func TestTryFormsReturnWhatThePlainOnesPanicWith(t *testing.T) {
	h := newTestHeap(t, Options{})
	b, p, s := Alloc(16), New[int](h), MakeSlice[int](h, 1, 1)
	for name, free := range map[string]func() error{
		"TryFree":      func() error { return TryFree(b) },
		"TryDelete":    func() error { return TryDelete(h, p) },
		"TryFreeSlice": func() error { return TryFreeSlice(h, s) },
	} {
		first, second := free(), free()
		if first != nil || !errors.Is(second, memyard.ErrDoubleFree) || !strings.Contains(second.Error(), "MEMYARD=guard=1") {
			t.Errorf("%s gave %v and then %v", name, first, second)
		}
	}
}

func TestEmptyBlocks(t *testing.T) {
	h := newTestHeap(t, Options{})
	if b := h.Alloc(0); b == nil || cap(b) != 0 || h.Stats() != (memyard.Stats{}) {
		t.Errorf("Alloc(0) gave %#v and %+v", b, h.Stats())
	}
	for _, n := range sizesOfEachKind {
		if b := h.Realloc(h.Realloc(nil, n), 0); cap(b) != 0 {
			t.Errorf("Realloc to 0 gave capacity %d", cap(b))
		}
	}
	checkMetadata(t, h, 0)
}

func TestAlignment(t *testing.T) {
	h := newTestHeap(t, Options{})
	for align := 1; align <= 4*segmentSize; align *= 4 {
		for _, n := range sizesOfEachKind {
			first, second := h.AllocAligned(n, align), h.AllocAligned(n, align)
			if xunsafe.Padding(first, align) != 0 || xunsafe.Padding(second, align) != 0 || cap(first) != n {
				t.Fatalf("%d bytes aligned to %d are at %p and %p", n, align, first, second)
			}
			h.Free(first)
			h.Free(second)
		}
	}
}

func TestReallocStaysInPlace(t *testing.T) {
	for _, sizes := range [][]int{
		{1000, 1024, 990},
		{40_000, 100_000, 3 << 20, 50_000, 200_000},
		{5 << 20, 8 << 20, 3 << 20, 7 << 20},
	} {
		h := newTestHeap(t, Options{})
		b := h.Alloc(sizes[0])
		for _, n := range sizes[1:] {
			testkit.Fill(b, 7)
			grown := h.Realloc(b, n)
			if keep := min(len(b), n); &grown[0] != &b[0] || !testkit.IsFilled(grown[:keep], 7) || !testkit.IsFilled(grown[keep:], 0) {
				t.Fatalf("from %d to %d bytes, the block moved or has the wrong contents", len(b), n)
			}
			b = grown
		}
	}
}

func TestGrowingHugeBlockSeldomMoves(t *testing.T) {
	skipIfShort(t)
	h := newTestHeap(t, Options{})
	b, moves := h.Alloc(5<<20), 0
	for n := 6 << 20; n <= 64<<20; n += 1 << 20 {
		grown := h.Realloc(b, n)
		if &grown[0] != &b[0] {
			moves++
		}
		b = grown
	}
	if moves > 3 {
		t.Errorf("it moved %d times", moves)
	}
}

func TestManyGiB(t *testing.T) {
	skipIfShort(t)
	if bits.UintSize == 32 {
		t.Skip("needs 64 bits")
	}
	before := testkit.RSS(t)
	h := newTestHeap(t, Options{})
	n := 1<<(bits.UintSize/2) + 5
	b, err := h.TryAlloc(n)
	if errors.Is(err, memyard.ErrOutOfMemory) {
		t.Skip(err)
	}
	b[0], b[n-1] = 1, 1
	slack := int64(16 << 20)
	if testkit.IsEmulated() {
		slack += int64(n / 64) // QEMU keeps metadata for every mapped page
	}
	if size, _ := h.SizeOf(b); size != n || h.Stats().Live != int64(n) || testkit.RSS(t)-before > slack {
		t.Errorf("SizeOf is %d, Stats %+v, and RSS grew by %d", size, h.Stats(), testkit.RSS(t)-before)
	}
	testkit.PanicsWith(t, memyard.ErrInvalidFree, func() { h.Free(b[n-5:]) })
}

func TestClose(t *testing.T) {
	onBothPaths(t, func(t *testing.T, h *Heap) {
		mapped := vmem.Reserved() - h.Stats().Reserved
		var blocks [][]byte
		for _, n := range sizesOfEachKind {
			blocks = append(blocks, h.Alloc(n))
			h.Free(h.Alloc(n))
		}
		if err := h.Close(); err != nil || vmem.Reserved() > mapped {
			t.Errorf("Close gave %v and left %d bytes mapped", err, vmem.Reserved()-mapped)
		}
		h.Trim()
		tickNow(h)
		for _, b := range blocks {
			testkit.PanicsWith(t, memyard.ErrClosed, func() { h.Alloc(len(b)) })
			testkit.PanicsWith(t, memyard.ErrClosed, func() { h.Free(b) })
			testkit.PanicsWith(t, memyard.ErrClosed, func() { h.Realloc(b, 1) })
		}
	})
}

func TestDefaultHeap(t *testing.T) {
	if err := Default().Close(); err == nil {
		t.Error("the default heap let itself be closed")
	}
	before := Default().Stats().Live
	b := Realloc(Alloc(10), 100)
	if live := Default().Stats().Live - before; live != 100 {
		t.Errorf("%d bytes are live", live)
	}
	Free(b)
	testkit.PanicsWith(t, memyard.ErrDoubleFree, func() { Free(b) })
}

func TestBudgetTakesIdleMemoryBeforeFailing(t *testing.T) {
	const limit = 8 << 20
	budget := memyard.NewBudget(limit)
	heaps := []*Heap{newTestHeap(t, Options{Budget: budget.Child(limit)}), newTestHeap(t, Options{Budget: budget})}
	for i, n := range []int{100, 100_000, 3000, 7 << 20, 600, 20_000} {
		h := heaps[i%2]
		var blocks [][]byte
		b, err := h.TryAlloc(n)
		for ; err == nil; b, err = h.TryAlloc(n) {
			blocks = append(blocks, b)
		}
		if !errors.Is(err, memyard.ErrOutOfMemory) || len(blocks)*n < limit*3/4 {
			t.Fatalf("after %d blocks of %d bytes: %v", len(blocks), n, err)
		}
		if sum := heaps[0].Stats().Committed + heaps[1].Stats().Committed; sum > limit {
			t.Fatalf("%d bytes are committed", sum)
		}
		for _, b := range blocks {
			h.Free(b)
		}
	}
	if err := budget.TryReserve(limit); err != nil {
		t.Errorf("the heaps kept idle memory: %v", err)
	}
}

func TestEachOSCallMayFail(t *testing.T) {
	for _, n := range sizesOfEachKind {
		for allowed, failed := 0, true; failed; allowed++ {
			h, calls := newTestHeap(t, Options{}), 0
			restore := vmem.FailWhen(func() bool { calls++; return calls > allowed })
			_, err := h.TryAlloc(n)
			restore()
			if failed = err != nil; failed {
				if !errors.Is(err, memyard.ErrOutOfMemory) || !errors.Is(err, vmem.ErrInjected) {
					t.Fatalf("got %v", err)
				}
				h.Alloc(n)
			} else if allowed == 0 {
				t.Fatal("the failure was not injected")
			}
			checkMetadata(t, h, 1)
			_ = h.Close()
		}
	}
}

func TestOSRefusalTrimsOtherHeaps(t *testing.T) {
	idle, h := newTestHeap(t, Options{}), newTestHeap(t, Options{})
	idle.Free(idle.Alloc(1 << 20))
	defer vmem.FailWhen(func() bool { return idle.account.Reserved.Load() > 0 })()
	if _, err := h.TryAlloc(1 << 20); err != nil {
		t.Error(err)
	}
}

func TestAFailedTryReallocReturnsTheBlock(t *testing.T) {
	h := NewHeap(Options{Budget: memyard.NewBudget(16 << 20)})
	defer h.Close()
	for _, size := range []int{100, 100 << 10, 5 << 20} {
		b := h.Alloc(size)
		testkit.Fill(b, 7)
		for _, n := range []int{-1, 32 << 20, math.MaxInt} {
			var err error
			if b, err = h.TryRealloc(b, n); err == nil || len(b) != size || !testkit.IsFilled(b, 7) {
				t.Fatalf("from %d to %d bytes: got %d and %v", size, n, len(b), err)
			}
		}
		if h.Free(b); h.Stats().Live != 0 {
			t.Errorf("%d bytes are lost", h.Stats().Live)
		}
	}
}
