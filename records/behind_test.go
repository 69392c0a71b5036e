package records

import (
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/testkit"
	"github.com/memyard/memyard/records/internal/spill"
)

// newWritingBehind returns a sorter of bytes that spills as a TypedSorter does.
func newWritingBehind(t *testing.T, o Options) (*subject, *Sorter) {
	o.Workers = 2
	s := newSorter(t, o, Order{Key: firstByte})
	sorter := s.owner.(*Sorter)
	sorter.isTyped = true
	return s, sorter
}

func TestWriteBehindAgreesWithModel(t *testing.T) {
	for seed := range uint64(4) {
		if testing.Short() && seed != 1 {
			continue
		}
		t.Run("", func(t *testing.T) {
			rng, limit := rand.New(rand.NewPCG(seed, 7)), 4*leastLimit
			o := Options{MemoryLimit: limit}
			if seed%2 == 1 {
				o.Budget = memyard.NewBudget(2 * limit)
			}
			s, sorter := newWritingBehind(t, o)
			s.on(new(disk))
			most, seen := peak(t, s), 0
			for turn := range 45 {
				must(t, s.fill(rng.Int64N(limit/2), fullOrShort(100, 600)+rng.IntN(400)))
				if sorter.behind != nil {
					seen++
				}
				if turn > 12 {
					s.disturb(rng)
				}
				if turn == 35 && o.Budget != nil {
					takeAll(o.Budget)
				} else if turn == 40 && o.Budget == nil {
					must(t, s.fill(1, int(limit/8)))
				}
			}
			if s.check(); seen == 0 || *most > limit+2*int64(s.store.largest[0]) {
				t.Errorf("%d writes behind were seen, and %d bytes were mapped", seen, *most)
			}
		})
	}
}

func TestWriteBehindThatFailsLosesNothing(t *testing.T) {
	limit := 4 * leastLimit
	for _, times := range []int64{13, 10, 16}[:fullOrShort(3, 1)] {
		d := &disk{capacity: int(times * limit / 8)}
		s, _ := newWritingBehind(t, Options{MemoryLimit: limit})
		wantError(t, s.on(d).fill(10*limit, 300), errDiskFull)
		s.check()
		d.capacity = 0
		must(t, s.fill(2*limit, 300))
		if s.check(); s.Stats().Spilled > s.Stats().Bytes*11/10 {
			t.Errorf("failed runs are still on disk: %+v", s.Stats())
		}
	}
}

// A gatedDisk holds up the writes of a writeBehind until that is told to stop.
type gatedDisk struct {
	disk
	gate func()
}

func (d *gatedDisk) WriteAt(b []byte, at int64) (int, error) {
	d.gate()
	return d.disk.WriteAt(b, at)
}

func TestScanResetAndCloseStopAWriteBehind(t *testing.T) {
	for _, end := range []func(s *subject){
		(*subject).check,
		func(s *subject) { must(s.t, s.Reset()) },
		func(s *subject) { must(s.t, s.Close()) },
	} {
		s, sorter := newWritingBehind(t, Options{MemoryLimit: 4 * leastLimit})
		var started atomic.Pointer[writeBehind]
		var isGated atomic.Bool
		d := &gatedDisk{gate: func() {
			for isGated.Load() && (started.Load() == nil || !started.Load().stop.Load()) {
				runtime.Gosched()
			}
		}}
		s.store.file.Open = func() (spill.Handle, error) { return d, nil }
		for len(sorter.runs) == 0 {
			must(t, s.fill(1, 300))
		}
		spilled := s.Stats().Spilled
		for isGated.Store(true); sorter.behind == nil; {
			must(t, s.fill(1, 300))
		}
		started.Store(sorter.behind)
		testkit.Eventually(t, "it has begun to write", func() bool { return s.Stats().Spilled > spilled })
		if end(s); sorter.behind != nil || s.Stats().Spilled > spilled || started.Load().err == nil {
			t.Errorf("it was not stopped: %+v", s.Stats())
		}
	}
}
