package malloc

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/testkit"
)

type node struct {
	next Ptr[node]
	name Slice[byte]
}

func TestPtr(t *testing.T) {
	h := newTestHeap(t, Options{})
	var null Ptr[node]
	if !null.IsNil() || null.Get() != nil || unsafe.Sizeof(null) != 8 {
		t.Error("the zero Ptr is not an 8-byte nil")
	}
	Delete(h, null)
	first, second := New[node](h), New[node](h)
	*first.Get() = node{second, Append(h, Slice[byte]{}, []byte("first")...)}
	if first.IsNil() || first == second || *first.Get().next.Get() != (node{}) || string(first.Get().name.Get()) != "first" {
		t.Errorf("got %+v and %+v", *first.Get(), *second.Get())
	}
	Delete(h, second)
	testkit.PanicsWith(t, memyard.ErrDoubleFree, func() { Delete(h, second) })
	testkit.PanicsWith(t, memyard.ErrInvalidFree, func() { Delete(newTestHeap(t, Options{}), first) })
	checkMetadata(t, h, 2)
}

func TestTypesWithPointersAreRefusedByField(t *testing.T) {
	type user struct {
		ID   int
		Tags [2]struct{ Text string }
	}
	h := newTestHeap(t, Options{})
	for _, call := range []func(){
		func() { New[user](h) },
		func() { MakeSlice[user](h, 0, 0) },
		func() { Append(h, Slice[user]{}, user{}) },
	} {
		if err := testkit.PanicsWith(t, memyard.ErrHasPointers, call); !strings.Contains(err.Error(), "user.Tags[0].Text is a string") {
			t.Errorf("the message does not name the field: %v", err)
		}
	}
	if _, err := TryNew[*int](h); !errors.Is(err, memyard.ErrHasPointers) {
		t.Errorf("got %v", err)
	}
}

func TestTypesOfNoSize(t *testing.T) {
	h := newTestHeap(t, Options{})
	p := New[struct{}](h)
	s := Append(h, MakeSlice[struct{}](h, 2, 2), struct{}{})
	if p.IsNil() || len(s.Get()) != 3 {
		t.Errorf("got %v and %v", p, s)
	}
	Delete(h, p)
	FreeSlice(h, s)
	checkMetadata(t, h, 0)
}

func TestSliceAgainstBuiltIn(t *testing.T) {
	h := newTestHeap(t, Options{})
	random := rand.New(rand.NewPCG(5, 5))
	for range 30 {
		length := random.IntN(5)
		s, want := MakeSlice[uint32](h, length, length+random.IntN(3)), make([]uint32, length)
		for step := 0; step < 80 && len(want) < 50_000; step++ {
			cut := random.IntN(len(want) + 1)
			switch random.IntN(8) {
			case 0:
				s, want = s.Truncate(cut), want[:cut]
			case 1, 2, 3: // its own elements, which may move under it
				s, want = Append(h, s, s.Get()[cut:]...), append(want, want[cut:]...)
			default:
				item := random.Uint32()
				s, want = Append(h, s, item), append(want, item)
			}
			// Claim any memory that the slice moved out of.
			h.Free(h.Alloc(4 * s.Cap() / 2))
			if !slices.Equal(s.Get(), want) || s.Len() != len(want) || cap(s.Get()) != s.Cap() {
				t.Fatalf("step %d: the slice of %d elements differs", step, len(want))
			}
		}
		FreeSlice(h, s)
	}
	checkMetadata(t, h, 0)
}

func TestSliceLimits(t *testing.T) {
	h := newTestHeap(t, Options{Budget: memyard.NewBudget(1 << 20)})
	testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { MakeSlice[int](h, -1, 1) })
	testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { MakeSlice[int](h, 2, 1) })
	testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { Slice[int]{}.Truncate(1) })
	testkit.PanicsWith(t, memyard.ErrOutOfMemory, func() { MakeSlice[[16]byte](h, 0, math.MaxInt/8+2) })

	s, err := TryAppend(h, MakeSlice[byte](h, 700<<10, 700<<10), 1)
	if err != nil {
		t.Fatalf("there is room for one more byte, if not for doubling: %v", err)
	}
	if after, err := TryAppend(h, s, make([]byte, 1<<20)...); !errors.Is(err, memyard.ErrOutOfMemory) || after != s || s.Get()[700<<10] != 1 {
		t.Errorf("a refused append gave %v and %v", after, err)
	}
}
