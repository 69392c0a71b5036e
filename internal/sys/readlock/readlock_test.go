package readlock

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/memyard/memyard/internal/sys/invariant"
)

type testLock = Lock[invariant.MapShard]

// sharedLock keeps the locks of these tests on the Go heap.
var sharedLock *testLock

func newSharedLock() *testLock {
	sharedLock = new(testLock)
	for range readsBeforeSharing {
		sharedLock.RUnlock(sharedLock.RLock())
	}
	return sharedLock
}

func TestAWriterWaitsForReadersThatOverlap(t *testing.T) {
	l, in, leave := newSharedLock(), make(chan bool), make(chan bool)
	var readers atomic.Int32
	for range 3 {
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
	go func() {
		for l.isShared.Load() { // until the writer has come
			runtime.Gosched()
		}
		close(leave)
	}()
	l.Lock()
	defer l.Unlock()
	if n := readers.Load(); n != 0 {
		t.Errorf("a writer is in with %d readers", n)
	}
}

func TestReadersNeverSeeHalfAWrite(t *testing.T) {
	l := newSharedLock()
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
	l := newSharedLock()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			l.RUnlock(l.RLock())
		}
	})
}

func BenchmarkWrite(b *testing.B) {
	l := newSharedLock()
	for b.Loop() {
		l.Lock()
		l.Unlock() //nolint:staticcheck // the lock alone is what is measured
	}
}
