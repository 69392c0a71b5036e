package account_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"runtime"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A model is an owner that charges bytes without mapping any.
type model struct {
	*account.Account
	idle, cached atomic.Int64 // what Trim frees, and what only Flush reaches
	calls        atomic.Int64 // of Trim, Flush and Evict
	evicted      atomic.Int64

	mu      sync.Mutex // a cache holds it while it asks for memory
	onEvict func()
}

func newModel(t testing.TB, b *memyard.Budget, isCache bool) *model {
	m := new(model)
	o := account.Options[model]{
		Budget: b, Sampler: sampler.New(memyard.Debug{}), NotesIdle: true,
		Trim: (*model).trim, Flush: (*model).flush,
		Idle:   func(m *model) int64 { return m.idle.Load() + m.cached.Load() },
		Finish: func(a *account.Account) { m.Account = a },
	}
	if isCache {
		o.Evict = (*model).evict
	}
	account.Open(m, o)
	t.Cleanup(func() { m.Close() })
	return m
}

func (m *model) trim() {
	m.calls.Add(1)
	n := m.idle.Load()
	for n > 0 && !m.idle.CompareAndSwap(n, 0) {
		n = m.idle.Load()
	}
	m.Refund(account.Mapped, n)
}

func (m *model) flush() func() {
	m.calls.Add(1)
	if m.cached.Load() == 0 {
		return nil
	}
	return func() { m.idle.Add(m.cached.Swap(0)) }
}

func (m *model) evict(n int64) (freed int64, busy bool) {
	m.calls.Add(1)
	if !m.mu.TryLock() {
		return 0, true
	}
	defer m.mu.Unlock()
	freed = min(n, m.Committed())
	m.Refund(account.Mapped, freed)
	if m.evicted.Add(freed); m.onEvict != nil {
		m.onEvict()
	}
	return freed, false
}

func (m *model) take(n int64) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.Reserve(account.Mapped, n)
}

func (m *model) mustTake(t testing.TB, n int64) *model {
	t.Helper()
	if err := m.take(n); err != nil {
		t.Fatal(err)
	}
	return m
}

func (m *model) free(n int64) {
	m.idle.Add(n)
	m.NoteIdle()
}

func TestIdleMemoryGoesBeforeCachesEvict(t *testing.T) {
	b := memyard.NewBudget(64 * mib)
	cache, heap := newModel(t, b, true).mustTake(t, 40*mib), newModel(t, b, false).mustTake(t, 24*mib)
	heap.free(8 * mib)
	heap.cached.Store(8 * mib)
	for i, want := range []struct{ cached, evictedMiB int64 }{{8 * mib, 0}, {0, 0}, {0, 8}} {
		err := b.TryReserve(8 * mib)
		if err != nil || heap.cached.Load() != want.cached || cache.evicted.Load()/mib != want.evictedMiB {
			t.Fatalf("request %d: %v, with %d in processor caches and %d evicted", i, err, heap.cached.Load(), cache.evicted.Load())
		}
	}
}

func TestWhatIsFreedGoesToTheAsker(t *testing.T) {
	b := memyard.NewBudget(64 * mib)
	cache, racer := newModel(t, b, true).mustTake(t, 30*mib), newModel(t, b.Child(64*mib), false).mustTake(t, 34*mib)
	var late sync.WaitGroup
	cache.onEvict = func() {
		if racer.Charge(account.Mapped, 1) == nil {
			t.Error("a plain charge took what was freed for another")
		}
		late.Go(func() {
			if racer.take(mib) == nil {
				t.Error("a later request took what was freed for another")
			}
		})
		for range 100 {
			runtime.Gosched()
		}
	}
	if err := b.TryReserve(30 * mib); err != nil {
		t.Error(err)
	}
	late.Wait()
}

func TestHopelessRequestsDisturbNobody(t *testing.T) {
	b := memyard.NewBudget(64 * mib)
	heap, cache := newModel(t, b, false).mustTake(t, 44*mib), newModel(t, b, true).mustTake(t, 10*mib)
	asker := newModel(t, b.Child(1<<41), true).mustTake(t, 10*mib)
	heap.free(4 * mib)
	for _, n := range []int64{30 * mib, 65 * mib, 1 << 40, math.MaxInt64} {
		for _, err := range []error{b.TryReserve(n), heap.take(n), heap.Admit(n), asker.take(n), asker.Admit(n)} {
			if !errors.Is(err, memyard.ErrOutOfMemory) {
				t.Errorf("%d bytes: got %v", n, err)
			}
		}
	}
	if calls := heap.calls.Load() + cache.calls.Load() + asker.calls.Load(); calls != 0 || b.Used() != 64*mib {
		t.Errorf("%d hooks were called, and %d bytes are in use", calls, b.Used())
	}
	if err := errors.Join(asker.Admit(14*mib), heap.Admit(20*mib)); err != nil || cache.evicted.Load() != 0 {
		t.Errorf("what can fit: %v, with %d evicted", err, cache.evicted.Load())
	}
}

func TestRefusalsSkipOwnersWithNothingIdle(t *testing.T) {
	b := memyard.NewBudget(500 * mib)
	var looks atomic.Int64
	for range 500 {
		m := new(model)
		account.Open(m, account.Options[model]{
			Budget: b, Sampler: sampler.New(memyard.Debug{}), NotesIdle: true,
			Trim:   func(*model) { looks.Add(1) },
			Idle:   func(*model) int64 { return looks.Add(1) },
			Finish: func(a *account.Account) { m.Account = a },
		})
		defer func() { m.Close() }()
		m.mustTake(t, mib).NoteIdle()
	}
	for i := range 3 {
		if b.TryReserve(1) == nil || (looks.Swap(0) > 0) != (i == 0) {
			t.Fatalf("refusal %d: only the first should look at the owners", i)
		}
	}
}

func TestOneRequestStopsTheWorldOnce(t *testing.T) {
	parent := memyard.NewBudget(500 * mib)
	child := parent.Child(400 * mib)
	for i := range 500 {
		m := newModel(t, []*memyard.Budget{parent, child}[i%2], false).mustTake(t, mib)
		m.cached.Store(mib)
		m.NoteIdle()
	}
	stops := func() (n uint64) {
		sample := []metrics.Sample{{Name: "/sched/pauses/total/other:seconds"}}
		metrics.Read(sample)
		for _, count := range sample[0].Value.Float64Histogram().Counts {
			n += count
		}
		return n
	}
	first := stops()
	xunsafe.Quiesce()
	second := stops()
	if err := child.TryReserve(400 * mib); err != nil || stops()-second > second-first {
		t.Errorf("%v after %d stops", err, stops()-second)
	}
}

func TestCachesConvergeOnEqualShares(t *testing.T) {
	b := memyard.NewBudget(64 * mib)
	newModel(t, b, false).mustTake(t, 4*mib)
	caches := []*model{newModel(t, b, true).mustTake(t, 60*mib), newModel(t, b.Child(60*mib), true), newModel(t, b, true)}
	var settled int64
	for round := range 2 {
		for i := range 3000 {
			_ = caches[i%3].take(32 << 10)
		}
		moved := caches[0].evicted.Load() + caches[1].evicted.Load() + caches[2].evicted.Load()
		if round == 1 && moved != settled {
			t.Errorf("%d bytes still changed hands", moved-settled)
		}
		settled = moved
	}
	for i, c := range caches {
		if held := c.Committed(); held < 19*mib || held > 21*mib {
			t.Errorf("cache %d has %d bytes", i, held)
		}
	}
}

// The tests of what lasts for a time run on a fake clock.
func TestABusyCacheKeepsAFloor(t *testing.T) { synctest.Test(t, testFloor) }

func testFloor(t *testing.T) {
	for _, isBusy := range []bool{false, true} {
		b := memyard.NewBudget(64 * mib)
		cache, heap := newModel(t, b, true).mustTake(t, 64*mib), newModel(t, b, false)
		for heap.take(mib/2) == nil {
			if isBusy {
				_ = cache.take(mib)
			}
		}
		if held := cache.Committed(); isBusy && (held < 2*mib || held > 3*mib) || !isBusy && held != 0 {
			t.Errorf("busy %v: the cache is left with %d bytes", isBusy, held)
		}
		if time.Sleep(2 * time.Second); heap.take(cache.Committed()) != nil {
			t.Error("a cache that has gone quiet keeps its floor")
		}
	}
}

func TestACacheStopsTakingAHeapsWorkingMemory(t *testing.T) { synctest.Test(t, testHeadroom) }

// A heap keeps freeing and taking 1 MiB, and the cache asks for more in between.
func testHeadroom(t *testing.T) {
	b := memyard.NewBudget(64 * mib)
	cache, heap := newModel(t, b, true).mustTake(t, 32*mib), newModel(t, b, false).mustTake(t, 32*mib)
	for rounds, untouched := 0, 0; untouched < 100; rounds++ {
		heap.free(mib)
		_ = cache.take(mib)
		if untouched++; heap.idle.Swap(0) == 0 {
			heap.mustTake(t, mib)
			untouched = 0
		}
		if rounds == 10_000 {
			t.Fatal("the cache still trims the heap")
		}
	}
	heap.free(mib) // which an entry that the cache has no room for still gets
	if err := errors.Join(cache.Admit(cache.Committed()+mib), cache.take(mib)); err != nil || cache.Committed() < 22*mib {
		t.Errorf("%v, with %d bytes in the cache", err, cache.Committed())
	}
	heap.free(mib)
	if time.Sleep(time.Minute); cache.take(mib) != nil {
		t.Error("the cache still leaves headroom long afterwards")
	}
}

func TestAnAskerThatHoldsTheCachesLockIsRefused(t *testing.T) { synctest.Test(t, testHeldLock) }

func testHeldLock(t *testing.T) {
	b := memyard.NewBudget(mib)
	cache := newModel(t, b, true).mustTake(t, mib)
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if err := b.TryReserve(1); !errors.Is(err, memyard.ErrOutOfMemory) {
		t.Errorf("got %v", err)
	}
}

func TestRetryCoversAnAttemptOfSeveralCharges(t *testing.T) {
	b := memyard.NewBudget(64 * mib)
	newModel(t, b, true).mustTake(t, 64*mib)
	heap := newModel(t, b, false)
	attempt := func() error {
		for i := range int64(3) {
			if err := heap.Charge(account.Mapped, 8*mib); err != nil {
				heap.Refund(account.Mapped, i*8*mib)
				return err
			}
		}
		return nil
	}
	if err := account.Retry(attempt(), 24*mib, attempt); err != nil || b.Used() < 63*mib {
		t.Errorf("%v with %d in use", err, b.Used())
	}
}

// The budget has room for the second charge alone, and lacks a little for both. So a
// claim for the charge that failed finds room each time, and the attempt still fails.
func TestRetryGetsPastAnAttemptsOwnFirstCharge(t *testing.T) {
	const first, second = 8 << 10, 12 << 10
	for name, afterFailure := range map[string]func(*model){
		"undone":    func(m *model) { m.Refund(account.Mapped, first) },
		"left idle": func(m *model) { m.free(first) },
	} {
		for _, lacking := range []int64{1, 300, first} {
			b := memyard.NewBudget(64 * mib)
			cache, heap := newModel(t, b, true).mustTake(t, 64*mib), newModel(t, b, false)
			older := newModel(t, b, false).Charge(account.Mapped, 1000)
			cache.Refund(account.Mapped, first+second-lacking)
			attempt := func() error {
				if heap.idle.Swap(0) == 0 {
					if err := heap.Charge(account.Mapped, first); err != nil {
						return err
					}
				}
				err := heap.Charge(account.Mapped, second)
				if err != nil {
					afterFailure(heap)
				}
				return err
			}
			// Behind an older claim, there is no limit to how often a claim trims.
			var err error
			_ = account.Retry(older, account.OneCharge, func() error {
				err = account.Retry(attempt(), first+second, attempt)
				return nil
			})
			if err != nil || heap.Committed() != first+second || cache.evicted.Load() > mib {
				t.Errorf("%s, %d bytes short: %v, with %d evicted", name, lacking, err, cache.evicted.Load())
			}
		}
	}
}

func TestRetrySoonGivesUpOnChargesThatCannotFitTogether(t *testing.T) {
	heap, attempts := newModel(t, memyard.NewBudget(12*mib), false), 0
	attempt := func() error {
		attempts++
		heap.mustTake(t, 8*mib)
		defer heap.Refund(account.Mapped, 8*mib)
		return heap.Charge(account.Mapped, 8*mib)
	}
	if err := account.Retry(attempt(), 16*mib, attempt); !errors.Is(err, memyard.ErrOutOfMemory) || attempts > 5 {
		t.Errorf("%v after %d attempts", err, attempts)
	}
}

func TestLostRacesDoNotSnowball(t *testing.T) {
	const races = 60
	b := memyard.NewBudget(256 * mib)
	cache, heap, attempts := newModel(t, b, true).mustTake(t, 256*mib), newModel(t, b, false), 0
	attempt := func() error {
		if attempts++; attempts <= races { // another goroutine of the heap takes the room
			_ = heap.Charge(account.Mapped, b.Limit()-b.Used())
		}
		return heap.Charge(account.Mapped, 4096)
	}
	if err := account.Retry(attempt(), account.OneCharge, attempt); err != nil || cache.evicted.Load() > 2*races*mib {
		t.Errorf("%v with %d evicted", err, cache.evicted.Load())
	}
}

func TestSharesLeaveRoomForLatecomers(t *testing.T) {
	b := memyard.NewBudget(64 * mib)
	newModel(t, b, true).mustTake(t, 64*mib)
	var sorters []*model
	for _, want := range []int64{32, 16, 8, 4} {
		s := newModel(t, b, false)
		if sorters = append(sorters, s.mustTake(t, s.Share())); s.Committed() != want*mib {
			t.Fatalf("a latecomer got %d bytes, want %d MiB", s.Committed(), want)
		}
	}
	for i := range 100 { // each spills and starts again
		s := sorters[i%4]
		s.Refund(account.Mapped, s.Committed())
		s.mustTake(t, s.Share())
	}
	for _, s := range sorters {
		if s.Committed()/mib != 64/5 {
			t.Errorf("one of four settled at %d bytes", s.Committed())
		}
	}
	if alone := newModel(t, nil, false); alone.Share() != math.MaxInt64 || alone.Left() != math.MaxInt64 {
		t.Errorf("without a budget, the share is %d", alone.Share())
	}
}

// Heaps under nested budgets never have more than three quarters live, beside two
// caches that take whatever they can.
func TestNoRefusalWhileLiveBytesFit(t *testing.T) {
	const heaps, each = 8, 6 * mib
	root := memyard.NewBudget(64 * mib)
	budgets := []*memyard.Budget{root, root.Child(32 * mib)}
	var done atomic.Bool
	var caches, workers sync.WaitGroup
	for _, b := range budgets {
		c := newModel(t, b, true)
		caches.Go(func() {
			for ; !done.Load(); runtime.Gosched() {
				_ = c.take(256 << 10)
			}
		})
	}
	for i := range heaps {
		heap, random := newModel(t, budgets[i%2], false), rand.New(rand.NewPCG(1, uint64(i)))
		workers.Go(func() {
			for range 1000 {
				n := 1 + random.Int64N(each)
				if err := heap.take(n); err != nil {
					t.Error(err)
					return
				}
				runtime.Gosched()
				heap.free(n)
			}
		})
	}
	workers.Wait()
	done.Store(true)
	caches.Wait()
}
