package gomem_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/memyard/memyard/compat/gomem"
)

func wantBlocks(t *testing.T, blocks []*gomem.Block, want string) {
	t.Helper()
	var text []byte
	for _, b := range blocks {
		text = fmt.Appendf(text, "[%d,%d)", b.Start, b.End)
	}
	if got := string(text); got != want || (blocks == nil) != (want == "") {
		t.Fatalf("blocks are %q, want %q", got, want)
	}
}

func TestAllocator(t *testing.T) {
	a := gomem.NewAllocator(100)
	if got := [...]int{a.Allocate(60), a.Find(40), a.Allocate(40), a.Allocate(1)}; got != [...]int{0, 60, 60, -1} {
		t.Fatalf("offsets are %v", got)
	}
	wantBlocks(t, a.GetBlocks(), "")
	a.Free(0, 50)
	a.Free(60, 10)
	for _, ignored := range [][2]int{{55, 0}, {40, 15}, {95, 10}, {-5, 5}, {80, -5}, {80, math.MaxInt}} {
		a.Free(ignored[0], ignored[1])
	}
	if offset := a.Allocate(30); offset != 0 || a.GetFreeSize() != 30 {
		t.Fatalf("got offset %d with %d free", offset, a.GetFreeSize())
	}
	wantBlocks(t, a.GetBlocks(), "[30,50)[60,70)")

	if a.Recycle(); a.Size != 100 || a.GetFreeSize() != 0 || a.Allocate(1) != -1 || a.Find(1) != -1 {
		t.Fatal("something is free after Recycle")
	}
	var zero gomem.Allocator
	zero.Free(0, 1)
	zero.Init(7)
	wantBlocks(t, zero.GetBlocks(), "[0,7)")
}

func TestAllocatorAgainstABitmap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	a, taken, next := gomem.NewAllocator(300), make([]bool, 300), 0
	for range 20_000 {
		size := 1 + random.IntN(12)
		start, takes := a.Find(size), random.IntN(3) == 0
		switch {
		case takes && a.Allocate(size) != start:
			t.Fatal("Allocate differs from Find")
		case !takes:
			start = []int{next, next, random.IntN(300)}[random.IntN(3)] // often in order
			a.Free(start, size)
			next = (start + size) % 300
		}
		isValid := start >= 0 && start+size <= len(taken) && !slices.Contains(taken[start:start+size], takes)
		if takes && start >= 0 && !isValid {
			t.Fatalf("%d bytes at %d are not free", size, start)
		}
		for i := 0; isValid && i < size; i++ {
			taken[start+i] = takes
		}
		got, free := slices.Repeat([]bool{true}, 300), 0
		for _, b := range a.GetBlocks() {
			clear(got[b.Start:b.End])
			if free += b.End - b.Start; takes && start < 0 && b.End-b.Start >= size {
				t.Fatalf("%v has room for %d", *b, size)
			}
		}
		if !slices.Equal(got, taken) || a.GetFreeSize() != free {
			t.Fatal("the free list differs from the bitmap")
		}
	}
}

func TestBuddy(t *testing.T) {
	const units = gomem.BuddySize >> gomem.MinPowerOf2
	b := gomem.NewBuddy()
	for _, c := range []struct {
		size, offset int
		err          error
	}{
		{1, 0, nil}, {3, 4, nil}, {1, 1, nil}, {2, 2, nil},
		{0, 0, gomem.InValidParameterErr}, {units, 0, gomem.NotFoundErr}, {math.MaxInt, 0, gomem.NotFoundErr},
	} {
		if offset, err := b.Alloc(c.size); offset != c.offset || !errors.Is(err, c.err) {
			t.Fatalf("Alloc(%d) = %d, %v", c.size, offset, err)
		}
	}
	for _, c := range []struct {
		offset int
		err    error
	}{{7, nil}, {4, gomem.NotFoundErr}, {-1, gomem.InValidParameterErr}, {units, gomem.InValidParameterErr}, {0, nil}, {1, nil}, {3, nil}} {
		if err := b.Free(c.offset); !errors.Is(err, c.err) {
			t.Fatalf("Free(%d) = %v", c.offset, err)
		}
	}
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for size := 1; size < 200; size++ {
				if offset, err := b.Alloc(size); err != nil || b.Free(offset) != nil {
					t.Errorf("a block of %d failed", size)
				}
			}
		})
	}
	wg.Wait()
	if _, err := b.Alloc(units); err != nil {
		t.Fatalf("the buddies did not merge: %v", err)
	}
	gomem.PutBuddy(b)
	if again := gomem.GetBuddy(); (again.Free(0) == nil) != (again == b) {
		t.Fatal("the pool changed a Buddy's blocks")
	}
}
