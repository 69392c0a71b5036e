package readlock

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/memyard/memyard/internal/sys/invariant"
)

type testLock = Lock[invariant.MapShard]

// biasedLock keeps the locks of these tests on the Go heap.
var biasedLock *testLock

func newSpreadLock() *testLock {
	biasedLock = new(testLock)
	for range readsBeforeBias {
		biasedLock.RUnlock(biasedLock.RLock())
	}
	return biasedLock
}

func TestReadersOverlapInEveryModeAndAWriterSleepsUntilTheyLeave(t *testing.T) {
	written := new(testLock)
	written.Lock()
	written.Unlock() //nolint:staticcheck // only the mode matters
	for _, l := range []*testLock{written, newSpreadLock()} {
		const count = 20 // more than there are slots, on a small machine
		in, leave := make(chan bool), make(chan bool)
		var readers atomic.Int32
		for range count {
			go func() {
				ticket := l.RLock()
				readers.Add(1)
				in <- true
				<-leave
				readers.Add(-1)
				l.RUnlock(ticket)
			}()
			<-in // would hang if a reader queued behind another
		}
		if l.state.Load()&biased == 0 {
			t.Error("readers that met did not bias the lock")
		}
		go func() {
			for range count {
				for l.state.Load()&writerSleeps == 0 {
					runtime.Gosched()
				}
				leave <- true
			}
		}()
		l.Lock()
		if n := readers.Load(); n != 0 {
			t.Errorf("a writer is in with %d readers", n)
		}
		l.Unlock()
	}
}

func TestAReadOfASpreadLockLeavesItsWordAlone(t *testing.T) {
	l := newSpreadLock()
	before, ticket := l.state.Load(), l.RLock()
	during := l.state.Load()
	if l.RUnlock(ticket); during != before || l.state.Load() != before {
		t.Errorf("the word was %x, %x and %x", before, during, l.state.Load())
	}
}

func TestReadersNeverSeeHalfAWrite(t *testing.T) {
	l := newSpreadLock()
	var first, second int
	var wg sync.WaitGroup
	for range 12 { // more than there are slots, on a small machine
		wg.Go(func() {
			for i := range 5000 {
				if i%100 == 0 {
					l.Lock()
					first++
					runtime.Gosched()
					second++
					l.Unlock()
					continue
				}
				ticket := l.RLock()
				seen := first
				if i%7 == 0 {
					runtime.Gosched()
				}
				if seen != second {
					t.Errorf("read %d and %d", seen, second)
				}
				l.RUnlock(ticket)
			}
		})
	}
	wg.Wait()
}

func BenchmarkRead(b *testing.B) {
	l := newSpreadLock()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			l.RUnlock(l.RLock())
		}
	})
}

func BenchmarkWrite(b *testing.B) {
	l := newSpreadLock()
	for b.Loop() {
		l.Lock()
		l.Unlock() //nolint:staticcheck // the lock alone is what is measured
	}
}

func TestTryRLockGetsInOnlyWhileBiasedAndHoldsOffAWriter(t *testing.T) {
	l := newSpreadLock()
	l.RUnlock(l.RLock()) // puts a processor's slots in use
	if _, ok := l.TryRLock(len(processors)); ok {
		t.Fatal("got in by a slot that no writer looks at")
	}
	ticket, ok := l.TryRLock(0)
	if _, again := l.TryRLock(0); !ok || again {
		t.Fatalf("the first reader got %t, and the second %t", ok, again)
	}
	var hasLeft atomic.Bool
	go func() {
		for l.state.Load()&writerSleeps == 0 {
			runtime.Gosched()
		}
		hasLeft.Store(true)
		l.RUnlock(ticket)
	}()
	l.Lock()
	defer l.Unlock()
	if _, ok := l.TryRLock(0); ok || !hasLeft.Load() {
		t.Error("a reader and a writer are in together")
	}
}
