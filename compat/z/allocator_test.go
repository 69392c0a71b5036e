package z_test

import (
	"math"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/compat/z"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/internal/testkit"
)

func newAllocator(t *testing.T, sz int) *z.Allocator {
	a := z.NewAllocator(sz, "t")
	t.Cleanup(a.Release)
	return a
}

func TestAllocatorSizes(t *testing.T) {
	for sz, want := range map[int]uint64{-1: 512, 0: 512, 513: 1024, 1024: 1024, 1025: 2048} {
		equal(t, "the first chunk", newAllocator(t, sz).Allocated(), want)
	}
	before := z.NumAllocBytes()
	a := newAllocator(t, 0)
	for range 3 {
		x, y := a.Allocate(1), a.Allocate(1)
		if xunsafe.Padding(x, 8) != 0 || xunsafe.Address(y) != xunsafe.Address(x)+1 || cap(x) != 1 {
			t.Fatalf("two bytes are at %p and %p, with capacity %d", x, y, cap(x))
		}
		a.Allocate(498)
		a.Allocate(100)
		a.AllocateAligned(1)
		equal(t, "Size", a.Size(), 512+100+8)
		a.Allocate(5000)
		equal(t, "Allocated", a.Allocated(), 512+1024+8192)
		equal(t, "NumAllocBytes", z.NumAllocBytes()-before, 512+1024+8192)
		a.Reset()
	}
}

func TestAllocatorEdges(t *testing.T) {
	a := newAllocator(t, 0)
	if a.Allocate(0) != nil || a.Copy([]byte{}) != nil || a.AllocateAligned(0) == nil {
		t.Error("an empty result is nil where it must not be, or the reverse")
	}
	for _, sz := range []int{-1, -7, a.MaxAlloc() + 1, math.MaxInt} {
		testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { a.Allocate(sz) })
		testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { a.AllocateAligned(sz) })
	}

	var none *z.Allocator
	if len(none.Allocate(3)) != 3 || xunsafe.Padding(none.AllocateAligned(3), 8) != 0 || none.Copy(nil) == nil || none.MaxAlloc() != 1<<30 {
		t.Error("a nil Allocator does not give Go memory")
	}
	none.Release()
}

func TestAllocatorFromManyGoroutines(t *testing.T) {
	a := newAllocator(t, 0)
	for round := range uint64(5) {
		var workers sync.WaitGroup
		for stamp := range byte(8) {
			workers.Go(func() {
				random := rand.New(rand.NewPCG(round, uint64(stamp)))
				held := make([][]byte, 500)
				for i := range held {
					if n := 1 + random.IntN(300); i%2 == 0 {
						held[i] = a.Allocate(n)
					} else if held[i] = a.AllocateAligned(n); !testkit.IsFilled(held[i], 0) || xunsafe.Padding(held[i], 8) != 0 {
						t.Error("AllocateAligned gave dirty or unaligned bytes")
					}
					testkit.Fill(held[i], stamp+1)
				}
				for _, b := range held {
					if !testkit.IsFilled(b, stamp+1) {
						t.Error("two allocations overlap")
					}
				}
			})
		}
		workers.Wait()
		a.Reset()
	}
}

func TestAllocatorSurvivesAnyTrim(t *testing.T) {
	for limit, want := range map[int]uint64{-1: 0, 512: 0, 513: 512, 1536: 512, 1537: 1536} {
		a := newAllocator(t, 0)
		a.Allocate(1000)
		a.TrimTo(limit)
		equal(t, "Allocated", a.Allocated(), want)
		a.Reset()
		equal(t, "a copy", string(a.Copy([]byte("still works"))), "still works")
	}
}

func TestAllocatorRegistry(t *testing.T) {
	a, b, c := z.NewAllocator(512<<10, "x"), z.NewAllocator(512<<10, "x"), z.NewAllocator(0, "x")
	c.Tag = "y"
	equal(t, "Allocators", z.Allocators(), "Tag: x Num: 2 Size: 1.0 MiB . Tag: y Num: 1 Size: 512 B . ")
	equal(t, "AllocatorFrom", z.AllocatorFrom(b.Ref), b)
	c.Release()
	other := z.Calloc(512, "t") // likely where c's chunk was
	for _, each := range []*z.Allocator{a, b, c} {
		z.AllocatorFrom(each.Ref).Release()
		each.Release()
		each.Reset()
		testkit.PanicsWith(t, memyard.ErrClosed, func() { each.Allocate(1) })
	}
	z.AllocatorFrom(0).Release()
	equal(t, "Allocators", z.Allocators(), "")
	equal(t, "NumAllocBytes", z.NumAllocBytes(), 512)
	z.Free(other)
}

//memvet:ignore the second Return is under test
func TestPoolReusesUpToItsSize(t *testing.T) {
	p := z.NewAllocatorPool(1)
	p.SetPeriod(time.Hour)
	defer p.Release()
	a, b := p.Get(0, "old"), p.Get(0, "old")
	a.Allocate(10)
	p.Return(nil)
	p.Return(a)
	p.Return(a)
	p.Return(b)
	equal(t, "the surplus allocator", z.AllocatorFrom(b.Ref), nil)
	if got := p.Get(1<<20, "new"); got != a || a.Tag != "new" || a.Size() != 0 || a.Allocated() != 512 {
		t.Errorf("Get gave %v with tag %q", got, got.Tag)
	}
	p.Return(a)
	a.Release()
	fresh := p.Get(0, "t")
	equal(t, "a released allocator coming back", fresh == a, false)
	p.Return(fresh)
}

func TestPoolTrimsAnOversizedAllocator(t *testing.T) {
	if xunsafe.RaceEnabled {
		t.Skip("too large for Go memory")
	}
	p := z.NewAllocatorPool(1)
	defer p.Release()
	p.Return(p.Get(300<<20, "t"))
	equal(t, "NumAllocBytes", z.NumAllocBytes(), 0)
	a := p.Get(0, "t")
	equal(t, "a length", len(a.Allocate(10)), 10)
	p.Return(a)
}

func TestNilAndReleasedPoolsKeepNothing(t *testing.T) {
	released := z.NewAllocatorPool(2)
	released.Return(released.Get(0, "t"))
	released.Release()
	for _, p := range []*z.AllocatorPool{nil, released, z.NewAllocatorPool(0)} {
		p.Return(p.Get(0, "t"))
		equal(t, "NumAllocBytes", z.NumAllocBytes(), 0)
		p.Release()
	}
}

func TestPoolShrinksByOneForEachIdlePeriod(t *testing.T) {
	p := z.NewAllocatorPool(3)
	defer p.Release()
	p.SetPeriod(time.Hour)
	for range 3 {
		p.Return(z.NewAllocator(0, "t"))
	}
	p.Return(p.Get(0, "t"))
	p.EndPeriod()
	equal(t, "bytes after a busy period", z.NumAllocBytes(), 3*512)
	p.EndPeriod()
	equal(t, "bytes after an idle period", z.NumAllocBytes(), 2*512)
	p.SetPeriod(time.Millisecond)
	p.EndPeriod()
	testkit.Eventually(t, "the timer has emptied the pool", func() bool { return z.Allocators() == "" })
}

func TestPoolIsReleasedWhileInUse(t *testing.T) {
	p := z.NewAllocatorPool(2)
	p.SetPeriod(time.Microsecond)
	var workers sync.WaitGroup
	for range 4 {
		workers.Go(func() {
			for i := range 2000 {
				a := p.Get(0, "t")
				a.Allocate(600)[0] = 1
				if p.Return(a); i == 1500 {
					p.Release()
				}
			}
		})
	}
	workers.Wait()
	equal(t, "NumAllocBytes", z.NumAllocBytes(), 0)
}

func TestAZeroAllocatorSaysWhatToDo(t *testing.T) {
	a := new(z.Allocator)
	for _, use := range []func(){
		func() { a.Allocate(1) }, func() { a.AllocateAligned(1) }, func() { a.Size() }, func() { a.Allocated() },
		func() { a.TrimTo(1) }, func() { _ = a.String() }, a.Reset, func() { new(z.MmapFile).Slice(0) },
	} {
		testkit.PanicsWith(t, memyard.ErrInvalidArgument, use)
	}
}
