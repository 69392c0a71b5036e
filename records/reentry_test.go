package records

import (
	"errors"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/gid"
	"github.com/memyard/memyard/internal/testkit"
)

// waitingCalls are those that wait for whoever is working on the store.
func waitingCalls(s *subject) []func() {
	return []func(){
		func() { _ = s.Append(make([]byte, leastLimit)) },
		func() { _ = s.AppendFunc(int(leastLimit), func([]byte) {}) },
		func() { _, _ = s.AppendBatch([][]byte{make([]byte, leastLimit)}) },
		func() { _ = s.Reset() },
		func() { _ = s.scanError() },
	}
}

func needGoroutineIDs(t *testing.T) {
	if gid.Current() == gid.Unknown {
		t.Skip("this build cannot tell goroutines apart")
	}
}

func TestFillAndProgressThatCallBackPanic(t *testing.T) {
	needGoroutineIDs(t)
	forBoth(t, func(t *testing.T, open func(Options) *subject) {
		s := open(Options{MemoryLimit: leastLimit}).on(new(disk))
		for _, call := range waitingCalls(s) {
			for _, n := range []int{1, int(leastLimit)} {
				_ = testkit.PanicsWith(t, errReentry, func() { _ = s.AppendFunc(n, func([]byte) { call() }) })
			}
			s.store.progress = func(Progress) { call() }
			_ = testkit.PanicsWith(t, errReentry, func() { _ = s.fill(2*leastLimit, 100) })
			s.store.progress = nil
			s.check()
		}
		for _, call := range []func(){func() { s.Len() }, s.Trim, func() { _ = s.Close() }} {
			_ = testkit.PanicsWith(t, errReentry, func() { _ = s.AppendFunc(1, func([]byte) { call() }) })
		}
		s.check()
	})
}

func TestFillMayCallAnotherOwnerThatIsBusy(t *testing.T) {
	outer, busy := newBuffer(t, Options{}), newBuffer(t, Options{MemoryLimit: leastLimit})
	entered, done := make(chan struct{}), make(chan error)
	var isCalling atomic.Bool
	go func() {
		done <- busy.AppendFunc(int(leastLimit), func([]byte) {
			for close(entered); !isCalling.Load(); {
				runtime.Gosched()
			}
		})
	}()
	<-entered
	must(t, outer.AppendFunc(1, func([]byte) {
		isCalling.Store(true)
		must(t, busy.Append(nil))
	}))
	if must(t, <-done); busy.Len() != 2 {
		t.Errorf("it has %d records", busy.Len())
	}
}

// keyThatCalls returns a Key that makes the call in next, once.
func keyThatCalls(next *atomic.Pointer[func()]) func([]byte) []byte {
	return func(record []byte) []byte {
		if call := next.Swap(nil); call != nil {
			(*call)()
		}
		return firstByte(record)
	}
}

func TestOrderThatCallsBackGivesAPanicError(t *testing.T) {
	needGoroutineIDs(t)
	for workers := 1; workers <= 2; workers++ {
		var next atomic.Pointer[func()]
		s := newSorter(t, Options{MemoryLimit: 4 * leastLimit, Workers: workers}, Order{Key: keyThatCalls(&next)}).on(new(disk))
		for _, call := range waitingCalls(s) {
			next.Store(&call)
			err := s.fill(8*leastLimit, 500)
			if _, ok := errors.AsType[*PanicError](err); !ok || !errors.Is(err, memyard.ErrInvalidArgument) {
				t.Fatalf("with %d workers: %v", workers, err)
			}
			s.check()
		}
	}
}

// holdWorker returns a sorter that is between calls, with a worker that is in Key and
// will make the call that it is sent.
func holdWorker(t *testing.T) (*subject, chan<- func()) {
	var next atomic.Pointer[func()]
	s := newSorter(t, Options{MemoryLimit: 4 * leastLimit, Workers: 2}, Order{Key: keyThatCalls(&next)})
	calls := make(chan func())
	next.Store(new(func() { (<-calls)() }))
	must(t, s.fill(int64(s.store.memory.chunk), 500))
	testkit.Eventually(t, "the worker is in Key", func() bool { return next.Load() == nil })
	return s, calls
}

func TestWorkerThatCallsBackBetweenCallsChangesNothing(t *testing.T) {
	needGoroutineIDs(t)
	for i := range 6 {
		s, calls := holdWorker(t)
		calls <- append(waitingCalls(s), func() { _ = s.Close() })[i]
		s.owner.(*Sorter).sorting.running.Wait()
		wantError(t, s.scanError(), errReentry)
		s.check()
	}
}

func TestCloseHoldsUpNoQuery(t *testing.T) {
	s, calls := holdWorker(t)
	closed := make(chan Stats)
	for range 2 {
		go func() {
			if err := s.Close(); err != nil {
				t.Error(err)
			}
			closed <- s.Stats()
		}()
	}
	testkit.Eventually(t, "Close has begun", func() bool { return s.Len() == 0 })
	wantError(t, s.Append(nil), memyard.ErrClosed)
	calls <- func() { s.Len() }
	for range 2 {
		if stats := <-closed; stats != (Stats{}) {
			t.Errorf("after Close: %+v", stats)
		}
	}
}
