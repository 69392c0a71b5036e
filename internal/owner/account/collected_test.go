package account_test

import (
	"errors"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/owner/budget"
)

// An image is an owner whose charge ends two collections after it is dropped.
type image struct {
	account *account.Account
}

func openImage(b *memyard.Budget) *image {
	holder := new(image)
	holder.account = account.Open(holder, account.Options[image]{Budget: b, Sampler: sampler.New(memyard.Debug{}), NoClose: true, Collected: true})
	im := &image{holder.account}
	runtime.SetFinalizer(im, func(*image) {})
	runtime.AddCleanup(im, func(holder *image) { holder.account.Close() }, holder)
	return im
}

func (im *image) charge(n int64) error {
	defer runtime.KeepAlive(im)
	if err := im.account.Admit(n); err != nil {
		return err
	}
	return im.account.Reserve(account.GoHeap, n)
}

func newImage(t *testing.T, b *memyard.Budget, n int64) *image {
	t.Helper()
	im := openImage(b)
	if err := im.charge(n); err != nil {
		t.Fatal(err)
	}
	return im
}

// countCollections turns the collector off, and returns a count of the collections forced since.
func countCollections(t *testing.T) func() uint64 {
	percent := debug.SetGCPercent(-1)
	t.Cleanup(func() { debug.SetGCPercent(percent) })
	read := func() uint64 {
		sample := []metrics.Sample{{Name: "/gc/cycles/forced:gc-cycles"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	first := read()
	return func() uint64 { return read() - first }
}

func TestReloadsEvictNothing(t *testing.T) {
	const reloads = 15
	for _, cached := range []int64{46 * mib, 56 * mib} { // the second leaves room for just two versions
		collections, b := countCollections(t), memyard.NewBudget(64*mib)
		cache := newModel(t, b, true).mustTake(t, cached)
		var current *image
		for range reloads {
			next := newImage(t, b.Child(16*mib), 4*mib)
			runtime.KeepAlive(current)
			current = next
		}
		newModel(t, b, false).mustTake(t, 60*mib-cached)
		if cache.evicted.Load() != 0 || collections() > 2*reloads {
			t.Errorf("%d bytes were evicted, after %d collections", cache.evicted.Load(), collections())
		}
		runtime.KeepAlive(current)
	}
}

func TestDeadImagesGoWhoeverAsks(t *testing.T) {
	countCollections(t)
	for name, ask := range map[string]func(*memyard.Budget) error{
		"a reservation": func(b *memyard.Budget) error { return b.TryReserve(40 * mib) },
		"a sibling":     func(b *memyard.Budget) error { return newModel(t, b.Child(40*mib), false).take(40 * mib) },
		"a cache":       func(b *memyard.Budget) error { return newModel(t, b, true).take(40 * mib) },
		"an admission": func(b *memyard.Budget) error {
			if err := newModel(t, b, true).Admit(40 * mib); err != nil || b.Used() == 0 {
				return err
			}
			return errors.New("a cache was promised room that is not there yet")
		},
		"many at once": func(b *memyard.Budget) error {
			var askers sync.WaitGroup
			errs := make([]error, 8)
			for i := range errs {
				askers.Go(func() { errs[i] = b.TryReserve(8 * mib) })
			}
			askers.Wait()
			return errors.Join(errs...)
		},
	} {
		b := memyard.NewBudget(64 * mib)
		newImage(t, b.Child(60*mib), 60*mib)
		if err := ask(b); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestNoCollectionThatCannotHelp(t *testing.T) {
	collections, b := countCollections(t), memyard.NewBudget(64*mib)
	elsewhere := newImage(t, memyard.NewBudget(mib), mib)
	newModel(t, b, false).mustTake(t, 50*mib)
	growing := newImage(t, b, 10*mib)
	for _, err := range []error{growing.charge(10 * mib), openImage(b).charge(15 * mib), b.TryReserve(15 * mib), b.Child(mib).TryReserve(2 * mib)} {
		if !errors.Is(err, memyard.ErrOutOfMemory) || collections() != 0 {
			t.Errorf("%v after %d collections", err, collections())
		}
	}
	runtime.KeepAlive(elsewhere)
	runtime.KeepAlive(growing)
}

func TestLiveImagesCostFewCollections(t *testing.T) {
	for images, mostRounds := range map[int64]uint64{1: 1, 2: 2, 64: 7} {
		collections, b := countCollections(t), memyard.NewBudget(images*mib)
		var live []*image
		for range images {
			live = append(live, newImage(t, b, mib))
		}
		for range 100 {
			if b.TryReserve(1) == nil {
				t.Fatal("a live image was freed")
			}
		}
		if collections() == 0 || collections() > 2*mostRounds {
			t.Errorf("%d collections for %d images", collections(), images)
		}
		runtime.KeepAlive(live)
	}
}

func TestAnImageKeepsItsRoundForItself(t *testing.T) {
	countCollections(t)
	b := memyard.NewBudget(mib)
	old, next := newImage(t, b, mib), openImage(b)
	for range 3 {
		_ = b.TryReserve(1)
	}
	runtime.KeepAlive(old)
	if err := next.charge(mib); err != nil {
		t.Error(err)
	}
}

// Between the collection of a cache and the end of its cleanup, nothing can evict for it.
func TestARequestWaitsForACacheThatIsBeingFreed(t *testing.T) {
	b, isFreeing, asked := memyard.NewBudget(8*mib), make(chan struct{}), make(chan error, 1)
	cache := new(image)
	a := account.Open(cache, account.Options[image]{
		Budget: b, Sampler: sampler.New(memyard.Debug{}), Finish: func(*account.Account) {},
		Evict: func(*image, int64) (int64, bool) { return 0, true },
		Abandoned: func(a *account.Account) {
			close(isFreeing)
			time.Sleep(20 * time.Millisecond) // as unmapping does
			a.Close()
		},
	})
	if err := a.Charge(account.Mapped, 8*mib); err != nil {
		t.Fatal(err)
	}
	runtime.KeepAlive(cache)
	go func() {
		<-isFreeing
		asked <- b.TryReserve(8 * mib)
	}()
	runtime.GC()
	if err := <-asked; err != nil {
		t.Error(err)
	}
}

func TestDeadImagesGoBeforeCachesEvictForHeadroom(t *testing.T) {
	countCollections(t)
	synctest.Test(t, func(t *testing.T) {
		b := memyard.NewBudget(64 * mib)
		cache, heap := newModel(t, b, true).mustTake(t, 32*mib), newModel(t, b, false).mustTake(t, 16*mib)
		newImage(t, b, 16*mib)
		for i := 0; i < 32 && b.Used() > 48*mib; i++ { // each request is met by a trim
			heap.free(mib)
			heap.mustTake(t, mib)
		}
		if cache.evicted.Load() != 0 || b.Used() != 48*mib {
			t.Errorf("%d bytes were evicted, and %d are in use", cache.evicted.Load(), b.Used())
		}
	})
}

// Cleanups run outside the bubble, where time is real.
func TestAFakeClockDoesNotCutShortTheWaitForCleanups(t *testing.T) {
	countCollections(t)
	synctest.Test(t, func(t *testing.T) {
		var isDone atomic.Bool
		runtime.AddCleanup(new(image), func(isDone *atomic.Bool) {
			time.Sleep(10 * time.Millisecond) // as when the OS runs something else
			isDone.Store(true)
		}, &isDone)
		if budget.CollectGarbage(); !isDone.Load() {
			t.Error("the cleanup is still running")
		}
	})
}
