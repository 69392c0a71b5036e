package misuse

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/adapt/grpcmem"
	"github.com/memyard/memyard/adapt/httpmem"
	"github.com/memyard/memyard/arena"
	"github.com/memyard/memyard/bytechain"
	"github.com/memyard/memyard/bytepool"
	"github.com/memyard/memyard/extent"
	"github.com/memyard/memyard/internal/owner/budget"
	"github.com/memyard/memyard/internal/testkit"
	"github.com/memyard/memyard/malloc"
	"github.com/memyard/memyard/records"
	"github.com/memyard/memyard/slotmap"
)

// copyOf is *p where go vet does not see it, which it otherwise must. The race detector
// does not either, since a heap's timer may be at work on the original.
//
//go:norace
func copyOf[T any](t *testing.T, p *T) *T {
	t.Helper()
	if !holdsLock(reflect.TypeFor[T]()) {
		t.Errorf("go vet would not report a copy of %T", p)
	}
	return new(*p)
}

// holdsLock is the rule of go vet's check for copies.
func holdsLock(t reflect.Type) bool {
	if t.Kind() == reflect.Array {
		return holdsLock(t.Elem())
	}
	if t.Kind() != reflect.Struct {
		return false
	}
	for field := range t.Fields() {
		if holdsLock(field.Type) {
			return true
		}
	}
	return reflect.PointerTo(t).Implements(reflect.TypeFor[sync.Locker]())
}

func wantRefusedCopy(t *testing.T, calls ...func()) {
	t.Helper()
	for i, call := range calls {
		if err := testkit.PanicsWith(t, memyard.ErrInvalidArgument, call); !strings.Contains(err.Error(), "copied by value") {
			t.Errorf("call %d panics with %v", i, err)
		}
	}
}

// Each owner is busy when it is copied, so that its fast paths would succeed.
//
//memvet:ignore the calls under test panic
func TestACopyPanicsAtItsFirstCall(t *testing.T) {
	pool := bytepool.New(bytepool.Options{})
	defer pool.Close()
	part, pool2 := pool.Alloc(8), copyOf(t, pool)
	wantRefusedCopy(t, func() { pool2.Alloc(8) }, func() { pool2.Free(part) }, func() { pool2.Close() })

	arenas := new(arena.Pool)
	for _, a := range []*arena.Arena{new(arena.Arena), arena.NewArena(arena.Options{}), arenas.Get()} {
		arena.New[int](a)
		arena.New[string](a)
		a2 := copyOf(t, a)
		wantRefusedCopy(t, func() { a2.Alloc(8) }, func() { a2.AllocUninit(8) }, func() { a2.CloneString("x") }, a2.Reset,
			func() { arena.New[int](a2) }, func() { arena.New[string](a2) }, func() { arena.MakeSlice[int](a2, 1, 1) },
			func() { arena.Append(a2, nil, 1) }, func() { a2.AllocAligned(8, 8) }, func() { a2.Close() })
	}
	wantRefusedCopy(t, func() { copyOf(t, arenas).Get() }, func() { arenas.Put(copyOf(t, arenas.Get())) })

	for _, m := range []*slotmap.Map[int]{new(slotmap.Map[int]), slotmap.NewMap[int](slotmap.Options{})} {
		handle, _ := m.New()
		m2 := copyOf(t, m)
		wantRefusedCopy(t, func() { m2.New() }, func() { m2.Get(handle) }, func() { m2.Free(handle) }, m2.Reset, m2.Trim)
	}

	written, reserved := new(bytechain.Chain), new(bytechain.Chain)
	must(written.Write(key))
	must(reserved.Reserve(8))
	for _, c := range []*bytechain.Chain{copyOf(t, written), copyOf(t, reserved)} {
		wantRefusedCopy(t, c.Release, func() { must(c.Write(key)) }, func() { new(bytechain.Chain).AppendShared(c) })
	}

	buffer, sorter := must(records.NewBuffer(records.Options{})), must(records.NewSorter(records.Options{}, records.Order{}))
	wantRefusedCopy(t, func() { copyOf(t, buffer).All() }, func() { check(copyOf(t, sorter).Append(key)) })

	for _, a := range []extent.Allocator{
		copyOf(t, extent.NewSegregated(8)), copyOf(t, extent.NewFirstFit(8)), copyOf(t, extent.NewBestFit(8)), copyOf(t, extent.NewBuddy(8, 1)),
	} {
		wantRefusedCopy(t, func() { a.Alloc(1) }, func() { a.Find(1) }, func() { check(a.AllocAt(0, 1)) }, func() { check(a.Free(0, 1)) },
			func() { a.FreeSize() }, func() { a.FreeRanges() })
	}

	current := new(memyard.Current[*bytepool.Pool])
	check(current.Replace(pool))
	current2 := copyOf(t, current)
	wantRefusedCopy(t, func() { check(current2.Use(func(*bytepool.Pool) {})) }, func() { current2.Close() })
}

//memvet:ignore the calls under test panic
func TestACopyOfAHeapOrLocalPanicsAtItsFirstCall(t *testing.T) {
	h := malloc.NewHeap(malloc.Options{})
	l := h.NewLocal()
	for range 1000 {
		h.Free(h.Alloc(8))
		l.Free(l.Alloc(8))
	}
	block := h.Alloc(8)
	h2, l2 := copyOf(t, h), copyOf(t, l)
	wantRefusedCopy(t, func() { h2.Alloc(8) }, func() { h2.Free(block) }, func() { h2.Stats() }, func() { h2.Close() },
		func() { l2.Alloc(8) }, func() { l2.Free(block) }, func() { l2.Close() })
	l.Free(block)
	closed(h)
}

// Each original is dropped and collected before its copy is used.
func TestACopyWorks(t *testing.T) {
	b := memyard.NewBudget(1 << 30)
	byValue := records.TypedOrder[int]{Key: func(key []byte, v int) []byte { return records.AppendInt(key, v, records.Ascending) }}
	sorter := copyOf(t, must(records.NewTypedSorter(records.Options{Budget: b}, byValue)))
	concurrent, arenas := copyOf(t, arena.NewConcurrent(arena.Options{Budget: b})), copyOf(t, arena.NewPool(arena.Options{Budget: b}))
	middleware, buffers := copyOf(t, httpmem.New(arena.Options{})), copyOf(t, grpcmem.New(nil, grpcmem.Options{FreeDropped: true}))
	check(sorter.Append(7))
	text := concurrent.CloneString("text")
	charged := b.Used()
	for range 2 {
		budget.CollectGarbage()
	}
	if b.Used() != charged || text != "text" {
		t.Errorf("%d of %d bytes are still charged", b.Used(), charged)
	}
	var sorted []int
	for v, err := range sorter.Sorted(context.Background()) {
		sorted = append(sorted, must(v, err))
	}
	arenas.Do(func(a *arena.Arena) { a.Alloc(8) })
	buffers.Put(buffers.Get(2000))
	if err := errors.Join(sorter.Close(), concurrent.Close(), arenas.Close(), middleware.Close()); err != nil || b.Used() != 0 || !slices.Equal(sorted, []int{7}) {
		t.Errorf("%v, with %d bytes charged and the values %v", err, b.Used(), sorted)
	}
}
