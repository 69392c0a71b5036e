package extent

import (
	"errors"
	"maps"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/testkit"
)

func forEachKind(t *testing.T, test func(t *testing.T, open func(size int64) Allocator)) {
	for name, open := range map[string]func(int64) Allocator{
		"Segregated": func(size int64) Allocator { return NewSegregated(size) },
		"FirstFit":   func(size int64) Allocator { return NewFirstFit(size) },
		"BestFit":    func(size int64) Allocator { return NewBestFit(size) },
		"Buddy":      func(size int64) Allocator { return NewBuddy(size, 1) },
	} {
		t.Run(name, func(t *testing.T) { test(t, open) })
	}
}

type interval struct{ offset, size int64 }

func freeRanges(a Allocator) (all []interval) {
	for offset, size := range a.FreeRanges() {
		all = append(all, interval{offset, size})
	}
	return all
}

func mustAlloc(t *testing.T, a Allocator, size int64) int64 {
	t.Helper()
	offset, ok := a.Alloc(size)
	if !ok {
		t.Fatalf("no room for %d", size)
	}
	return offset
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A model has a flag for each unit that is taken.
type model []bool

func (m model) all(s interval, taken bool) bool {
	return s.offset+s.size <= int64(len(m)) && !slices.Contains(m[s.offset:][:s.size], !taken)
}

func (m model) flip(s interval) {
	for i := range s.size {
		m[s.offset+i] = !m[s.offset+i]
	}
}

func (m model) freeRanges() (all []interval, total int64) {
	for i, taken := range m {
		if taken {
			continue
		}
		if i == 0 || m[i-1] {
			all = append(all, interval{offset: int64(i)})
		}
		all[len(all)-1].size++
		total++
	}
	return all, total
}

// choices returns the offsets that a's policy allows for size.
func (m model) choices(a Allocator, size int64) (offsets []int64) {
	fits, _ := m.freeRanges()
	fits = slices.DeleteFunc(fits, func(s interval) bool { return s.size < size })
	if _, ok := a.(*BestFit); ok {
		slices.SortStableFunc(fits, func(x, y interval) int { return int(x.size - y.size) })
	}
	for _, s := range fits {
		offsets = append(offsets, s.offset)
	}
	if _, ok := a.(*Segregated); ok {
		return offsets
	}
	return offsets[:min(1, len(offsets))]
}

func (m model) check(t *testing.T, a Allocator) {
	t.Helper()
	want, total := m.freeRanges()
	if got := freeRanges(a); !slices.Equal(got, want) || a.FreeSize() != total {
		t.Fatalf("%d units are free in %v, want %d in %v", a.FreeSize(), got, total, want)
	}
	checkTrees(t, a)
}

func TestAgainstAModel(t *testing.T) {
	forEachKind(t, func(t *testing.T, open func(int64) Allocator) {
		for seed := range uint64(8) {
			rng := rand.New(rand.NewPCG(seed, 0))
			m := make(model, 100+rng.IntN(2500))
			if _, ok := open(0).(*Buddy); ok {
				shuffleBlocks(t, NewBuddy(int64(len(m)), 4), m[:len(m)&^3], rng)
			} else {
				shuffleRanges(t, open(int64(len(m))), m, rng)
			}
		}
	})
}

func shuffleRanges(t *testing.T, a Allocator, m model, rng *rand.Rand) {
	for step := range 4000 {
		size := 1 + rng.Int64N(2<<rng.IntN(8))
		s := interval{rng.Int64N(int64(len(m))), size}
		switch op := rng.IntN(10); op {
		case 0:
			choices := m.choices(a, size)
			found, _ := a.Find(size)
			offset, ok := a.Alloc(size)
			if ok != (len(choices) > 0) || offset != found || ok && !slices.Contains(choices, offset) {
				t.Fatalf("Alloc(%d) = %d, %v after Find gave %d; want one of %v", size, offset, ok, found, choices)
			}
			if ok {
				m.flip(interval{offset, size})
			}
		default:
			change, wasTaken := a.Free, true
			if op < 3 {
				change, wasTaken = a.AllocAt, false
			}
			if err := change(s.offset, s.size); (err == nil) != m.all(s, wasTaken) {
				t.Fatalf("changing %v from taken=%v gave %v", s, wasTaken, err)
			} else if err == nil {
				m.flip(s)
			}
		}
		if step%50 == 0 {
			m.check(t, a)
		}
	}
}

func shuffleBlocks(t *testing.T, b *Buddy, m model, rng *rand.Rand) {
	blocks := map[int64]int64{}
	for step := range 4000 {
		size, block := 1+rng.Int64N(2<<rng.IntN(7)), int64(4)
		for block < size {
			block *= 2
		}
		s := interval{rng.Int64N(int64(len(m))) &^ int64(3*rng.IntN(2)), block}
		var ok, want bool
		switch op := rng.IntN(10); op {
		case 0:
			for s.offset = 0; s.offset < int64(len(m)) && !m.all(s, false); {
				s.offset += block
			}
			found, _ := b.Find(size)
			offset, got := b.Alloc(size)
			if ok, want = got, m.all(s, false); offset != found || ok && offset != s.offset {
				t.Fatalf("Alloc(%d) = %d after Find gave %d, want %d", size, offset, found, s.offset)
			}
		case 1:
			ok, want = b.AllocAt(s.offset, size) == nil, s.offset%block == 0 && m.all(s, false)
		case 2, 3, 4:
			start, length, found := b.BlockAt(s.offset)
			if found != m[s.offset] || found && (blocks[start] != length || start != s.offset&-length) {
				t.Fatalf("BlockAt(%d) = %d, %d, %v", s.offset, start, length, found)
			}
			if found {
				s, ok, want = interval{start, length}, b.Free(start, length) == nil, true
			}
		default:
			ok, want = b.Free(s.offset, size) == nil, blocks[s.offset] == block
		}
		if ok != want {
			t.Fatalf("step %d on %v: success is %v", step, s, ok)
		}
		if ok {
			m.flip(s)
			blocks[s.offset] ^= s.size
		}
		if step%50 == 0 {
			m.check(t, b)
		}
	}
}

func TestFreedRangeIsFoundAgain(t *testing.T) {
	forEachKind(t, func(t *testing.T, open func(int64) Allocator) {
		a := open(16)
		first := mustAlloc(t, a, 7)
		mustAlloc(t, a, 6)
		must(t, a.Free(first, 7))
		if offset := mustAlloc(t, a, 4); offset != 0 {
			t.Fatalf("got offset %d", offset)
		}
	})
}

func TestSegregatedSearchesTheBoundaryList(t *testing.T) {
	s := NewSegregated(10_000)
	mustAlloc(t, s, 10_000)
	for i, size := range []int64{1026, 1030, 1024, 1025} { // one size class
		must(t, s.Free(int64(i)*2000, size))
	}
	if _, ok := s.Alloc(1031); ok {
		t.Fatal("1031 units fit")
	}
	if first, second := mustAlloc(t, s, 1030), mustAlloc(t, s, 1026); first != 2000 || second != 0 {
		t.Fatalf("got offsets %d and %d", first, second)
	}
}

func TestBadRangesChangeNothing(t *testing.T) {
	forEachKind(t, func(t *testing.T, open func(int64) Allocator) {
		a := open(64)
		must(t, a.AllocAt(16, 16))
		before := freeRanges(a)
		for s, want := range map[interval][2]error{ // from Free and AllocAt
			{16, 0}:                        {},
			{64, 0}:                        {},
			{0, 32}:                        {memyard.ErrDoubleFree, ErrInUse},
			{16, -1}:                       {memyard.ErrInvalidArgument, memyard.ErrInvalidArgument},
			{-16, 16}:                      {memyard.ErrInvalidFree, memyard.ErrInvalidArgument},
			{48, 17}:                       {memyard.ErrInvalidFree, memyard.ErrInvalidArgument},
			{65, 0}:                        {memyard.ErrInvalidFree, memyard.ErrInvalidArgument},
			{16, math.MaxInt64}:            {memyard.ErrInvalidFree, memyard.ErrInvalidArgument},
			{math.MaxInt64, math.MaxInt64}: {memyard.ErrInvalidFree, memyard.ErrInvalidArgument},
			{math.MinInt64, 1}:             {memyard.ErrInvalidFree, memyard.ErrInvalidArgument},
		} {
			if free, at := a.Free(s.offset, s.size), a.AllocAt(s.offset, s.size); !errors.Is(free, want[0]) || !errors.Is(at, want[1]) {
				t.Errorf("%v: Free gave %v and AllocAt %v", s, free, at)
			}
		}
		for _, size := range []int64{math.MinInt64, -1, 0, 33, math.MaxInt64} {
			_, found := a.Find(size)
			if _, ok := a.Alloc(size); ok != (size == 0) || found != ok {
				t.Errorf("size %d: Find gave %v and Alloc %v", size, found, ok)
			}
		}
		if after := freeRanges(a); !slices.Equal(before, after) || a.FreeSize() != 48 {
			t.Errorf("the free ranges are now %v", after)
		}
		_ = testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { open(-1) })
	})
	for _, minBlock := range []int64{math.MinInt64, 0, 3} {
		_ = testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { NewBuddy(64, minBlock) })
	}
}

func TestZeroValuesManageNothing(t *testing.T) {
	for _, a := range []Allocator{new(Segregated), new(FirstFit), new(BestFit), new(Buddy), NewSegregated(0)} {
		_, found := a.Find(1)
		if _, ok := a.Alloc(1); ok || found || a.Free(0, 1) == nil || a.AllocAt(0, 1) == nil || freeRanges(a) != nil {
			t.Errorf("%T has something to give", a)
		}
	}
}

func TestHugeSpacesCostNoMore(t *testing.T) {
	forEachKind(t, func(t *testing.T, open func(int64) Allocator) {
		for _, size := range []int64{1 << 60, math.MaxInt64} {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			a := open(size)
			for range 100_000 {
				a.Alloc(8)
			}
			big := mustAlloc(t, a, 1<<58)
			must(t, a.AllocAt(size-1, 1))
			must(t, a.Free(big, 1<<58))
			for i := range int64(100_000) {
				if err := a.Free(8*i, 8); err != nil {
					t.Fatal(err)
				}
			}
			must(t, a.Free(size-1, 1))
			runtime.ReadMemStats(&after)
			if used := after.TotalAlloc - before.TotalAlloc; used > 64<<10 || !slices.Equal(freeRanges(a), []interval{{0, size}}) {
				t.Fatalf("the free list took %d bytes, and %v is free", used, freeRanges(a))
			}
		}
	})
}

func TestLoopOverFreeRangesMayTakeThem(t *testing.T) {
	forEachKind(t, func(t *testing.T, open func(int64) Allocator) {
		a := open(64)
		for offset := int64(0); offset < 64; offset += 16 {
			must(t, a.AllocAt(offset, 8))
		}
		for range a.FreeRanges() {
			break
		}
		for offset, size := range a.FreeRanges() {
			must(t, a.AllocAt(offset, size))
		}
		if left := maps.Collect(a.FreeRanges()); len(left) > 0 {
			t.Fatalf("%v is still free", left)
		}
	})
}

func TestNoGoAllocationOnceWarm(t *testing.T) {
	forEachKind(t, func(t *testing.T, open func(int64) Allocator) {
		a, live, rng := open(1<<40), make([]interval, 500), rand.New(rand.NewPCG(1, 1))
		churn := func() {
			for range 5000 {
				s := &live[rng.IntN(len(live))]
				_ = a.Free(s.offset, s.size)
				s.size = 16 + rng.Int64N(4081)
				s.offset, _ = a.Alloc(s.size)
			}
		}
		churn()
		if n := testing.AllocsPerRun(10, churn); n != 0 {
			t.Fatalf("%v Go allocations a round", n)
		}
	})
}

func TestNilAllocatorSaysWhatToDo(t *testing.T) {
	for _, a := range []Allocator{(*Segregated)(nil), (*FirstFit)(nil), (*BestFit)(nil), (*Buddy)(nil)} {
		for _, call := range []func(){
			func() { a.Alloc(1) }, func() { a.Find(1) }, func() { _ = a.AllocAt(0, 1) }, func() { _ = a.Free(0, 1) },
			func() { a.FreeSize() }, func() { a.FreeRanges() },
		} {
			_ = testkit.PanicsWith(t, memyard.ErrInvalidArgument, call)
		}
	}
}
