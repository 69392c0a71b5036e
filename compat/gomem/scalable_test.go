//go:build !disable_rm

package gomem_test

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/memyard/memyard/compat/gomem"
	"github.com/memyard/memyard/internal/testkit"
)

func wantSlabs(t *testing.T, a *gomem.ScalableMemoryAllocator, want ...int) {
	t.Helper()
	var got []int
	for _, child := range a.GetChildren() {
		got = append(got, child.Size)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("slabs are %v, want %v", got, want)
	}
}

func wantInUse(t *testing.T, a *gomem.ScalableMemoryAllocator, want int) {
	t.Helper()
	taken := 0
	for _, child := range a.GetChildren() {
		taken += child.Size
		for _, b := range child.GetBlocks() {
			taken -= b.End - b.Start
		}
	}
	if totals := a.GetTotalMalloc() - a.GetTotalFree(); totals != int64(want) || taken != want {
		t.Fatalf("in use: %d by the totals and %d by the blocks, want %d", totals, taken, want)
	}
}

func TestGrowth(t *testing.T) {
	a := gomem.NewScalableMemoryAllocator(1025)
	first := a.Malloc(1025)
	second := a.Malloc(1)
	third := a.Malloc(5000)
	wantSlabs(t, a, 1025, 2050, 8200)

	a.Free(first[100:200])
	if b := a.Malloc(100); &b[0] != &first[100] {
		t.Fatal("the oldest slab with room did not serve")
	}
	a.Free(third)
	a.Free(second)
	wantSlabs(t, a, 1025, 8200)
	a.Malloc(9000)
	wantSlabs(t, a, 1025, 16400)
	a.Malloc(gomem.MaxBlockSize)
	a.Malloc(gomem.MaxBlockSize)
	wantSlabs(t, a, 1025, 16400, 1025<<12, 1025<<12)

	a.GetChildren()[0] = nil
	for range 3 {
		a.Recycle()
		wantSlabs(t, a)
		a.Malloc(1)
		wantSlabs(t, a, 16<<10)
	}
	wantPanic(t, func() { gomem.NewScalableMemoryAllocator(0) })
}

func TestSpareSlabStaysUntilTrim(t *testing.T) {
	var a gomem.ScalableMemoryAllocator
	full := a.Malloc(16 << 10)
	a.Free(a.Malloc(64))
	slabs := a.GetChildren()
	a.Free(a.Malloc(64))
	if len(slabs) != 2 || !slices.Equal(slabs, a.GetChildren()) {
		t.Fatal("a pair at a slab's edge changes the slabs")
	}
	a.Trim()
	wantSlabs(t, &a, 16<<10)
	a.Free(full)
	a.Trim()
	wantSlabs(t, &a)
}

func TestFreeIsOfferedAnything(t *testing.T) {
	a := gomem.NewScalableMemoryAllocator(1024)
	x, y, oversize := a.Malloc(10), a.Malloc(10), a.Malloc(gomem.MaxBlockSize+1)
	y[0] = 1
	grown := append(x, 2) //nolint:gocritic // as callers do
	foreign := gomem.NewScalableMemoryAllocator(1024).Malloc(10)
	for i, b := range [][]byte{nil, x[:0], []byte("literal"), oversize, grown, foreign} {
		if a.Free(b) {
			t.Errorf("slice %d was freed", i)
		}
	}
	if y[0] != 1 || !a.Free(x[3:5]) || a.Free(x[3:5]) || a.Free(x) || a.GetAllocator() != a {
		t.Fatal("append reached the neighbour, or a double free passed")
	}
	a.FreeRest(&y, 20)
	a.FreeRest(&y, 4)
	if len(a.Borrow(2000)) != 2000 || len(a.Borrow(gomem.MaxBlockSize+1)) != len(oversize) || cap(y) != 4 {
		t.Fatal("Borrow or FreeRest gave the wrong size")
	}
	if _, err := a.Read(strings.NewReader("abc"), 500); err != nil {
		t.Fatal(err)
	}
	wantInUse(t, a, 8+4+3)
}

func TestSlab(t *testing.T) {
	slab := gomem.GetMemoryAllocator(1024)
	found, taken := slab.Find(1000), slab.Malloc(1000)
	if &found[0] != &taken[0] || cap(taken) != 1000 || slab.Malloc(25) != nil || slab.Find(25) != nil {
		t.Fatal("Find or Malloc is wrong")
	}
	wantBlocks(t, slab.GetBlocks(), "[1000,1024)")
	slab.Malloc(24)
	wantBlocks(t, slab.GetBlocks(), "")

	slab = gomem.GetMemoryAllocator(1024)
	slab.Recycle()
	slab.Recycle()
	if x, y := gomem.GetMemoryAllocator(1024).Malloc(1), gomem.GetMemoryAllocator(1024).Malloc(1); &x[0] == &y[0] || slab.Malloc(1) != nil {
		t.Fatal("a slab was pooled twice, or is still in use")
	}
}

func TestAPooledSlabComesBackWhollyFree(t *testing.T) {
	for i := range 60 {
		a := gomem.NewScalableMemoryAllocator(1024)
		wantBlocks(t, a.GetChildren()[0].GetBlocks(), "[0,1024)")
		b := a.Malloc(1000)
		a.Free([][]byte{nil, b, b[:10], b[10:20], b[990:]}[i%5])
		a.Recycle()
	}
}

func TestCallsOnAChildKeepItsOwnerRight(t *testing.T) {
	a := gomem.NewScalableMemoryAllocator(1024)
	child := a.GetChildren()[0]
	b := child.Malloc(10)
	wantInUse(t, a, 10)
	if child.Recycle(); a.Free(b) || len(a.Malloc(1)) != 1 {
		t.Fatal("the recycled slab is still in use")
	}
	wantSlabs(t, a, 16<<10)
}

func TestSlabsOfOddSizesDoNotOverlap(t *testing.T) {
	var all [][]byte
	for i, size := range []int{1, 1023, 1025, 1025, 3000, 1, 5000} {
		all = append(all, gomem.GetMemoryAllocator(size).Malloc(size))
		testkit.Fill(all[i], byte(i+1))
	}
	runtime.GC() // only the slices are left
	for i, b := range all {
		if !testkit.IsFilled(b, byte(i+1)) {
			t.Errorf("slab %d was overwritten", i)
		}
	}
}

func TestFreedBytesStayIntactUntilTheNextAllocation(t *testing.T) {
	a := gomem.NewScalableMemoryAllocator(1024)
	message := gomem.NewRecyclableMemory(a)
	for range 200 {
		testkit.Fill(message.NextN(500), 7)
	}
	pieces := slices.Clone(message.Buffers)
	message.Recycle()
	wantInUse(t, a, 0)
	for _, size := range []int{1024, 4096, 16384} {
		clear(gomem.GetMemoryAllocator(size).Malloc(size))
	}
	if len(a.GetChildren()) != 1 || slices.ContainsFunc(pieces, func(b []byte) bool { return !testkit.IsFilled(b, 7) }) {
		t.Fatal("the emptied slabs were kept, or changed")
	}
}

func TestMemoryOutlivesItsAllocator(t *testing.T) {
	var a gomem.ScalableMemoryAllocator
	frame := a.Malloc(100)
	a.Recycle()
	testkit.Fill(frame, 7)
	next := a.Malloc(100)
	testkit.Fill(next, 8)
	if !testkit.IsFilled(frame, 7) || a.Free(frame) || !a.Free(next) {
		t.Fatal("the old frame was handed out again")
	}
}

func TestGoroutinesShareAnAllocatorWithAMonitor(t *testing.T) {
	a := gomem.NewScalableMemoryAllocator(1024)
	var wg sync.WaitGroup
	for id := range byte(4) {
		wg.Go(func() {
			rng := rand.New(rand.NewPCG(uint64(id), 0))
			var live [][]byte
			for step := 0; step < 4000 || len(live) > 0; step++ {
				if step < 4000 && len(live) < 1+step%200 {
					live = append(live, a.Malloc(1+rng.IntN(3000)))
					testkit.Fill(live[len(live)-1], id)
					continue
				}
				i := rng.IntN(2) * rng.IntN(len(live))
				b := live[i]
				live = slices.Delete(live, i, i+1)
				if cut := rng.IntN(len(b)); !testkit.IsFilled(b, id) || !a.Free(b[cut:]) || a.Free(b[:cut]) != (cut > 0) {
					t.Error("a buffer was overwritten or refused")
					return
				}
				if step%50 == 0 {
					a.Trim()
					for _, child := range a.GetChildren() {
						if blocks := child.GetBlocks(); len(blocks) > 0 && blocks[len(blocks)-1].End > child.Size {
							t.Error("a block leaves its slab")
						}
					}
				}
			}
		})
	}
	wg.Wait()
	wantInUse(t, a, 0)
}

func TestSocketReaderAllocatesNothingOnceWarm(t *testing.T) {
	a, socket := gomem.NewScalableMemoryAllocator(1024), strings.NewReader("")
	r, free := gomem.NewReadableBuffersFromBytes(), a.Free
	round := func() {
		socket.Reset("0123456789")
		b, _ := a.Read(socket, 16<<10)
		r.PushOne(b)
		for r.Length += len(b); r.Length > 3; r.ClipFront(free) {
			_, _ = r.ReadByte()
		}
	}
	round()
	if n := testing.AllocsPerRun(500, round); n != 0 {
		t.Errorf("%v Go allocations a read", n)
	}
	wantInUse(t, a, 3)
}

func TestOldestSlabServesUntilTheAllocatorIsBusy(t *testing.T) {
	a := gomem.NewScalableMemoryAllocator(1024)
	oldest := a.Malloc(1024) //memvet:ignore it holds the oldest slab to the end
	for a.GetTotalMalloc() < 15<<20 {
		newer := a.Malloc(1000)
		a.Free(oldest[:500])
		if b := a.Malloc(500); &b[0] != &oldest[0] {
			t.Fatalf("a newer slab served after %d bytes", a.GetTotalMalloc())
		}
		a.Free(newer)
	}
}

func TestBusyAllocatorSoonReturnsToTheOldestSlab(t *testing.T) {
	a := gomem.NewScalableMemoryAllocator(1 << 20)
	oldest := a.Malloc(1 << 20)
	for a.GetTotalMalloc() < 64<<20 {
		a.Free(a.Malloc(100_000))
	}
	a.Free(oldest[1:])
	for elsewhere := 0; &a.Malloc(100)[0] != &oldest[1]; {
		if elsewhere += 100; elsewhere > 256<<10 {
			t.Fatal("the oldest slab is passed over for more than 256 KiB")
		}
	}
}
