package arena_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"
	"unsafe"

	"github.com/memyard/memyard/compat/arena"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/internal/testkit"
)

// Callers assign these to variables, so no signature may gain so much as an option.
var _ = struct {
	newArena      func(int, int) *arena.Arena
	newValue      func(*arena.Arena) *int
	makeSlice     func(*arena.Arena, int, int) []int
	appendItems   func(*arena.Arena, []int, ...int) []int
	allocBytes    func(*arena.Arena, int) []byte
	allocString   func(*arena.Arena, string) string
	bytesToString func(*arena.Arena, []byte) string
	usedBytes     func(*arena.Arena) int
	reset         func(*arena.Arena)
	newPool       func(int, int) *arena.ArenaPool
	get           func(*arena.ArenaPool) *arena.Arena
	put           func(*arena.ArenaPool, *arena.Arena)
	snapshot      func(*arena.ArenaPool) arena.PoolMetricsSnapshot
}{
	arena.NewArena, arena.New[int], arena.MakeSlice[int], arena.Append[int],
	(*arena.Arena).AllocBytes, (*arena.Arena).AllocString, (*arena.Arena).AllocBytesToString,
	(*arena.Arena).UsedBytes, (*arena.Arena).Reset,
	arena.NewArenaPool, (*arena.ArenaPool).Get, (*arena.ArenaPool).Put, (*arena.ArenaPool).MetricsSnapshot,
}

type record struct {
	id      int
	name    string
	owner   *[2]int
	created time.Time
}

func panicValue(f func()) (value any) {
	defer func() { value = recover() }()
	f()
	return nil
}

func TestBadArgumentsPanicWithAStringAndLeaveTheArenaUsable(t *testing.T) {
	a := arena.NewArena(64, 0)
	a.AllocBytes(10)
	for i, f := range []func(){
		func() { arena.NewArena(0, 0) }, func() { arena.NewArena(math.MaxInt, 0) }, func() { arena.NewArenaPool(-1, 0) },
		func() { a.AllocBytes(-1) }, func() { a.AllocBytes(math.MaxInt) },
		func() { arena.MakeSlice[int](a, -1, 1) }, func() { arena.MakeSlice[int](a, 0, -1) }, func() { arena.MakeSlice[int](a, 2, 1) },
		func() { arena.MakeSlice[int](a, 0, math.MaxInt) },
		func() { new(arena.Arena).AllocBytes(1) }, func() { arena.New[record](new(arena.Arena)) }, func() { new(arena.ArenaPool).Get() },
	} {
		if _, ok := panicValue(f).(string); !ok {
			t.Errorf("case %d does not panic with a string", i)
		}
	}
	if a.AllocBytes(10); a.UsedBytes() != 20 {
		t.Errorf("UsedBytes is %d", a.UsedBytes())
	}
}

func TestRequestsForNothingNeedNoArena(t *testing.T) {
	for _, a := range []*arena.Arena{nil, arena.NewArena(8, 0)} {
		fits := make([]int, 0, 1)
		ok := arena.New[struct{}](a) != nil && arena.MakeSlice[int](a, 0, 0) == nil && cap(arena.MakeSlice[struct{}](a, 2, 9)) == 9 &&
			a.AllocBytes(0) == nil && a.AllocString("") == "" && a.AllocBytesToString(nil) == "" &&
			arena.Append[int](a, nil) == nil && &arena.Append(a, fits, 1)[0] == &fits[:1][0]
		if !ok || a != nil && a.UsedBytes() != 0 {
			t.Errorf("wrong result with arena %p", a)
		}
	}
	if panicValue(func() { arena.New[int](nil) }) == nil || panicValue(func() { (*arena.ArenaPool)(nil).Get() }) == nil {
		t.Error("nil is accepted")
	}
}

func TestUsedBytesCountsGapsAndChunksLeftBehind(t *testing.T) {
	a := arena.NewArena(64, 0)
	for range 2 {
		for i, step := range []struct {
			allocate func()
			want     int
		}{
			{func() {}, 0},
			{func() { a.AllocBytes(60) }, 60},
			{func() { a.AllocBytes(10) }, 74},
			{func() { arena.New[int32](a) }, 80},
			{func() { a.AllocBytes(200) }, 328},
			{func() { arena.New[*int](a) }, 328 + int(unsafe.Sizeof(0))},
		} {
			if step.allocate(); a.UsedBytes() != step.want {
				t.Fatalf("step %d: UsedBytes is %d, want %d", i, a.UsedBytes(), step.want)
			}
		}
		a.Reset()
	}
}

func TestAppendDoublesAndLeavesTheOldStorage(t *testing.T) {
	a := arena.NewArena(1024, 0)
	old := arena.Append(a, nil, 1, 2, 3)
	grown := arena.Append(a, old, 4)
	grown[0] = 9
	large := arena.Append(a, []int{1}, 2, 3, 4, 5)
	if cap(old) != 3 || cap(grown) != 6 || cap(large) != 5 || !slices.Equal(old, []int{1, 2, 3}) || !slices.Equal(grown, []int{9, 2, 3, 4}) {
		t.Errorf("%v, %v, capacities %d, %d, %d", old, grown, cap(old), cap(grown), cap(large))
	}
}

func TestStringsAreCopies(t *testing.T) {
	a, b := arena.NewArena(64, 0), []byte("text")
	s := a.AllocBytesToString(b)
	if clear(b); s != "text" {
		t.Errorf("the copy is %q", s)
	}
}

func TestValuesOutliveResetAndAreClearedWhenReused(t *testing.T) {
	a := arena.NewArena(1024, 0)
	for round := range 3 {
		var records []*record
		for range 10 - 3*(round%2) {
			r, number, names := arena.New[record](a), arena.New[int](a), arena.MakeSlice[string](a, 0, 4)[:4]
			if *r != (record{}) || *number != 0 || names[3] != "" {
				t.Fatalf("old values came back: %v, %d, %q", *r, *number, names)
			}
			*r, *number, names[3] = record{1, a.AllocString("name"), new([2]int), time.Now()}, 1, "name"
			records = append(records, r)
		}
		a.Reset()
		runtime.GC()
		if slices.ContainsFunc(records, func(r *record) bool { return r.name != "name" || r.owner == nil }) {
			t.Fatal("Reset cleared a value")
		}
	}
}

func TestTheCollectorSeesPointersInTheArena(t *testing.T) {
	a := arena.NewArena(4096, 0)
	records := arena.MakeSlice[*record](a, 20_000, 20_000)
	for i := range records {
		records[i] = arena.New[record](a)
		records[i].name, records[i].owner = "#"+strconv.Itoa(i), &[2]int{i}
		if i%2000 == 0 {
			runtime.GC()
		}
	}
	for i, r := range records {
		if r.name != "#"+strconv.Itoa(i) || r.owner[0] != i {
			t.Fatalf("record %d is %v", i, *r)
		}
	}
}

func TestAllocationsNeverOverlapAndAreAligned(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for _, chunkSize := range []int{64, 5, 9} {
		a := arena.NewArena(chunkSize, 2000)
		rounds := [][]int{{60, 60}, {60, 200, 100}}
		for range 300 {
			rounds = append(rounds, random.Perm(150)[:random.IntN(40)])
		}
		for _, sizes := range rounds {
			var blocks [][]byte
			for i, n := range sizes {
				blocks = append(blocks, a.AllocBytes(n))
				testkit.Fill(blocks[i], byte(i+1))
				if i > 2 {
					if p := arena.New[int64](a); uintptr(unsafe.Pointer(p))%unsafe.Alignof(*p) != 0 {
						t.Fatalf("an int64 at %p", p)
					}
				}
			}
			for i, b := range blocks {
				if cap(b) != sizes[i] || !testkit.IsFilled(b, byte(i+1)) {
					t.Fatalf("sizes %v: block %d has capacity %d, or was overwritten", sizes, i, cap(b))
				}
			}
			a.Reset()
		}
	}
}

func TestMaxRetainedBoundsMemory(t *testing.T) {
	heap := func() (m runtime.MemStats) {
		runtime.GC()
		runtime.GC() // the handle of a weak pointer to a chunk outlives it by one
		runtime.ReadMemStats(&m)
		return m
	}
	before := heap()
	a := arena.NewArena(1024, 4096)
	a.AllocBytes(64 << 20)
	for range 20_000 {
		a.AllocBytes(1000)
		arena.New[record](a)
	}
	a.Reset()
	if grown := int64(heap().HeapAlloc - before.HeapAlloc); grown > 100_000 {
		t.Errorf("the heap grew by %d bytes", grown)
	}
	runtime.KeepAlive(a)
}

func TestARepeatedWorkloadMakesNoHeapAllocation(t *testing.T) {
	for _, c := range []struct{ size, maxRetained, rounds int }{{1024, 0, 40}, {1024, 1, 4}, {1024, math.MaxInt, 1000}} {
		a := arena.NewArena(c.size, c.maxRetained)
		if n := testing.AllocsPerRun(10, func() {
			for range c.rounds {
				arena.New[record](a).name = a.AllocString("name")
				a.AllocBytes(150)
			}
			a.Reset()
		}); n != 0 {
			t.Errorf("%+v: %v allocations", c, n)
		}
	}
}

type (
	product[Tag any] struct {
		title string
		_     [5]int64
	}
	workload = func(a *arena.Arena, size int)
)

func addProducts[Tag any](a *arena.Arena, size int, title string) {
	for range size / (int(unsafe.Sizeof(product[Tag]{})) + len(title)) {
		arena.New[product[Tag]](a).title = a.AllocString(title)
	}
}

func TestOneLargeChunkTakesLittleMoreThanItsSize(t *testing.T) {
	const size = 14 << 20
	for name, fill := range map[string]workload{
		"one type":    func(a *arena.Arena, size int) { addProducts[int](a, size, "") },
		"with titles": func(a *arena.Arena, size int) { addProducts[int](a, size, "a title of some thirty-two bytes") },
		"four types": func(a *arena.Arena, size int) {
			addProducts[int8](a, size/4, "")
			addProducts[int16](a, size/4, "")
			addProducts[int32](a, size/4, "")
			addProducts[int64](a, size/4, "")
		},
		"a file, then slices": func(a *arena.Arena, size int) {
			a.AllocBytes(size / 2)
			for range 10 {
				arena.MakeSlice[string](a, 0, size/20/int(unsafe.Sizeof("")))
			}
		},
		"bytes": func(a *arena.Arena, size int) {
			for range size / 1000 {
				a.AllocBytes(1000)
			}
		},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		a := arena.NewArena(size, size)
		allocs := testing.AllocsPerRun(3, func() { fill(a, size); a.Reset() })
		runtime.ReadMemStats(&after)
		if taken := after.TotalAlloc - before.TotalAlloc; taken > size+size/4 || allocs != 0 {
			t.Errorf("%s: %d bytes for a chunk of %d, and %v allocations in each later cycle", name, taken, size, allocs)
		}
	}
}

func TestAChunkThatComesInPartsCountsAsOne(t *testing.T) {
	const size = 3 << 20
	random := rand.New(rand.NewPCG(1, 0))
	a := arena.NewArena(size, 0)
	for round := range 12 {
		var blocks [][]byte
		behind, used := 0, 0
		for behind < size*(1+round%2) {
			n := 1 + random.IntN(1<<random.IntN(21))
			if used += n; used > size {
				behind, used = behind+size, n
			}
			blocks = append(blocks, a.AllocBytes(n))
			if a.UsedBytes() != behind+used {
				t.Fatalf("round %d: UsedBytes is %d, want %d", round, a.UsedBytes(), behind+used)
			}
		}
		slices.SortFunc(blocks, func(x, y []byte) int { return cmp.Compare(xunsafe.Address(x), xunsafe.Address(y)) })
		for i, b := range blocks[1:] {
			if xunsafe.Address(b)-xunsafe.Address(blocks[i]) < uintptr(len(blocks[i])) {
				t.Fatalf("round %d: blocks overlap", round)
			}
		}
		a.Reset()
	}
}

func TestPoolMetrics(t *testing.T) {
	p := arena.NewArenaPool(1024, 0)
	if p.Put(nil); p.MetricsSnapshot() != (arena.PoolMetricsSnapshot{}) {
		t.Errorf("a new pool has %+v", p.MetricsSnapshot())
	}
	var wg sync.WaitGroup
	for range 64 {
		wg.Go(func() {
			for range 100 {
				a := p.Get()
				a.AllocBytes(10)
				p.Put(a)
			}
		})
	}
	wg.Wait()
	m := p.MetricsSnapshot()
	if m.GetCount != 6400 || m.ActiveArenas != 0 || m.TotalUsedBytes != 64_000 || m.TotalCapacityBytes == 0 ||
		m.TotalCapacityBytes%1024 != 0 || p.Metrics.GetCount.Load() != 6400 {
		t.Errorf("%+v", m)
	}
}

//memvet:ignore the misuse is under test
func TestASecondPutIsIgnored(t *testing.T) {
	p := arena.NewArenaPool(1024, 0)
	a := p.Get()
	p.Put(a)
	p.Put(a)
	if active, x, y := p.Metrics.ActiveArenas.Load(), p.Get(), p.Get(); active != 0 || x == y {
		t.Errorf("%d arenas are active, or two borrowers share one", active)
	}
	foreign := arena.NewArena(8, 0)
	foreign.AllocBytes(3)
	if p.Put(foreign); foreign.UsedBytes() != 0 || p.Metrics.TotalUsedBytes.Load() != 3 {
		t.Error("an arena from elsewhere was not accepted")
	}
}

func Example() {
	pool := arena.NewArenaPool(64<<10, 0)

	a := pool.Get()
	defer pool.Put(a)
	r := arena.New[record](a)
	r.id, r.name = 7, a.AllocString("seven")
	fmt.Println(r.id, r.name)
	// Output: 7 seven
}
