package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/compat/z"
	"github.com/memyard/memyard/internal/check/guard"
	"github.com/memyard/memyard/internal/owner/budget"
	"github.com/memyard/memyard/internal/owner/registry"
	"github.com/memyard/memyard/internal/sys/meminfo"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/malloc"
)

const (
	kib = 1 << 10
	mib = 1 << 20

	stepsPerRound  = 500 // of each goroutine
	roundsPerCrowd = 4
)

type config struct {
	seed       uint64
	duration   time.Duration
	goroutines int
	room       int64         // of address space; 0 sets no limit
	patience   time.Duration // with one round

	// sabotage, if set, wraps each shared allocator, so that tests can plant a bug.
	sabotage func(memyard.Allocator) memyard.Allocator
}

// A run is a series of rounds. Each round has a yard of its own, and all share one
// that lasts, where slow growth would show.
type run struct {
	config
	dice
	out     io.Writer
	spills  string // a directory
	workers []*worker
	rounds  atomic.Int64
	failure chan error
}

// soak can be called once in a process, because the budget of package z is for good.
// After a failure it leaves its goroutines and memory as they are.
func soak(c config, out io.Writer) error {
	fmt.Fprintf(out, "seed %d, %d goroutines, %v, %s %s/%s\n", c.seed, c.goroutines, c.duration, runtime.Version(), runtime.GOOS, runtime.GOARCH)
	spills, err := os.MkdirTemp("", "soak")
	if err != nil {
		return err
	}
	defer os.RemoveAll(spills)
	r := &run{config: c, dice: newDice(c.seed, 0), out: out, spills: spills, failure: make(chan error, 1)}
	for i := range c.goroutines {
		r.workers = append(r.workers, &worker{dice: newDice(c.seed, uint64(i)+1), tally: tally{}, jobs: map[*yard][]job{}})
	}
	memyard.SetReportHook(r.fail)
	done := make(chan struct{})
	go r.catching(func() {
		r.play()
		close(done)
	})
	return r.watch(done)
}

func (r *run) fail(err error) {
	select {
	case r.failure <- err:
	default:
	}
}

// catching turns a panic or a fault in f into the run's failure, and then does not
// return, so that nothing is torn down after it.
func (r *run) catching(f func()) {
	debug.SetPanicOnFault(true)
	defer func() {
		if p := recover(); p != nil {
			r.fail(fmt.Errorf("round %d: %v\n%s", r.rounds.Load()+1, p, debug.Stack()))
			select {}
		}
	}()
	f()
}

// watch counts ticks and not time, so that a process that was suspended does not
// seem to hang.
func (r *run) watch(done <-chan struct{}) error {
	const ticksOfPatience = 100
	ticker := time.NewTicker(r.patience / ticksOfPatience)
	defer ticker.Stop()
	for round, ticks := int64(0), 0; ticks < ticksOfPatience; ticks++ {
		select {
		case err := <-r.failure:
			return err
		case <-done:
			if len(r.failure) > 0 {
				return <-r.failure
			}
			return nil
		case <-ticker.C:
		}
		if now := r.rounds.Load(); now != round {
			round, ticks = now, 0
		}
	}
	var stacks strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&stacks, 1) // a Builder never fails
	return fmt.Errorf("hang: round %d has not ended after %v\n%s", r.rounds.Load()+1, r.patience, &stacks)
}

func (r *run) play() {
	zBudget := memyard.NewBudget(24 * mib)
	must(z.SetBudget(zBudget))
	reserveGuardRegion()
	reserved := vmem.Reserved()
	if r.room > 0 {
		limit, err := limitAddressSpace(r.room, r.goroutines)
		must(err)
		fmt.Fprintf(r.out, "address space limited as by ulimit -v %d\n", limit/kib)
	}

	lasting := r.openYard(int64(r.goroutines+8)*10*mib, memyard.Debug{GuardEvery: 10000})
	rss := rssLog{out: r.out, start: time.Now(), duration: r.duration}
	for time.Since(rss.start) < r.duration {
		busy := r.playRound(lasting)
		if r.rounds.Load()%roundsPerCrowd == 0 {
			r.playCrowd()
		}
		rss.add(busy, meminfo.Read().RSS)
		r.rounds.Add(1)
	}
	r.together(func(w *worker) { w.leave(lasting) })
	lasting.close(r.workers[0])

	total := tally{}
	for _, w := range r.workers {
		total.add(w.tally)
	}
	fmt.Fprintf(r.out, "\n%d rounds\n", r.rounds.Load())
	total.print(r.out)
	checkNothingIsLeft(zBudget, reserved)
	must(rss.judge())
	if r.room > 0 && total.sum().byOS == 0 {
		panic(errors.New("the OS refused nothing, so -room is too large"))
	}
}

// playRound returns the RSS from before the round's yard was closed.
func (r *run) playRound(lasting *yard) (busyRSS int64) {
	checks := pick(r.dice, []memyard.Debug{{}, {}, {}, {}, {GuardEvery: 50}, {GuardEvery: 1000}, {GuardEvery: 1}, {TrackLeaks: true}})
	y := r.openYard(pick(r.dice, []int64{2, 8, 24, 64, 128, 256, 256})*mib, checks)
	defer injectFailures(r.Uint64(), pick(r.dice, []uint64{0, 0, 0, 200, 200, 20, 3}))()
	r.together(func(w *worker) {
		for range stepsPerRound {
			w.step(pick(w.dice, []*yard{y, lasting}))
		}
	})
	busyRSS = meminfo.Read().RSS
	r.together(func(w *worker) { w.leave(y) })
	y.close(r.workers[0])
	guard.LiftFences() // their queue takes hundreds of rounds to fill, which would look like a leak
	return busyRSS
}

func (r *run) together(f func(*worker)) {
	var all sync.WaitGroup
	for _, w := range r.workers {
		all.Go(func() { r.catching(func() { f(w) }) })
	}
	all.Wait()
}

// injectFailures refuses one in so many mappings and commits, or with 0 none.
func injectFailures(seed, oneIn uint64) (restore func()) {
	var calls atomic.Uint64
	return vmem.FailWhen(func() bool {
		if oneIn == 0 {
			return false
		}
		x := (seed + calls.Add(1)) * 0x9e3779b97f4a7c15
		return (x^x>>32)*0x9e3779b97f4a7c15>>32%oneIn == 0
	})
}

// reserveGuardRegion makes the one mapping that is never given back.
func reserveGuardRegion() {
	h := malloc.NewHeap(malloc.Options{Debug: memyard.Debug{GuardEvery: 1}})
	h.Free(h.Alloc(1))
	must(h.Close())
}

func checkNothingIsLeft(zBudget *memyard.Budget, reservedAtStart int64) {
	check(z.NumAllocBytes() == 0, "leak in package z: %s", z.Leaks())
	budget.TrimAll() // the heaps of package z are never closed
	check(zBudget.Used() == 0, "leak: the budget of package z has %d bytes in use", zBudget.Used())
	check(registry.OffHeap.Load() == 0, "leak: %d bytes are still committed: %v", registry.OffHeap.Load(), registry.Snapshot())
	check(vmem.Reserved() == reservedAtStart, "leak: %d bytes are still mapped", vmem.Reserved()-reservedAtStart)
}
