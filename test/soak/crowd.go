package main

import (
	"context"
	"errors"
	"io"
	"os"
	"sync/atomic"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/arena"
	"github.com/memyard/memyard/bytepool"
	"github.com/memyard/memyard/frozen"
	"github.com/memyard/memyard/malloc"
	"github.com/memyard/memyard/offcache"
	"github.com/memyard/memyard/offmap"
	"github.com/memyard/memyard/records"
)

const (
	crowdLimit    = 32 * mib
	crowdReserved = 8 * mib  // by the program, for as long as the crowd lasts
	crowdQuota    = 16 * mib // the most that its tenants may pin together
	crowdHopeless = crowdLimit - crowdReserved + 1

	stepsPerCrowd = 150 // of each goroutine
	crowdName     = "one tight budget"
)

// A crowd is several kinds of owner on one budget, which two caches keep full. What
// the others have live always fits, so the budget must refuse none of them.
type crowd struct {
	root, child *memyard.Budget
	spills      string
	pinned      atomic.Int64

	caches [2]*offcache.Cache
	heaps  [2]*malloc.Heap
	pool   *bytepool.Pool
	arenas *arena.Pool
}

// A tenant takes some memory and returns the function that checks it and gives it back.
type tenant struct {
	largest int               // size that it asks for
	pins    func(n int) int64 // the most that it can keep committed for n bytes
	take    func(c *crowd, d dice, n int) (leave func(), err error)
}

func plus(slack int64) func(int) int64 { return func(n int) int64 { return int64(n) + slack } }

var tenants = []tenant{
	{6 * mib, plus(0), (*crowd).reserve},
	{6 * mib, plus(512 * kib), (*crowd).takeBlock},
	{16 * kib, plus(512 * kib), (*crowd).takeBlock},
	{128 * kib, plus(mib), (*crowd).takeBytes},
	{256 * kib, plus(mib), (*crowd).takeArena},
	{128 * kib, plus(2 * mib), (*crowd).takeMap},
	{2 * mib, func(int) int64 { return 2 * mib }, (*crowd).takeSorter},
}

func (r *run) playCrowd() {
	c := r.openCrowd()
	r.together(func(w *worker) {
		var staying []func()
		for range stepsPerCrowd {
			switch {
			case w.oneIn(2):
				c.write(w)
			case w.oneIn(20):
				c.askTooMuch(w.dice)
			case len(staying) > 0 && w.oneIn(2):
				takeAny(w.dice, &staying)()
			default:
				staying = append(staying, c.moveIn(w))
			}
		}
		for _, leave := range staying {
			leave()
		}
	})
	c.checkQuietRefusals(r.dice)
	c.checkReloads(r.workers[0])
	c.close()
}

func (r *run) openCrowd() *crowd {
	c := &crowd{root: memyard.NewBudget(crowdLimit), spills: r.spills}
	c.child = c.root.Child(crowdLimit - crowdReserved/2)
	must(c.root.TryReserve(crowdReserved))
	for i, b := range []*memyard.Budget{c.root, c.child} {
		var err error
		c.caches[i], err = offcache.New(offcache.Options{MaxBytes: 2 * crowdLimit, Budget: b})
		must(err)
		c.heaps[i] = malloc.NewHeap(malloc.Options{Budget: b})
	}
	c.pool = bytepool.New(bytepool.Options{Budget: c.budget(r.dice), Backing: pick(r.dice, []memyard.Allocator{nil, c.heaps[0]})})
	c.arenas = arena.NewPool(arena.Options{Budget: c.budget(r.dice), Backing: pick(r.dice, []memyard.Allocator{nil, c.heaps[1]})})
	return c
}

func (c *crowd) budget(d dice) *memyard.Budget { return pick(d, []*memyard.Budget{c.root, c.child}) }

// granted counts a request that fits, which only the OS may refuse.
func granted(w *worker, err error) bool {
	check(err == nil || errors.As(err, new(*os.SyscallError)), "a budget refused what fits: %v", err)
	return w.did(crowdName, err)
}

func (c *crowd) write(w *worker) {
	cache := pick(w.dice, c.caches[:])
	for range 32 {
		l := label{w.Uint32(), uint32(w.IntN(mib)), uint32(w.IntN(32 * kib))}
		granted(w, cache.Set(keyBytes(l.key), l.appendValue(nil)))
	}
	check(c.root.Used() <= crowdLimit, "a budget of %d bytes has %d in use", crowdLimit, c.root.Used())
}

// moveIn has a random tenant take memory, if the quota allows.
func (c *crowd) moveIn(w *worker) (leave func()) {
	t := pick(w.dice, tenants)
	n := 1 + w.IntN(t.largest)
	unpin := func() { c.pinned.Add(-t.pins(n)) }
	if c.pinned.Add(t.pins(n)) <= crowdQuota {
		if giveBack, err := t.take(c, w.dice, n); granted(w, err) {
			return func() {
				giveBack()
				unpin()
			}
		}
	}
	unpin()
	return func() {}
}

func (c *crowd) reserve(d dice, n int) (func(), error) {
	b := c.budget(d)
	return func() { b.Release(int64(n)) }, b.TryReserve(int64(n))
}

func (c *crowd) takeBlock(d dice, n int) (func(), error) { return takeFrom(pick(d, c.heaps[:]), d, n) }
func (c *crowd) takeBytes(d dice, n int) (func(), error) { return takeFrom(c.pool, d, n) }

func takeFrom(a memyard.Allocator, d dice, n int) (func(), error) {
	b, err := a.TryAlloc(n)
	if err != nil {
		return nil, err
	}
	want := d.fill(crowdName, b, n)
	return func() {
		checkSame(crowdName, b, want)
		a.Free(b)
	}, nil
}

func (c *crowd) takeArena(d dice, n int) (func(), error) {
	a := c.arenas.Get()
	b, err := a.TryAlloc(n)
	if err != nil {
		c.arenas.Put(a)
		return nil, err
	}
	want := d.fill(crowdName, b, n)
	return func() {
		checkSame(crowdName, b, want)
		c.arenas.Put(a)
	}, nil
}

func (c *crowd) takeMap(d dice, n int) (func(), error) {
	m, want := offmap.NewBytes(offmap.Options{Budget: c.budget(d)}), d.contents(n)
	if err := m.Set(nil, want); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return func() {
		got, _ := m.Get(nil, nil)
		checkSame(crowdName, got, want)
		must(m.Close())
	}, nil
}

// takeSorter sorts n bytes, which may be more than its limit, and then keeps its memory.
func (c *crowd) takeSorter(d dice, n int) (func(), error) {
	const recordSize = 4 * kib
	s, err := records.NewSorter(records.Options{Budget: c.budget(d), MemoryLimit: mib, Dir: c.spills, Workers: 1}, records.Order{})
	must(err)
	for i := 0; i < n/recordSize && err == nil; i++ {
		err = s.Append(d.contents(recordSize))
	}
	for _, failed := range s.Sorted(context.Background()) {
		err = errors.Join(err, failed)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return func() { must(s.Close()) }, nil
}

// askTooMuch makes a request that cannot fit beside the program's reservation.
func (c *crowd) askTooMuch(d dice) {
	take := pick(d, []func(dice, int) (func(), error){c.reserve, c.takeBlock, c.takeBytes, c.takeArena})
	_, err := take(d, crowdHopeless<<d.IntN(4))
	check(errors.Is(err, memyard.ErrOutOfMemory), "a request beyond the budget gave %v", err)
}

// checkQuietRefusals runs alone, so that any change is the refused call's doing.
func (c *crowd) checkQuietRefusals(d dice) {
	state := func() [5]int64 {
		return [5]int64{
			int64(c.caches[0].Len()), int64(c.caches[1].Len()),
			c.caches[0].Stats().Live, c.caches[1].Stats().Live, c.pool.Stats().Live,
		}
	}
	must(c.root.TryReserve(crowdQuota))
	before, used := state(), c.root.Used()
	for range 8 {
		c.askTooMuch(d)
	}
	err := pick(d, c.caches[:]).Set(nil, noise) // as large as all that is not reserved
	check(errors.Is(err, memyard.ErrOutOfMemory), "an entry beyond the budget gave %v", err)
	check(state() == before && c.root.Used() <= used, "refused calls changed the owners from %v to %v, and the budget from %d to %d",
		before, state(), used, c.root.Used())
	c.root.Release(crowdQuota)
}

// checkReloads runs alone. No cache may evict for a frozen value while a dropped version is charged.
func (c *crowd) checkReloads(w *worker) {
	for range 64 {
		c.write(w)
	}
	entries := func() int { return c.caches[0].Len() + c.caches[1].Len() }
	const size = 2 * mib
	want, versions := w.contents(size), c.root.Child(crowdLimit)
	var current []byte
	for range 5 {
		before := entries()
		next, err := frozen.Copy(want, frozen.Options{Budget: versions})
		if !granted(w, err) {
			return
		}
		check(entries() == before || versions.Used() < 3*size, "%d entries were evicted while a dropped frozen value was charged", before-entries())
		checkSame(crowdName, current, want[:len(current)])
		current = next
	}
}

func (c *crowd) close() {
	for _, cache := range c.caches {
		for key, value := range cache.All() {
			checkCached(key, value)
		}
	}
	for _, o := range []io.Closer{c.caches[0], c.caches[1], c.arenas, c.pool, c.heaps[0], c.heaps[1]} {
		must(o.Close())
	}
	c.root.Release(crowdReserved)
	awaitCollector(c.root)
	check(c.root.Used() == 0, "leak: the crowd's budget has %d bytes in use with everything closed", c.root.Used())
}
