package arena_test

import (
	"slices"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/arena"
	"github.com/memyard/memyard/internal/testkit"
)

// With room in the current chunk, MakeSlice takes a path of its own.
func TestMakeSliceInAWarmArena(t *testing.T) {
	makeSlicesOf(t, int32(7))
	makeSlicesOf(t, "used")
}

func makeSlicesOf[T comparable](t *testing.T, used T) {
	a := arena.NewArena(arena.Options{ChunkSize: 1 << 20, MaxRetained: 16 << 20})
	defer a.Close()
	for range 2 {
		for _, capacity := range []int{1, 0, 3, 1<<15 - 1, 1 << 15, 1<<15 + 1, 2} {
			s := arena.MakeSlice[T](a, capacity/2, capacity)
			if len(s) != capacity/2 || cap(s) != capacity || !slices.Equal(s[:capacity], make([]T, capacity)) {
				t.Fatalf("a %T for %d has len %d and cap %d, or is not zero", s, capacity, len(s), cap(s))
			}
			copy(s[:capacity], slices.Repeat([]T{used}, capacity))
		}
		for _, bad := range [][2]int{{-1, 1}, {2, 1}, {0, -1}, {-2, -1}} {
			testkit.PanicsWith(t, memyard.ErrInvalidArgument, func() { arena.MakeSlice[T](a, bad[0], bad[1]) })
		}
		a.Reset()
	}
}
