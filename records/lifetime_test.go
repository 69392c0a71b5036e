package records

import (
	"bytes"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/testkit"
)

func TestCallsDuringAScan(t *testing.T) {
	forBoth(t, func(t *testing.T, open func(Options) *subject) {
		s := open(Options{MemoryLimit: 4 * leastLimit, Workers: 2})
		must(t, s.fill(10*leastLimit, 1000))
		testkit.PanicsWith(t, errInjected, func() {
			for _, err := range s.scan() {
				must(t, err)
				wantError(t, s.Append(nil), ErrScanning)
				wantError(t, s.Reset(), ErrScanning)
				wantError(t, s.scanError(), ErrScanning)
				s.Trim()
				panic(errInjected)
			}
		})
		s.check()

		turns := 0
		for record, err := range s.scan() {
			if turns++; turns > 1 {
				wantError(t, err, memyard.ErrClosed)
			} else if must(t, s.Close()); !bytes.Equal(record, s.model[0]) {
				t.Error("Close changed the record in hand")
			}
		}
		if turns != 2 || s.Stats() != (Stats{}) {
			t.Errorf("%d turns, and then %+v", turns, s.Stats())
		}
		wantError(t, s.Append(nil), memyard.ErrClosed)
		wantError(t, s.AppendFunc(1, nil), memyard.ErrClosed)
		wantError(t, s.Reset(), memyard.ErrClosed)
		wantError(t, s.scanError(), memyard.ErrClosed)
	})
}

func TestCloseEndsASpill(t *testing.T) {
	forBoth(t, func(t *testing.T, open func(Options) *subject) {
		for _, atEnd := range []bool{false, true} {
			var s *subject
			budget := memyard.NewBudget(4 * leastLimit)
			s = open(Options{Budget: budget, Progress: func(p Progress) {
				if p.Done > 0 && (p.Done == p.Total) == atEnd {
					must(t, s.Close())
				}
			}})
			wantError(t, s.fill(10*leastLimit, 100), memyard.ErrClosed)
			if budget.Used() != 0 {
				t.Errorf("%d bytes are still charged", budget.Used())
			}
		}
	})
}

func TestNothingIsLeftBehind(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // finalizers would hide a leak
	descriptors := func() int {
		entries, _ := os.ReadDir("/proc/self/fd")
		return len(entries)
	}
	forBoth(t, func(t *testing.T, open func(Options) *subject) {
		dir, record := t.TempDir(), make([]byte, leastLimit/16)
		before, mapped, goroutines := descriptors(), vmem.Reserved(), runtime.NumGoroutine()
		for range fullOrShort(40, 5) {
			s := open(Options{MemoryLimit: leastLimit, Dir: dir})
			s.store.memory.workers = 2
			for s.Stats().Spilled < 2*leastLimit {
				must(t, s.Append(record))
			}
			must(t, s.Close())
		}
		files, err := os.ReadDir(dir)
		if err != nil || len(files) > 0 || descriptors() > before || vmem.Reserved() != mapped {
			t.Errorf("left: files %v (%v), %d descriptors, %d bytes", files, err, descriptors()-before, vmem.Reserved()-mapped)
		}
		testkit.Eventually(t, "the workers are gone", func() bool { return runtime.NumGoroutine() <= goroutines })
	})
}

func TestKilledProcessLeavesNoFile(t *testing.T) {
	const dirVariable, spilled = "RECORDS_TEST_DIR", "has spilled"
	if testkit.IsChild(t) {
		s := newSorter(t, Options{MemoryLimit: leastLimit, Dir: os.Getenv(dirVariable)}, Order{})
		must(t, s.fill(3*leastLimit, 100))
		t.Log(spilled, s.Stats().Spilled > 0)
		self, err := os.FindProcess(os.Getpid())
		must(t, err)
		must(t, self.Kill())
		<-t.Context().Done()
	}
	dir := t.TempDir()
	out, err := testkit.RunChild(t, dirVariable+"="+dir)
	if files, _ := os.ReadDir(dir); err == nil || !strings.Contains(out, spilled+" true") || len(files) > 0 {
		t.Errorf("the child ended with %v and left %v:\n%s", err, files, out)
	}
}

func TestMemoryIsOffHeapAndWithinTheLimit(t *testing.T) {
	if testing.Short() {
		t.Skip("it sorts 80 MiB")
	}
	testkit.Isolate(t, func() {
		const limit = 16 << 20
		before := testkit.RSS(t)
		var rss int64
		s := newSorter(t, Options{MemoryLimit: limit, Progress: func(p Progress) {
			if p.Done == p.Total {
				rss = max(rss, testkit.RSS(t))
			}
		}}, Order{})
		record := make([]byte, 100)
		for i := range 5 * limit / len(record) {
			record[i%5] += byte(i >> 3)
			must(t, s.Append(record))
		}
		for _, err := range s.scan() {
			must(t, err)
		}
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		if grown := rss - before; grown < limit/2 || grown > limit+4<<20 || stats.TotalAlloc > 4<<20 {
			t.Errorf("RSS grew by %d, and %d bytes were allocated in Go", grown, stats.TotalAlloc)
		}
	})
}

// The record is only reserved, since filling it would take 4 GiB of memory.
func TestLengthBeyond32BitsDoesNotWrap(t *testing.T) {
	const length = min(1<<32+5, math.MaxInt)
	if !vmem.IsMapped {
		t.Skip("would take real memory")
	}
	s := newBuffer(t, Options{MemoryLimit: math.MaxInt64})
	room, err := func() ([]byte, error) {
		s.store.mu.Lock()
		defer s.store.mu.Unlock()
		return s.store.reserve(length)
	}()
	if err != nil {
		wantError(t, err, memyard.ErrOutOfMemory)
		return
	}
	room[length-1] = 7
	s.store.commit(length)
	must(t, s.Append([]byte{8}))
	var lengths []int
	var ends []byte
	for record, err := range s.scan() {
		must(t, err)
		lengths, ends = append(lengths, len(record)), append(ends, record[len(record)-1])
	}
	if string(ends) != "\x07\x08" || lengths[0] != length {
		t.Errorf("lengths %v, ending in %v", lengths, ends)
	}
}
