package bytepool_test

import (
	"math/rand/v2"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/bytepool"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/internal/testkit"
)

// stampedPackets gives packets of random sizes, each filled with its own length.
type stampedPackets struct {
	rng     *rand.Rand
	largest int
}

func (s stampedPackets) Read(b []byte) (int, error) {
	n := 1 + s.rng.IntN(s.largest)
	testkit.Fill(b[:n], byte(n))
	return n, nil
}

func TestReadOnceHoldsAtMostThreeTimesTheLiveBytes(t *testing.T) {
	for _, c := range []struct{ count, largest, room int }{{10_000, 1400, 16 << 10}, {1000, 12_000, 16 << 10}} {
		p, rng := newPool(t, bytepool.Options{}), rand.New(rand.NewPCG(1, 1))
		live, turns := make([][]byte, c.count), 8*c.count
		if xunsafe.Sanitized {
			turns = c.count * 5 / 4 // each room is marked byte by byte
		}
		for turn := range turns {
			i := turn
			if turn >= c.count {
				i = rng.IntN(c.count)
			}
			if !testkit.IsFilled(live[i], byte(len(live[i]))) {
				t.Fatal("a packet has changed")
			}
			p.Free(live[i])
			var err error
			if live[i], err = p.ReadOnce(stampedPackets{rng, c.largest}, c.room); err != nil || cap(live[i]) != len(live[i]) {
				t.Fatalf("read %d bytes of capacity %d: %v", len(live[i]), cap(live[i]), err)
			}
			if turn >= c.count && turn%1000 == 0 {
				if s := p.Stats(); s.Committed > 3*s.Live {
					t.Fatalf("%+v: %+v after %d packets", c, s, turn)
				}
			}
		}
		for _, packet := range live {
			p.Free(packet)
		}
		if s := p.Stats(); s.Live != 0 || s.Allocs != uint64(turns) {
			t.Errorf("%+v: %+v after %d packets were read and freed", c, s, turns)
		}
	}
}

func TestRefusedAllocationChangesNothing(t *testing.T) {
	budget := memyard.NewBudget(1 << 20)
	p := newPool(t, bytepool.Options{Budget: budget})
	p.Alloc(100)
	p.Free(p.Alloc(100 << 10)) // leaves a spare slab
	before, used := p.Stats(), budget.Used()
	if b, err := p.TryAlloc(2 << 20); b != nil || err == nil || p.Stats() != before || budget.Used() != used {
		t.Errorf("%v, and %+v became %+v", err, before, p.Stats())
	}
}

//memvet:ignore only the addresses of the freed blocks are used
func TestPoolKeepsNoPointerToASlabThatWentBack(t *testing.T) {
	p := newPool(t, bytepool.Options{})
	small, large := p.Alloc(100), p.Alloc(1<<20)
	p.Free(large)
	if p.Trim(); testkit.PointsInto(p, testkit.RangeOf(large)) || !testkit.PointsInto(p, testkit.RangeOf(small)) {
		t.Error("after Trim, the pool points at other slabs than it holds")
	}
	if _ = p.Close(); testkit.PointsInto(p, testkit.RangeOf(small)) {
		t.Error("after Close, the pool points at a slab")
	}
}

func TestPoolThatNewDidNotMake(t *testing.T) {
	for _, p := range []*bytepool.Pool{nil, new(bytepool.Pool)} {
		for _, call := range []func(){
			func() { p.Alloc(0) }, func() { p.Alloc(1) }, func() { p.Free([]byte{1}) }, func() { p.Owns([]byte{1}) },
			func() { p.Stats() }, func() { p.Budget() }, p.Trim, func() { _ = p.Close() },
		} {
			_ = testkit.PanicsWith(t, memyard.ErrInvalidArgument, call)
		}
	}
}

func TestSpentBudgetTakesEachNewSpare(t *testing.T) {
	budget := memyard.NewBudget(1 << 20)
	p := newPool(t, bytepool.Options{Budget: budget})
	for range 3 {
		p.Free(p.Alloc(100 << 10))
		if err := budget.TryReserve(1 << 20); err != nil {
			t.Fatal(err)
		}
		budget.Release(1 << 20)
	}
}
