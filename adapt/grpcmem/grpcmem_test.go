package grpcmem_test

import (
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"
	"weak"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/adapt/grpcmem"
	"github.com/memyard/memyard/internal/testkit"
	"github.com/memyard/memyard/malloc"
)

func newPool(t *testing.T, budget *memyard.Budget, o grpcmem.Options) (*grpcmem.Pool, *malloc.Heap) {
	h := malloc.NewHeap(malloc.Options{Budget: budget})
	t.Cleanup(func() { h.Close() })
	return grpcmem.New(h, o), h
}

func wantLive(t *testing.T, h *malloc.Heap, want int64) {
	t.Helper()
	if live := h.Stats().Live; live != want {
		t.Fatalf("%d bytes are live, want %d", live, want)
	}
}

func TestOnlyBuffersOverOneKiBAreOffHeap(t *testing.T) {
	p, h := newPool(t, nil, grpcmem.Options{FreeDropped: true})
	for length, offHeap := range map[int]int64{0: 0, 1: 0, 1024: 0, 1025: 1025, 32 << 10: 32 << 10, 5 << 20: 5 << 20} {
		for range 2 {
			buf := p.Get(length)
			if len(*buf) != length || cap(*buf) != length || !testkit.IsFilled(*buf, 0) {
				t.Fatalf("want %d zeroes, got len %d and cap %d", length, len(*buf), cap(*buf))
			}
			wantLive(t, h, offHeap)
			testkit.Fill(*buf, 0xFF)
			*buf = (*buf)[:0]
			p.Put(buf)
			wantLive(t, h, 0)
		}
	}
}

func TestGoMemoryTakesOverAtMaxBytes(t *testing.T) {
	p, h := newPool(t, nil, grpcmem.Options{FreeDropped: true, MaxBytes: 10_000})
	for range 3 {
		buffers := []*[]byte{p.Get(6000), p.Get(6000), p.Get(20_000), p.Get(4000), p.Get(2000)}
		wantLive(t, h, 10_000)
		for _, buf := range buffers {
			p.Put(buf)
		}
		wantLive(t, h, 0)
	}
}

func TestGoMemoryTakesOverWhenTheHeapRefuses(t *testing.T) {
	p, h := newPool(t, memyard.NewBudget(2<<20), grpcmem.Options{FreeDropped: true, MaxBytes: 4 << 20})
	big := p.Get(4 << 20)
	testkit.Fill(*big, 1)
	small := p.Get(2000)
	wantLive(t, h, 2000)
	p.Put(big)

	h.Close()
	p.Put(small)
	if late := p.Get(2000); len(*late) != 2000 || !testkit.IsFilled(*late, 0) {
		t.Error("no buffer after Close")
	}
}

func TestPutLeavesForeignMemoryAlone(t *testing.T) {
	p, _ := newPool(t, nil, grpcmem.Options{FreeDropped: true})
	foreign := make([]byte, 4096)
	p.Put(&foreign)
	//memvet:ignore it is not the pool's memory
	if buf := p.Get(2000); buf == &foreign || len(foreign) != 4096 {
		t.Error("the pool took over a pointer that is not its own")
	}
}

func TestPutThroughAnotherPointer(t *testing.T) {
	p, h := newPool(t, nil, grpcmem.Options{FreeDropped: true})
	buf := p.Get(2000)
	t.Cleanup(func() { *buf = nil }) // until then its finalizer must not free the block
	first, second := *buf, *buf
	p.Put(&first)
	wantLive(t, h, 0)
	testkit.PanicsWith(t, memyard.ErrDoubleFree, func() { p.Put(&second) })
}

func TestNegativeSizesPanic(t *testing.T) {
	testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { grpcmem.New(nil, grpcmem.Options{MaxBytes: -1}) })
	testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { grpcmem.New(nil, grpcmem.Options{}).Get(-1) })
}

func TestByDefaultDroppedBuffersLastExactlyAsLongAsTheirBytes(t *testing.T) {
	p, h := newPool(t, nil, grpcmem.Options{})
	kept, dropped := *p.Get(2000), weak.Make(&(*p.Get(2000))[0]) //memvet:ignore both are dropped on purpose
	testkit.Fill(kept, 7)
	testkit.Eventually(t, "the dropped buffer is freed", func() bool {
		runtime.GC()
		return dropped.Value() == nil
	})
	for range 100 {
		testkit.Fill(*p.Get(2000), 8) //memvet:ignore likewise
	}
	if wantLive(t, h, 0); !testkit.IsFilled(kept, 7) {
		t.Error("bytes that were still held have changed")
	}
}

func TestByDefaultBuffersAreReusedZeroedAndOnce(t *testing.T) {
	p, rng, reuses := new(grpcmem.Pool), rand.New(rand.NewPCG(1, 0)), 0
	for range 500 {
		length := 1025 + rng.IntN(1<<rng.IntN(19))
		buf := p.Get(length)
		whole := (*buf)[:cap(*buf)]
		if len(*buf) != length || len(whole) > length+length/8 || !testkit.IsFilled(whole, 0) {
			t.Fatalf("want %d zeroes, got len %d and cap %d", length, len(*buf), len(whole))
		}
		testkit.Fill(whole, 0xFF)
		*buf = whole[:0]
		p.Put(buf)
		p.Put(buf) //memvet:ignore the misuse is under test
		first, second := p.Get(length), p.Get(length)
		if &(*first)[0] == &(*second)[0] {
			t.Fatal("two buffers share their bytes")
		}
		if &(*first)[0] == &whole[0] { //memvet:ignore only the address is compared
			reuses++
		}
		p.Put(first)
		p.Put(second)
	}
	if reuses == 0 {
		t.Error("no buffer was reused")
	}
}

func TestDroppedBuffersAreFreed(t *testing.T) {
	freeing, freed := newPool(t, nil, grpcmem.Options{FreeDropped: true, MaxBytes: 23_000})
	held := freeing.Get(3000)
	testkit.Fill(*held, 7)
	for range 3 {
		freeing.Put(freeing.Get(2000)) // so that a pointer is dropped on its second use
		before := freed.Stats().Allocs
		for range 10 {
			freeing.Get(2000)
		}
		if offHeap := freed.Stats().Allocs - before; offHeap < 9 { // the last finalizer may still be running
			t.Fatalf("only %d buffers were off-heap: freed ones still count towards MaxBytes", offHeap)
		}
		testkit.Eventually(t, "the dropped buffers are freed", func() bool {
			runtime.GC()
			return freed.Stats().Live == 3000
		})
	}
	if !testkit.IsFilled(*held, 7) {
		t.Error("a buffer that was still held has changed")
	}
	freeing.Put(held)
}

func TestBuffersNeverOverlap(t *testing.T) {
	p, h := newPool(t, nil, grpcmem.Options{FreeDropped: true, MaxBytes: 1 << 20})
	var wg sync.WaitGroup
	for worker := range 4 {
		wg.Go(func() {
			rng := rand.New(rand.NewPCG(uint64(worker), 0))
			var held [16]*[]byte
			for step := range 3000 {
				i := rng.IntN(len(held))
				stamp := byte(1 + worker*len(held) + i)
				if held[i] != nil && !testkit.IsFilled(*held[i], stamp) {
					t.Error("a buffer was overwritten")
				}
				if held[i] != nil && rng.IntN(20) != 0 { // the others are dropped
					p.Put(held[i])
				}
				held[i] = p.Get(rng.IntN(1 << (10 + rng.IntN(7))))
				testkit.Fill(*held[i], stamp)
				if step%500 == 0 {
					runtime.GC()
				}
			}
		})
	}
	wg.Wait()
	testkit.Eventually(t, "nothing is live", func() bool {
		runtime.GC()
		return h.Stats().Live == 0
	})
}
