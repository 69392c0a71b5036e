package memtest

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/memyard/memyard"
)

// Conformance tests that allocators keep the promises of [memyard.Allocator], as
// each one of this module does. newAllocator is called once for each subtest, and
// should clean up through t.
func Conformance(t *testing.T, newAllocator func(t *testing.T) memyard.Allocator) {
	t.Helper()
	ConformanceSingleGoroutine(t, newAllocator)
	t.Run("Concurrent", func(t *testing.T) { balanced(t, newAllocator(t), concurrent) })
}

// ConformanceSingleGoroutine is [Conformance] for an allocator that is not safe for
// concurrent use.
func ConformanceSingleGoroutine(t *testing.T, newAllocator func(t *testing.T) memyard.Allocator) {
	t.Helper()
	for _, test := range []struct {
		name string
		run  func(*testing.T, memyard.Allocator)
	}{
		{"Shape", shape},
		{"Empty", empty},
		{"ImpossibleSizes", impossibleSizes},
		{"ZeroedAfterReuse", zeroedAfterReuse},
		{"RandomOperations", func(t *testing.T, a memyard.Allocator) { randomOperations(t, a, 1, 4000) }},
	} {
		t.Run(test.name, func(t *testing.T) { balanced(t, newAllocator(t), test.run) })
	}
}

// balanced runs a test that frees all it allocates, and checks that the figures
// of an allocator that has them agree.
func balanced(t *testing.T, a memyard.Allocator, test func(*testing.T, memyard.Allocator)) {
	counted, ok := a.(interface{ Stats() memyard.Stats })
	if !ok {
		test(t, a)
		return
	}
	before := counted.Stats()
	test(t, a)
	b := alloc(t, a, 1000)
	during := counted.Stats()
	a.Free(b)
	after := counted.Stats()
	if during.Live != before.Live+1000 || during.Committed < during.Live || after.Live != before.Live {
		t.Errorf("Stats went from %+v to %+v with 1000 bytes live, then to %+v", before, during, after)
	}
	if after.Allocs-before.Allocs != after.Frees-before.Frees || after.Allocs == before.Allocs {
		t.Errorf("Allocs and Frees do not balance: from %+v to %+v", before, after)
	}
}

// alloc may run on any goroutine, so it cannot stop the test.
func alloc(t *testing.T, a memyard.Allocator, n int) []byte {
	t.Helper()
	b, err := a.TryAlloc(n)
	if err != nil || len(b) != n || cap(b) != n {
		t.Errorf("TryAlloc(%d) gave len %d, cap %d and error %v", n, len(b), cap(b), err)
	} else if !isFilled(b, 0) {
		t.Errorf("TryAlloc(%d) is not zeroed", n)
	}
	return b
}

func shape(t *testing.T, a memyard.Allocator) {
	uninit, hasUninit := a.(interface{ TryAllocUninit(int) ([]byte, error) })
	for shift := 1; shift <= 23; shift++ {
		for n := 1<<shift - 1; n <= 1<<shift+1; n++ {
			a.Free(alloc(t, a, n)[:0])
			if !hasUninit {
				continue
			}
			b, err := uninit.TryAllocUninit(n)
			if err != nil || len(b) != n || cap(b) != n {
				t.Fatalf("TryAllocUninit(%d) gave len %d, cap %d and error %v", n, len(b), cap(b), err)
			}
			b[0], b[n-1] = 1, 1
			a.Free(b[:n/2])
		}
	}
}

func empty(t *testing.T, a memyard.Allocator) {
	a.Free(alloc(t, a, 0))
	a.Free(nil)
	kept := alloc(t, a, 64)
	fill(kept, 1)
	a.Free(kept[:0:0])
	other := alloc(t, a, 64)
	if !isFilled(kept, 1) {
		t.Error("freeing a slice with no capacity freed its block")
	}
	a.Free(other)
	a.Free(kept)
}

func impossibleSizes(t *testing.T, a memyard.Allocator) {
	for _, n := range []int{math.MaxInt, math.MaxInt - 7} {
		if _, err := a.TryAlloc(n); !errors.Is(err, memyard.ErrOutOfMemory) {
			t.Errorf("TryAlloc(%d) gave error %v, want ErrOutOfMemory", n, err)
		}
	}
	if _, err := a.TryAlloc(-1); !errors.Is(err, memyard.ErrInvalidArgument) {
		t.Errorf("TryAlloc(-1) gave error %v, want ErrInvalidArgument", err)
	}
}

func zeroedAfterReuse(t *testing.T, a memyard.Allocator) {
	for _, n := range []int{1, 100, 5000, 100_000, 5 << 20} {
		for range 3 {
			b := alloc(t, a, n)
			fill(b, 0xff)
			a.Free(b)
		}
	}
}

type stamped struct {
	bytes []byte
	stamp byte
}

func take(t *testing.T, a memyard.Allocator, random *rand.Rand) stamped {
	s := stamped{alloc(t, a, 1+random.IntN(1<<random.IntN(17))), byte(1 + random.IntN(255))}
	fill(s.bytes, s.stamp)
	return s
}

func (s stamped) free(t *testing.T, a memyard.Allocator) {
	if !isFilled(s.bytes, s.stamp) {
		t.Errorf("a live block of %d bytes was overwritten", len(s.bytes))
	}
	a.Free(s.bytes)
}

func randomOperations(t *testing.T, a memyard.Allocator, seed uint64, steps int) {
	random := rand.New(rand.NewPCG(seed, 0))
	var live [256]stamped
	for step := 0; step < steps && !t.Failed(); step++ {
		slot := &live[random.IntN(len(live))]
		slot.free(t, a)
		*slot = take(t, a, random)
	}
	for _, s := range live {
		s.free(t, a)
	}
}

// concurrent has each goroutine free its own blocks and those of others.
func concurrent(t *testing.T, a memyard.Allocator) {
	const workers, steps = 4, 1000
	passed := make(chan stamped, 2*workers)
	for range workers {
		passed <- stamped{}
	}
	var group sync.WaitGroup
	for seed := range uint64(workers) {
		group.Go(func() {
			randomOperations(t, a, seed, steps)
			random := rand.New(rand.NewPCG(seed, 1))
			for range steps {
				passed <- take(t, a, random)
				(<-passed).free(t, a)
			}
		})
	}
	group.Wait()
	close(passed)
	for s := range passed {
		s.free(t, a)
	}
}

func fill(b []byte, stamp byte) { copy(b, bytes.Repeat([]byte{stamp}, len(b))) }

func isFilled(b []byte, stamp byte) bool { return bytes.Count(b, []byte{stamp}) == len(b) }
