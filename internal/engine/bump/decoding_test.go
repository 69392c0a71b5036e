package bump_test

import (
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"strconv"
	"testing"
	"unsafe"
	"weak"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/arena"
	"github.com/memyard/memyard/internal/engine/bump"
	"github.com/memyard/memyard/internal/testkit"
)

type named struct {
	id   int
	name *string
}

func values[T any](a *arena.Arena, n int) []T {
	return unsafe.Slice((*T)(bump.Of(a).Values(reflect.TypeFor[T](), n)), n)
}

func TestValuesShareAStoreWithTypedCalls(t *testing.T) {
	var reflectedFirst, typedFirst arena.Arena
	values[named](&reflectedFirst, 1)
	arena.New[named](&typedFirst)
	for _, a := range []*arena.Arena{&reflectedFirst, &typedFirst} {
		x, y := values[named](a, 2), arena.New[named](a)
		if unsafe.Pointer(y) != unsafe.Add(unsafe.Pointer(&x[1]), unsafe.Sizeof(*y)) || a.Stats().Chunks != 1 {
			t.Errorf("%p does not follow %p; %+v", y, &x[1], a.Stats())
		}
	}
}

func TestValuesAreZeroAlignedDistinctAndScanned(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	a := arena.NewArena(arena.Options{ChunkSize: 64})
	for range 4 {
		var all [][]named
		var numbers [][]int64
		for i := range 500 {
			testkit.Fill(bump.Of(a).Bytes(random.IntN(12)), 0xFF)
			s, n := values[named](a, random.IntN(40)), values[int64](a, 1+random.IntN(40))
			for j := range s {
				if s[j] != (named{}) {
					t.Fatal("a value is not zero")
				}
				s[j] = named{i, new(strconv.Itoa(i))}
			}
			for j := range n {
				if n[j] != 0 || uintptr(unsafe.Pointer(&n[j]))%unsafe.Alignof(n[j]) != 0 {
					t.Fatalf("%d at %p", n[j], &n[j])
				}
				n[j] = int64(i)
			}
			all, numbers = append(all, s), append(numbers, n)
		}
		runtime.GC()
		for range 10_000 {
			runtime.KeepAlive(new(strconv.Itoa(-1)))
		}
		for i, s := range all {
			for _, v := range s {
				if v.id != i || *v.name != strconv.Itoa(i) || numbers[i][0] != int64(i) {
					t.Fatalf("allocation %d was overwritten", i)
				}
			}
		}
		a.Reset()
	}
}

func TestResetLetsGoOfWhatValuesReferTo(t *testing.T) {
	var a arena.Arena
	held := values[*[64]byte](&a, 3)
	held[2] = new([64]byte)
	referent := weak.Make(held[2])
	if runtime.GC(); referent.Value() == nil {
		t.Fatal("collected early")
	}
	a.Reset()
	testkit.Eventually(t, "the referent is collected", func() bool { runtime.GC(); return referent.Value() == nil })
	runtime.KeepAlive(&a)
}

func TestValuesMakeNoGoAllocationOnceWarm(t *testing.T) {
	var a arena.Arena
	if n := testing.AllocsPerRun(10, func() {
		for range 100 {
			values[named](&a, 3)
			values[int32](&a, 3)
			bump.Of(&a).Bytes(10)
		}
		a.Reset()
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestValuesAndBytesPanicWithTheArenasErrors(t *testing.T) {
	a := arena.NewArena(arena.Options{MaxBytes: 1 << 10})
	for _, elem := range []reflect.Type{reflect.TypeFor[named](), reflect.TypeFor[int]()} {
		testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { bump.Of(a).Values(elem, -1) })
		testkit.PanicsWith(t, memyard.ErrOutOfMemory, func() { bump.Of(a).Values(elem, math.MaxInt) })
		testkit.PanicsWith(t, memyard.ErrOutOfMemory, func() { bump.Of(a).Values(elem, 1<<10) })
	}
	testkit.PanicsWith(t, memyard.ErrOutOfMemory, func() { bump.Of(a).Bytes(2 << 10) })
	if values[struct{}](a, 5) == nil || values[named](a, 0) == nil || a.Stats().Used != 0 {
		t.Errorf("a request for nothing gave nil or used room: %+v", a.Stats())
	}
	a.Close()
	testkit.PanicsWith(t, memyard.ErrClosed, func() { values[named](a, 1) })
	testkit.PanicsWith(t, memyard.ErrClosed, func() { bump.Of(a).Bytes(1) })
}
