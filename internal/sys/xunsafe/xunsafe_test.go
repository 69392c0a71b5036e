package xunsafe

import (
	"math"
	"reflect"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"
)

func agreesWithReflect[T any](t *testing.T, want bool) {
	t.Helper()
	if got := HasPointers[T](); got != want {
		t.Errorf("%v: HasPointers is %t", reflect.TypeFor[T](), got)
	}
}

func TestHasPointersAgreesWithReflect(t *testing.T) {
	agreesWithReflect[uintptr](t, false)
	agreesWithReflect[struct{}](t, false)
	agreesWithReflect[[1 << 20]complex128](t, false)
	agreesWithReflect[struct{ _ [0]*int }](t, false)
	agreesWithReflect[atomic.Int64](t, false)
	agreesWithReflect[string](t, true)
	agreesWithReflect[error](t, true)
	agreesWithReflect[func()](t, true)
	agreesWithReflect[chan int](t, true)
	agreesWithReflect[map[int]int](t, true)
	agreesWithReflect[unsafe.Pointer](t, true)
	agreesWithReflect[time.Time](t, true)
	agreesWithReflect[[1 << 20]struct {
		_ [9]byte
		_ []int
	}](t, true)
}

func TestArraySizeRefusesOverflow(t *testing.T) {
	for count, want := range map[int]bool{-1: false, 0: true, math.MaxInt / 16: true, math.MaxInt/16 + 1: false, math.MaxInt/8 + 2: false} {
		if size, ok := ArraySize[[16]byte](count); ok != want || ok && size != 16*count {
			t.Errorf("%d elements give %d, %t", count, size, ok)
		}
	}
}

func TestPinExcludesAndQuiesceWaits(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	var sections [16]atomic.Int64 // odd while one is open
	var done, overlapped atomic.Bool
	var group sync.WaitGroup
	for range 6 {
		group.Go(func() {
			for !done.Load() {
				id := Pin()
				if sections[id].Add(1)%2 == 0 {
					overlapped.Store(true)
				}
				for range 2000 {
					done.Load()
				}
				sections[id].Add(1)
				Unpin(id)
				runtime.Gosched()
			}
		})
	}
	for range 20 {
		var before [len(sections)]int64
		for id := range sections {
			before[id] = sections[id].Load()
		}
		Quiesce()
		for id, count := range before {
			if count%2 == 1 && sections[id].Load() == count {
				t.Error("a section outlasted Quiesce")
			}
		}
		runtime.Gosched()
	}
	done.Store(true)
	if group.Wait(); overlapped.Load() {
		t.Error("two goroutines held one pin")
	}
}

func TestEarlierMomentsShareOneStop(t *testing.T) {
	before, first, second := Quiesces(), Now(), Now()
	first.Quiesce()
	later := Now()
	if second.Quiesce(); Quiesces() != before+1 || later.IsQuiet() {
		t.Errorf("%d stops for two moments, and a later one is quiet: %t", Quiesces()-before, later.IsQuiet())
	}
}

//go:noinline
func hashAtDepth(depth int) uint64 {
	if depth == 0 {
		return StackHash()
	}
	return hashAtDepth(depth - 1)
}

func TestStackHashTellsStacksApart(t *testing.T) {
	seen := map[uint64]int{}
	for range 2 {
		for depth := range StackDepth - 4 {
			seen[hashAtDepth(depth)]++
			seen[hashAtDepth(depth)]++ // another line
		}
	}
	if want := 2 * (StackDepth - 4); len(seen) != want {
		t.Errorf("%d stacks, each seen twice, have %d hashes", want, len(seen))
	}
}
