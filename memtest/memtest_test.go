package memtest_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/bytechain"
	"github.com/memyard/memyard/bytepool"
	"github.com/memyard/memyard/internal/testkit"
	"github.com/memyard/memyard/malloc"
	"github.com/memyard/memyard/memtest"
)

func TestRightProgramsPass(t *testing.T) {
	for name, newAllocator := range map[string]func(*testing.T) memyard.Allocator{
		"heap":      func(t *testing.T) memyard.Allocator { return memtest.Heap(t) },
		"byte pool": func(t *testing.T) memyard.Allocator { return memtest.BytePool(t) },
		"wrapped":   func(t *testing.T) memyard.Allocator { return memtest.Allocator(t, malloc.Default()) },
	} {
		t.Run(name, func(t *testing.T) { memtest.Conformance(t, newAllocator) })
	}
	if live := malloc.Default().Stats().Live; live != 0 {
		t.Errorf("the wrapper kept %d bytes", live)
	}
}

// Guards run out, the ring wraps and the quarantine overflows.
func TestManyBlocks(t *testing.T) {
	h := memtest.Heap(t)
	random := rand.New(rand.NewPCG(1, 1))
	live := make([][]byte, 10_000)
	for i := range 60_000 {
		slot := &live[random.IntN(len(live))]
		if !testkit.IsFilled(*slot, byte(len(*slot))) {
			t.Fatalf("step %d: a live block was overwritten", i)
		}
		h.Free(*slot)
		*slot = h.Alloc(1 + random.IntN(1<<random.IntN(16)))
		testkit.Fill(*slot, byte(len(*slot)))
	}
	for _, b := range live {
		h.Free(b)
	}
	if s := h.Stats(); s.Live != 0 || s.Allocs != 60_000 || s.Frees != 60_000 || s.Committed > 96<<20 {
		t.Errorf("got %+v", s)
	}
}

func TestQuarantineGivesWayToTheBudget(t *testing.T) {
	debug := memtest.Debug(t)
	debug.GuardMemory = 1
	h := malloc.NewHeap(malloc.Options{Debug: debug, Budget: memyard.NewBudget(1 << 20)})
	defer h.Close()
	for range 10 {
		h.Free(h.Alloc(600 << 10))
	}
	if s := h.Stats(); s.Allocs != 10 {
		t.Errorf("got %+v", s)
	}
}

func TestPoolsQuarantineGivesWayToOthers(t *testing.T) {
	debug, budget := memtest.Debug(t), memyard.NewBudget(1<<20)
	debug.GuardMemory = 1
	p := bytepool.New(bytepool.Options{Debug: debug, Budget: budget})
	defer p.Close()
	p.Free(p.Alloc(600 << 10))
	if err := budget.TryReserve(1 << 20); err != nil {
		t.Error(err)
	}
}

func TestPartialFreesInEveryMode(t *testing.T) {
	for _, debug := range []memyard.Debug{{TrackLeaks: true}, {GuardEvery: 3}, {TrackLeaks: true, GuardEvery: 3}, {GuardEvery: 1}, {GuardEvery: 1, GuardMemory: 1}} {
		debug.Report = func(err error) { t.Errorf("%+v: %v", debug, err) }
		p := bytepool.New(bytepool.Options{Debug: debug})
		random := rand.New(rand.NewPCG(2, 2))
		var pieces [][]byte
		var live int64
		for step := 0; step < 5000 || len(pieces) > 0; step++ {
			if step < 5000 && (len(pieces) == 0 || random.IntN(4) == 0) {
				b := p.AllocUninit(1 + random.IntN(5000))
				testkit.Fill(b, 1)
				pieces, live = append(pieces, b), live+int64(len(b))
				continue
			}
			i := random.IntN(len(pieces))
			b := pieces[i]
			start := random.IntN(2) * random.IntN(len(b))
			end := len(b) - random.IntN(2)*random.IntN(len(b)-start)
			if !testkit.IsFilled(b, 1) || !p.Owns(b) {
				t.Fatalf("%+v: a live piece was overwritten or disowned", debug)
			}
			p.FreePart(b[start:end])
			live -= int64(end - start)
			if p.Owns(b) || p.TryFreePart(b) == nil || p.Stats().Live != live {
				t.Fatalf("%+v: a piece with a hole was accepted, or %+v is not %d live", debug, p.Stats(), live)
			}
			pieces = slices.DeleteFunc(slices.Replace(pieces, i, i+1, b[:start], b[end:]), func(b []byte) bool { return len(b) == 0 })
		}
		_ = p.Close()
	}
}

func TestFailNth(t *testing.T) {
	a := memtest.FailNth(memtest.Heap(t), 2)
	for call := 1; call <= 3; call++ {
		b, err := a.TryAlloc(8)
		if errors.Is(err, memyard.ErrOutOfMemory) != (call == 2) {
			t.Errorf("call %d gave %v", call, err)
		}
		a.Free(b)
	}
}

func TestFailFromReachesEveryAllocationOfAChain(t *testing.T) {
	const size = 10_000
	written := map[int]bool{} // before each failure
	for n := 1; ; n++ {
		chain := bytechain.New(memtest.FailFrom(memtest.Heap(t), n))
		var err error
		for err == nil && chain.Len() < size {
			_, err = chain.Write(make([]byte, 10))
		}
		written[chain.Len()] = true
		if chain.Release(); err == nil {
			if n < 4 || len(written) != n {
				t.Errorf("%d runs stopped at %d different points", n, len(written))
			}
			return
		}
	}
}

func ExampleFailFrom() {
	useTwoBlocks := func(a memyard.Allocator) error { // the code under test
		first, err := a.TryAlloc(10)
		if err != nil {
			return err
		}
		defer a.Free(first)
		second, err := a.TryAlloc(20)
		a.Free(second)
		return err
	}
	for n := 1; useTwoBlocks(memtest.FailFrom(malloc.Default(), n)) != nil; n++ {
		fmt.Println("survived a failure of call", n)
	}
	// Output:
	// survived a failure of call 1
	// survived a failure of call 2
}

func ExampleHeap() {
	_ = func(t *testing.T) { // a test
		h := memtest.Heap(t)
		b := h.Alloc(100)
		h.Free(b) // without this line the test fails, and names the one above
	}
}
