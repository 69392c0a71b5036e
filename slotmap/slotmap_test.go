package slotmap_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"runtime/metrics"
	"slices"
	"strings"
	"testing"
	"unsafe"
	"weak"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/internal/testkit"
	"github.com/memyard/memyard/malloc"
	"github.com/memyard/memyard/slotmap"
)

// A model drives a map at random and remembers every handle that it ever gave.
type model[T comparable] struct {
	*testing.T
	m       *slotmap.Map[T]
	random  *rand.Rand
	value   func(stamp int) T
	stampOf func(T) int
	live    []slotmap.Handle[T]
	issued  map[slotmap.Handle[T]]object[T] // the address is nil once stale
}

type object[T any] struct {
	address *T
	stamp   int
}

func (m *model[T]) add() {
	h, p := m.m.New()
	if _, again := m.issued[h]; again || h.IsZero() || *p != *new(T) {
		m.Fatalf("handle %v was given before or is zero, or its object is not zero", h)
	}
	*p = m.value(len(m.issued))
	m.issued[h] = object[T]{p, len(m.issued)}
	m.live = append(m.live, h)
}

// remove frees neighbours, so that whole chunks become empty.
func (m *model[T]) remove() {
	from := m.random.IntN(len(m.live) + 1)
	to := min(from+m.random.IntN(30), len(m.live))
	for _, h := range m.live[from:to] {
		if !m.m.Free(h) || m.m.Free(h) {
			m.Fatal("Free must succeed exactly once")
		}
		m.issued[h] = object[T]{}
	}
	m.live = append(m.live[:from], m.live[to:]...)
}

func (m *model[T]) reset() {
	m.m.Reset()
	for _, h := range m.live {
		m.issued[h] = object[T]{}
	}
	m.live = nil
}

func (m *model[T]) verify() {
	for h, want := range m.issued {
		if p := m.m.Get(h); p != want.address || p != nil && m.stampOf(*p) != want.stamp || p == nil && m.m.Free(h) {
			m.Fatalf("handle %v finds %p, want %p with stamp %d", h, p, want.address, want.stamp)
		}
	}
	count := 0
	for h, p := range m.m.All() {
		if count++; m.issued[h].address != p {
			m.Fatalf("All yields %v, which is not live", h)
		}
	}
	if count != len(m.live) || m.m.Len() != count || m.m.Get(slotmap.Handle[T]{}) != nil {
		m.Fatalf("All yields %d and Len is %d, want %d", count, m.m.Len(), len(m.live))
	}
}

func runModel[T comparable](t *testing.T, o slotmap.Options, value func(int) T, stampOf func(T) int) {
	for seed := range uint64(6) {
		m := &model[T]{T: t, m: slotmap.NewMap[T](o), random: rand.New(rand.NewPCG(seed, 0)), value: value, stampOf: stampOf}
		m.issued = map[slotmap.Handle[T]]object[T]{}
		for range 1500 {
			switch choice := m.random.IntN(100); {
			case choice < 2:
				if m.reset(); seed%2 == 1 {
					m.m.Age(uint32(m.random.IntN(4)))
				}
			case choice < 8:
				m.m.Trim()
			case choice < 11:
				m.verify()
			case choice < 35:
				m.remove()
			default:
				for range m.random.IntN(16) {
					m.add()
				}
			}
		}
		runtime.GC()
		m.verify()
		m.m.Close()
	}
}

func TestAgainstAModel(t *testing.T) {
	// Large objects make for few slots in a chunk, and so for many chunks.
	type plain [1000]int32
	type linked struct {
		_     plain
		stamp *[2]int
	}
	heap, budget := malloc.NewHeap(malloc.Options{}), memyard.NewBudget(1<<30)
	defer heap.Close()
	runModel(t, slotmap.Options{Budget: budget}, func(n int) int { return n + 1 }, func(v int) int { return v - 1 })
	runModel(t, slotmap.Options{Budget: budget, Backing: heap}, func(n int) plain { return plain{1, int32(n)} }, func(v plain) int { return int(v[1]) })
	runModel(t, slotmap.Options{Budget: budget}, func(n int) linked { return linked{stamp: &[2]int{n}} }, func(v linked) int { return v.stamp[0] })
	if heap.Stats().Live != 0 || budget.Used() != 0 {
		t.Errorf("%d bytes are live and %d charged", heap.Stats().Live, budget.Used())
	}
}

func TestASlotWhoseGenerationRunsOutIsRetired(t *testing.T) {
	var m slotmap.Map[int]
	first, address := m.New()
	m.Free(first)
	m.Age(2)
	for i := range 3 {
		h, p := m.New()
		if reused := p == address; reused != (i < 2) || m.Get(first) != nil || m.Len() != 1 {
			t.Fatalf("object %d: the slot is reused: %v", i, reused)
		}
		m.Free(h)
	}
}

func TestHandlesOfOtherMapsAreRefused(t *testing.T) {
	var m slotmap.Map[int]
	for range 1000 {
		m.New()
	}
	for range 200 {
		var other slotmap.Map[int]
		if h, _ := other.New(); m.Get(h) != nil || m.Free(h) || new(slotmap.Map[int]).Get(h) != nil {
			t.Fatal("a foreign handle was accepted")
		}
	}
}

func TestAHandleIsEightPointerFreeBytes(t *testing.T) {
	if unsafe.Sizeof(slotmap.Handle[string]{}) != 8 || xunsafe.HasPointers[slotmap.Handle[string]]() {
		t.Error("it is not")
	}
}

func TestPointerFreeObjectsAreNotScanned(t *testing.T) {
	scanned := func() int64 {
		runtime.GC()
		sample := []metrics.Sample{{Name: "/gc/scan/heap:bytes"}}
		metrics.Read(sample)
		return int64(sample[0].Value.Uint64())
	}
	type node struct{ Left, Right slotmap.Handle[node] }
	var m slotmap.Map[node]
	before := scanned()
	for range 1_000_000 {
		m.New()
	}
	if grown := scanned() - before; grown > 100_000 || m.Stats().Live != 16_000_000 {
		t.Errorf("the collector scans %d more bytes for %+v", grown, m.Stats())
	}
}

func TestTrimGivesBackEmptyChunksAndRefillsThem(t *testing.T) {
	budget := memyard.NewBudget(1 << 30)
	m := slotmap.NewMap[[2]int64](slotmap.Options{Budget: budget})
	var last slotmap.Handle[[2]int64]
	for range 100_000 {
		last, _ = m.New()
	}
	full := m.Stats().Committed
	for h := range m.All() {
		if h != last {
			m.Free(h)
		}
	}
	if m.Trim(); m.Stats().Committed > 64<<10 || budget.Used() != m.Stats().Committed || m.Get(last) == nil {
		t.Errorf("after Trim: %+v, %d charged", m.Stats(), budget.Used())
	}
	for m.Len() < 100_000 {
		m.New()
	}
	if m.Stats().Committed != full {
		t.Errorf("refilled to %d bytes, want %d", m.Stats().Committed, full)
	}
	m.Reset()
	if m.Trim(); m.Stats() != (slotmap.Stats{}) || budget.Used() != 0 {
		t.Errorf("after Reset and Trim: %+v", m.Stats())
	}
}

func TestReferentsLiveExactlyAsLongAsPromised(t *testing.T) {
	var m slotmap.Map[*[64]byte]
	add := func() (slotmap.Handle[*[64]byte], func() bool) {
		h, p := m.New()
		*p = new([64]byte)
		referent := weak.Make(*p)
		return h, func() bool { runtime.GC(); runtime.GC(); return referent.Value() != nil }
	}
	h, freedIsAlive := add()
	_, resetIsAlive := add()
	if m.Free(h); freedIsAlive() || !resetIsAlive() {
		t.Error("Free did not let go of exactly one referent")
	}
	if m.Reset(); resetIsAlive() {
		t.Error("Reset did not let go of a referent")
	}
	_, newIsAlive := add()
	if m.Trim(); !newIsAlive() {
		t.Error("Trim let go of a live object's referent")
	}
	runtime.KeepAlive(&m)
}

func TestTheLoopMayChangeTheMap(t *testing.T) {
	var m slotmap.Map[struct{}]
	for name, change := range map[string]func(){"Reset": m.Reset, "Trim": func() { m.Reset(); m.Trim() }} {
		for range 20_000 {
			m.New()
		}
		count := 0
		for range m.All() {
			count++
			change()
		}
		if count != 1 {
			t.Errorf("%d objects were yielded around %s", count, name)
		}
	}
}

func TestObjectsLargerThanAChunk(t *testing.T) {
	var m slotmap.Map[[200_000]byte]
	h, p := m.New()
	testkit.Fill(p[:], 1)
	m.Free(h)
	if n := testing.AllocsPerRun(1, func() { m.Reset(); _, p = m.New() }); n != 0 || !testkit.IsFilled(p[:], 0) || m.Stats().Committed > 201_000 {
		t.Errorf("%v allocations, %+v", n, m.Stats())
	}
}

func TestFailures(t *testing.T) {
	type user struct{ Name string }
	err := testkit.PanicsWith(t, memyard.ErrHasPointers, func() { slotmap.NewMap[user](slotmap.Options{Backing: memyard.GoHeap{}}) })
	if !strings.Contains(err.Error(), "user.Name") {
		t.Errorf("the field is not named: %v", err)
	}

	m := slotmap.NewMap[user](slotmap.Options{Budget: memyard.NewBudget(200_000)})
	h, _ := m.New()
	for err = nil; err == nil; {
		_, _, err = m.TryNew()
	}
	testkit.PanicsWith(t, memyard.ErrOutOfMemory, func() { m.New() })
	m.Free(h)
	if h, _, err = m.TryNew(); err != nil {
		t.Errorf("a freed slot is not reused: %v", err)
	}

	if err := errors.Join(m.Close(), m.Close()); err != nil || m.Get(h) != nil || m.Free(h) || m.Len() != 0 {
		t.Errorf("after Close: %v, or the object is still there", err)
	}
	testkit.PanicsWith(t, memyard.ErrClosed, func() { m.New() })
	testkit.PanicsWith(t, memyard.ErrClosed, m.Reset)

	var full slotmap.Map[int]
	full.Exhaust()
	testkit.PanicsWith(t, memyard.ErrOutOfMemory, func() { full.New() })
}

func Example() {
	type node struct {
		value int
		next  slotmap.Handle[node]
	}
	var nodes slotmap.Map[node]

	tail, n := nodes.New()
	n.value = 2
	head, n := nodes.New()
	*n = node{value: 1, next: tail}

	nodes.Free(tail)
	nodes.New() // takes the same slot
	fmt.Println(nodes.Get(head).value, nodes.Get(nodes.Get(head).next) == nil)
	// Output: 1 true
}

func TestTakingOneObjectAtATimeIsLinear(t *testing.T) {
	const count = 20_000
	var m slotmap.Map[int]
	for range count {
		m.New()
	}
	passed, taken := 0, 0
	for m.Len() > 0 {
		start := m.Start()
		for h := range m.All() {
			passed += m.FreeSlotsBeforeTheFirst(h, start)
			m.Free(h)
			break
		}
		if taken++; taken == count/2 {
			for range 100 {
				m.New() // behind the start
			}
			seen := map[slotmap.Handle[int]]int{}
			for h := range m.All() {
				seen[h]++
			}
			if len(seen) != m.Len() || slices.Max(slices.Collect(maps.Values(seen))) != 1 {
				t.Fatalf("All gave %d of %d objects, or one twice", len(seen), m.Len())
			}
		}
	}
	if taken != count+100 || passed > 2*count {
		t.Errorf("%d free slots were passed for %d objects", passed, taken)
	}
}

func TestARefusedChunkChangesNothing(t *testing.T) {
	budget := memyard.NewBudget(200 << 10)
	m := slotmap.NewMap[int](slotmap.Options{Budget: budget})
	defer m.Close()
	var last slotmap.Handle[int]
	for {
		before := m.Stats()
		h, _, err := m.TryNew()
		if err != nil {
			if !errors.Is(err, memyard.ErrOutOfMemory) || m.Stats() != before || budget.Used() != before.Committed {
				t.Fatalf("%v; %+v became %+v, with %d charged", err, before, m.Stats(), budget.Used())
			}
			break
		}
		last = h
	}
	m.Free(last)
	if _, _, err := m.TryNew(); err != nil {
		t.Error(err)
	}
}

func TestANilMapSaysWhatToDo(t *testing.T) {
	var m *slotmap.Map[int]
	var h slotmap.Handle[int]
	for _, use := range []func(){
		func() { m.New() }, func() { _, _, _ = m.TryNew() }, func() { m.Get(h) }, func() { m.Free(h) }, func() { m.Len() },
		func() { m.Stats() }, func() { m.Close() }, func() { m.All()(nil) }, m.Reset, m.Trim,
	} {
		testkit.PanicsWith(t, memyard.ErrInvalidArgument, use)
	}
}

func TestResetLetsGoOfWhatObjectsReferTo(t *testing.T) {
	var m slotmap.Map[*[64]byte]
	var handles []slotmap.Handle[*[64]byte]
	var targets []weak.Pointer[[64]byte]
	for range 20_000 {
		h, object := m.New()
		*object = new([64]byte)
		handles, targets = append(handles, h), append(targets, weak.Make(*object))
	}
	for _, h := range handles[:10_000] {
		m.Free(h)
	}
	m.Trim() // so that some chunks are missing
	m.Reset()
	runtime.GC()
	for i, target := range targets {
		if target.Value() != nil {
			t.Fatalf("what object %d referred to is still alive", i)
		}
	}
	runtime.KeepAlive(&m)
}

func TestDebugGetsTheReportOfADroppedMap(t *testing.T) {
	reports := make(chan error, 1)
	o := slotmap.Options{Backing: memyard.GoHeap{}, Debug: memyard.Debug{Report: func(err error) { reports <- err }}}
	slotmap.NewMap[int](o).New() //memvet:ignore the leak is under test
	testkit.Eventually(t, "the map is reported", func() bool {
		runtime.GC()
		return len(reports) > 0
	})
	testkit.WantError(t, <-reports, memyard.ErrLeak, "slotmap.Map")
}
