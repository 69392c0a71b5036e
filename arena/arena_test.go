package arena_test

import (
	"errors"
	"math"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/arena"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/internal/testkit"
)

func TestAllocationsAsLargeAsTheChunkStayIntact(t *testing.T) {
	a := arena.NewArena(arena.Options{ChunkSize: 4 << 10})
	blocks := make([][]byte, 10_000)
	for i := range blocks {
		blocks[i] = a.Alloc(4 << 10)
		testkit.Fill(blocks[i], byte(i))
	}
	for i, b := range blocks {
		if !testkit.IsFilled(b, byte(i)) {
			t.Fatalf("block %d was overwritten", i)
		}
	}
}

func TestTheArenaKeepsHeapObjectsAlive(t *testing.T) {
	a := arena.NewArena(arena.Options{Backing: offHeap(t)})
	defer a.Close()
	var holders []*holder
	for i := range 100_000 {
		h := arena.New[holder](a)
		*h = holder{"holder " + strconv.Itoa(i), map[int]int{1: i}, new(i)}
		holders = arena.Append(a, holders, h)
	}
	for range 5 {
		runtime.GC()
		churn := make([]holder, 20_000)
		for i := range churn {
			churn[i] = holder{strings.Repeat("x", 12), map[int]int{1: -1}, new(-1)}
		}
	}
	for i, h := range holders {
		if h.name != "holder "+strconv.Itoa(i) || h.index[1] != i || *h.count != i {
			t.Fatalf("holder %d is %v", i, *h)
		}
	}
}

func TestResetRewindAndCloseLetGoOfReferents(t *testing.T) {
	a := arena.NewArena(arena.Options{})
	older := referFromArena(a)
	mark := a.Mark()
	newer := referFromArena(a)
	if isCollected(newer) {
		t.Fatal("a referent was collected early")
	}
	if a.Rewind(mark); !isCollected(newer) || isCollected(older) {
		t.Fatal("Rewind did not let go of exactly the newer referent")
	}
	if a.Reset(); !isCollected(older) {
		t.Fatal("Reset kept a referent alive")
	}
	last := referFromArena(a)
	if a.Close(); !isCollected(last) {
		t.Fatal("Close kept a referent alive")
	}
	runtime.KeepAlive(a)
}

func checkAligned[T any](t *testing.T, a *arena.Arena) {
	t.Helper()
	for _, p := range []*T{arena.New[T](a), &arena.MakeSlice[T](a, 1, 3)[0]} {
		if address(p)%unsafe.Alignof(*p) != 0 {
			t.Fatalf("%T at %p", p, p)
		}
		a.Alloc(1)
	}
}

func TestEveryAddressIsAligned(t *testing.T) {
	for size := 1; size < 70; size += 4 {
		for _, backing := range []memyard.Allocator{nil, newAwkward(t)} {
			a := arena.NewArena(arena.Options{ChunkSize: size, Backing: backing})
			for i := range 100 {
				checkAligned[byte](t, a)
				checkAligned[int64](t, a)
				checkAligned[[3]byte](t, a)
				checkAligned[complex128](t, a)
				checkAligned[atomic.Int64](t, a)
				arena.New[atomic.Int64](a).Add(1)
				arena.New[struct {
					name  *string
					count atomic.Int64
				}](a).count.Add(1)
				if align := 1 << (i % 13); xunsafe.Padding(a.AllocAligned(i+1, align), align) != 0 {
					t.Fatalf("bytes are not aligned to %d", align)
				}
			}
			a.Close()
		}
	}
}

func TestReusedMemoryIsZeroAndCloseReturnsIt(t *testing.T) {
	for _, backing := range []memyard.Allocator{nil, offHeap(t)} {
		budget := memyard.NewBudget(1 << 30)
		a := arena.NewArena(arena.Options{Backing: backing, Budget: budget})
		var rounds [2]arena.Stats
		for i := range rounds {
			for range 1 << 10 {
				b := a.Alloc(1 << 10)
				if !testkit.IsFilled(b, 0) {
					t.Fatal("old bytes came back")
				}
				testkit.Fill(b, 0xFF)
			}
			rounds[i] = a.Stats()
			a.Reset()
		}
		if rounds[0] != rounds[1] || rounds[0].Used != 1<<20 || budget.Used() != rounds[0].Committed {
			t.Errorf("the rounds have %+v, with %d charged", rounds, budget.Used())
		}
		if err := errors.Join(a.Close(), a.Close()); err != nil || a.Stats() != (arena.Stats{}) || budget.Used() != 0 {
			t.Errorf("after Close: %v, %+v, %d charged", err, a.Stats(), budget.Used())
		}
	}
}

func TestAnOversizedRequestAfterResetOverlapsNothing(t *testing.T) {
	a := arena.NewArena(arena.Options{ChunkSize: 64})
	a.Alloc(60)
	a.Alloc(60)
	a.Reset()
	blocks := [][]byte{a.Alloc(60), a.Alloc(200), a.Alloc(100)}
	for i, b := range blocks {
		testkit.Fill(b, byte(i+1))
	}
	for i, b := range blocks {
		if !testkit.IsFilled(b, byte(i+1)) {
			t.Fatalf("block %d was overwritten", i)
		}
	}
	for range 500 {
		a.Reset()
		if a.AllocUninit(1 << 20); a.Stats().Committed > 2<<20 {
			t.Fatalf("memory grows: %+v", a.Stats())
		}
	}
}

func TestGrowingRequestsBetweenRewindsDoNotPileUp(t *testing.T) {
	var a arena.Arena
	a.Alloc(1)
	mark := a.Mark()
	for i := range 40 {
		a.AllocUninit(1<<20 + i<<10)
		a.Rewind(mark)
	}
	if a.Stats().Committed > 2<<20 {
		t.Errorf("memory grows: %+v", a.Stats())
	}
}

func TestResetKeepsAtMostMaxRetained(t *testing.T) {
	before := heapBytes()
	a := arena.NewArena(arena.Options{MaxRetained: 64 << 10})
	a.Alloc(100)
	a.Alloc(16 << 20)
	for range 100_000 {
		arena.New[holder](a)
		a.Mark()
	}
	a.Reset()
	if held, grown := a.Stats().Committed, heapBytes()-before; held == 0 || held > 64<<10 || grown > 512<<10 {
		t.Errorf("%d bytes are held and the heap grew by %d", held, grown)
	}
	runtime.KeepAlive(a)
}

func TestALittleUseCostsLittle(t *testing.T) {
	var a arena.Arena
	arena.New[holder](&a).name = a.CloneString("name")
	if s := a.Stats(); s.Committed > 1536 || s.Chunks != 2 || s.Used != 4+int64(unsafe.Sizeof(holder{})) {
		t.Errorf("%+v", s)
	}
}

func TestNoGoAllocationOnceWarm(t *testing.T) {
	a := arena.NewArena(arena.Options{})
	round := func() {
		var numbers []int
		for i := range 300 {
			arena.New[holder](a).name = a.CloneToString([]byte("name"))
			mark := a.Mark()
			arena.MakeSlice[string](a, 1, i+1)
			a.Rewind(mark)
			numbers = arena.Append(a, numbers, i, i)
		}
		_, _ = a.NewWriter().WriteString("text")
		a.Reset()
	}
	round()
	if n := testing.AllocsPerRun(10, round); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func testAppendInPlace[T comparable](t *testing.T, item T) {
	a := arena.NewArena(arena.Options{})
	s := arena.Append(a, nil, item)
	first := &s[0]
	for range 19 {
		s = arena.Append(a, s, item)
	}
	if &s[0] != first || a.Stats().Used != int64(cap(s))*int64(unsafe.Sizeof(item)) {
		t.Fatalf("the latest allocation moved, or wasted room: %+v", a.Stats())
	}
	a.Reset()
	full := arena.Append(a, nil, item)
	x, y := arena.Append(a, full, item), arena.Append(a, full, *new(T))
	if &x[0] != &full[0] || &y[0] == &full[0] || x[1] != item {
		t.Fatal("two appends to one full slice share their new room")
	}
}

func TestAppendGrowsTheLatestAllocationInPlace(t *testing.T) {
	testAppendInPlace(t, 7)
	testAppendInPlace(t, "seven")
}

func TestRequestsForNothing(t *testing.T) {
	var a arena.Arena
	type nothing struct{ _ [0]*int }
	ok := arena.New[nothing](&a) != nil && a.Alloc(0) != nil && len(a.AllocAligned(0, 64)) == 0 &&
		a.CloneString("") == "" && len(a.CloneBytes(nil)) == 0 && arena.Append[int](&a, nil) == nil &&
		len(arena.MakeSlice[nothing](&a, 5, math.MaxInt)) == 5 && len(arena.Append(&a, nil, nothing{}, nothing{})) == 2
	if !ok || a.Stats() != (arena.Stats{}) {
		t.Errorf("results right: %v; %+v", ok, a.Stats())
	}
}

func TestBadRequestsFailAndLoseNothing(t *testing.T) {
	a := arena.NewArena(arena.Options{})
	kept := a.CloneString("kept")
	for i, c := range []struct {
		want  error
		plain func()
		try   error
	}{
		{memyard.ErrInvalidArgument, func() { a.Alloc(-1) }, errorOf(a.TryAlloc(-1))},
		{memyard.ErrInvalidArgument, func() { a.AllocUninit(math.MinInt) }, errorOf(a.TryAllocUninit(math.MinInt))},
		{memyard.ErrInvalidArgument, func() { a.AllocAligned(1, 3) }, errorOf(a.TryAllocAligned(1, 0))},
		{memyard.ErrInvalidArgument, func() { a.AllocAligned(-1, 8) }, errorOf(a.TryAllocAligned(-1, 8))},
		{memyard.ErrInvalidArgument, func() { arena.MakeSlice[int](a, 2, 1) }, errorOf(arena.TryMakeSlice[int](a, -1, 1))},
		{memyard.ErrOutOfMemory, func() { a.Alloc(math.MaxInt) }, errorOf(a.TryAlloc(math.MaxInt))},
		{memyard.ErrOutOfMemory, func() { a.AllocAligned(math.MaxInt, 64) }, errorOf(a.TryAllocAligned(math.MaxInt-9, 64))},
		{memyard.ErrOutOfMemory, func() { arena.MakeSlice[int](a, 0, math.MaxInt) }, errorOf(arena.TryMakeSlice[string](a, 0, math.MaxInt))},
		{memyard.ErrOutOfMemory, func() { arena.Append(a, make([]struct{}, math.MaxInt), struct{}{}) }, errorOf(arena.TryMakeSlice[*int](a, 0, math.MaxInt/int(unsafe.Sizeof(0))))},
		{memyard.ErrHasPointers, func() { arena.MakeSliceUninit[holder](a, 1, 1) }, errorOf(arena.TryMakeSliceUninit[string](a, 1, 1))},
	} {
		if testkit.PanicsWith(t, c.want, c.plain); !errors.Is(c.try, c.want) || !strings.HasPrefix(c.try.Error(), "arena: ") {
			t.Errorf("case %d: the Try form gave %v", i, c.try)
		}
	}
	if a.Alloc(4); kept != "kept" || a.Stats().Used != 8 {
		t.Errorf("%q, %+v", kept, a.Stats())
	}
	for _, o := range []arena.Options{{ChunkSize: -1}, {MaxRetained: -1}, {MaxBytes: -1}, {Strict: true, Backing: memyard.GoHeap{}}} {
		testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { arena.NewArena(o) })
		testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { arena.NewPool(o) })
		testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { arena.NewConcurrent(o) })
	}
}

// checkRefusesUse checks an arena that is closed or back in its pool.
func checkRefusesUse(t *testing.T, a *arena.Arena) {
	t.Helper()
	for _, use := range []func(){
		func() { a.Alloc(1) }, func() { a.Alloc(0) }, func() { a.AllocAligned(1, 1) }, func() { a.CloneString("x") },
		func() { arena.New[int](a) }, func() { arena.New[holder](a) }, func() { arena.Append(a, nil, 1) },
		func() { a.Mark() }, func() { a.Rewind(arena.Mark{}) }, a.Reset,
	} {
		testkit.PanicsWith(t, memyard.ErrClosed, use)
	}
}

func TestNilAndZeroValuesSayWhatToDo(t *testing.T) {
	var (
		a *arena.Arena
		c *arena.Concurrent
		p *arena.Pool
	)
	for _, use := range []func(){
		func() { _, _ = a.TryAlloc(1) }, func() { _, _ = arena.TryNew[holder](a) }, func() { arena.Append(a, nil, 1) },
		func() { a.Stats() }, func() { a.Close() }, func() { arena.Contains(a, new(int)) }, a.Reset,
		func() { c.Stats() }, func() { c.Close() }, c.Reset,
		func() { p.Get() }, func() { p.Stats() }, func() { p.Close() }, p.Trim,
	} {
		testkit.PanicsWith(t, memyard.ErrInvalidArgument, use)
	}
	testkit.PanicsWith(t, memyard.ErrInvalidFree, func() { p.Put(new(arena.Arena)) })
	for _, w := range []*arena.Writer{nil, {}} {
		for _, err := range []error{w.WriteByte(1), errorOf(w.WriteString("x")), errorOf(w.ReadFrom(strings.NewReader("x")))} {
			if !errors.Is(err, memyard.ErrInvalidArgument) || w.Len() != 0 {
				t.Errorf("a writer without an arena gave %v", err)
			}
		}
	}
}

func TestUseAfterClose(t *testing.T) {
	a := arena.NewArena(arena.Options{})
	arena.New[holder](a).name = a.CloneString("name")
	a.Close()
	checkRefusesUse(t, a)
}

func TestLimitsAreHonouredAndNearlyReached(t *testing.T) {
	const limit = 1 << 20
	for _, o := range []arena.Options{{MaxBytes: limit}, {Budget: memyard.NewBudget(limit)}} {
		a := arena.NewArena(o)
		var names []*holder
		for {
			h, err := arena.TryNew[holder](a)
			if err == nil {
				h.name, err = a.TryCloneString(strings.Repeat("n", 100))
			}
			if errors.Is(err, memyard.ErrOutOfMemory) {
				break
			}
			names = append(names, h)
		}
		s := a.Stats()
		if s.Committed > limit || s.Used < limit*3/4 || slices.ContainsFunc(names, func(h *holder) bool { return len(h.name) != 100 }) {
			t.Errorf("%+v", s)
		}
		if got, err := arena.TryAppend(a, []int{1}, make([]int, limit)...); err == nil || len(got) != 1 {
			t.Errorf("TryAppend gave %d elements and %v", len(got), err)
		}
		a.Reset()
		if _, err := a.TryAlloc(limit); err != nil {
			t.Errorf("kept chunks stand in the way: %v", err)
		}
	}
}

func TestTheBudgetOfACollectedArenaIsRefunded(t *testing.T) {
	budget := memyard.NewBudget(1 << 20)
	arena.NewArena(arena.Options{Budget: budget}).Alloc(1000)
	testkit.Eventually(t, "the budget is refunded", func() bool { runtime.GC(); return budget.Used() == 0 })
}

func TestStaleMarksAreRefused(t *testing.T) {
	var a, other arena.Arena
	refused := func(m arena.Mark) {
		t.Helper()
		testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { a.Rewind(m) })
	}
	outer := a.Mark()
	refused(arena.Mark{})
	refused(other.Mark())
	a.Alloc(10)
	inner := a.Mark()
	a.Rewind(outer)
	a.Alloc(10)
	refused(inner)
	a.Mark()
	refused(inner)
	a.Reset()
	a.Mark()
	refused(outer)
}

func TestStrictLeavesOldMemoryAlone(t *testing.T) {
	a := arena.NewArena(arena.Options{Strict: true})
	var stale []*holder
	add := func() {
		h := arena.New[holder](a)
		h.name = a.CloneString(strconv.Itoa(len(stale)))
		stale = append(stale, h)
	}
	for range 100 {
		add()
		mark := a.Mark()
		add()
		a.Rewind(mark)
		add()
		a.Reset()
	}
	runtime.GC()
	for i, h := range stale {
		if h.name != strconv.Itoa(i) {
			t.Fatalf("holder %d has the name %q", i, h.name)
		}
	}
	if a.Stats() != (arena.Stats{}) {
		t.Errorf("%+v", a.Stats())
	}
}

func TestContains(t *testing.T) {
	var a, other arena.Arena
	first, typed, last := arena.New[int](&a), arena.New[holder](&a), &a.Alloc(5000)[4999]
	if !arena.Contains(&a, first) || !arena.Contains(&a, &typed.count) || !arena.Contains(&a, last) {
		t.Error("an allocation is not contained")
	}
	if arena.Contains(&a, new(int)) || arena.Contains[int](&a, nil) || arena.Contains(&other, first) {
		t.Error("foreign memory is contained")
	}
}
