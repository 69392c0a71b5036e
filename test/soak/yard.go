package main

import (
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/adapt/grpcmem"
	"github.com/memyard/memyard/arena"
	"github.com/memyard/memyard/bytepool"
	compatarena "github.com/memyard/memyard/compat/arena"
	"github.com/memyard/memyard/compat/gomem"
	"github.com/memyard/memyard/compat/z"
	"github.com/memyard/memyard/intern"
	"github.com/memyard/memyard/malloc"
	"github.com/memyard/memyard/memtest"
	"github.com/memyard/memyard/offcache"
)

// A source is an allocator that any goroutine may use, directly or as a Backing.
type source struct {
	name string
	memyard.Allocator
}

// An owner is a source that belongs to a yard.
type owner interface {
	memyard.Allocator
	Stats() memyard.Stats
	Trim()
}

// A yard is a tree of budgets and the owners under it that all goroutines share.
type yard struct {
	debug   memyard.Debug
	spills  string
	budgets []*memyard.Budget // the root first
	mail    chan parcel

	sources []source
	owners  []owner // each after its Backing
	heaps   []*malloc.Heap
	pools   []*bytepool.Pool

	arenas     *arena.Pool
	concurrent struct {
		sync.RWMutex // held for writing by Reset
		*arena.Concurrent
		resets int
	}
	cache      *offcache.Cache
	typedCache *offcache.Typed[uint32, excerpt]
	cacheLimit int64

	edition atomic.Pointer[edition] // the latest, or nil
	table   *intern.Table

	grpc         *grpcmem.Pool
	compatArenas *compatarena.ArenaPool
	gomem        *gomem.ScalableMemoryAllocator
	zAllocators  *z.AllocatorPool
}

func (r *run) openYard(limit int64, debug memyard.Debug) *yard {
	root := memyard.NewBudget(limit)
	half := root.Child(limit / 2)
	y := &yard{
		debug: debug, spills: r.spills, mail: make(chan parcel, 128),
		budgets:      []*memyard.Budget{root, root, half, half.Child(limit / 4), root.Child(limit * 3 / 4)},
		table:        intern.NewTable(intern.Options{MaxBytes: internLimit, Debug: debug}),
		compatArenas: compatarena.NewArenaPool(4*kib, 64*kib),
		gomem:        gomem.NewScalableMemoryAllocator(16 * kib),
		zAllocators:  z.NewAllocatorPool(4),
	}
	add := func(name string, o owner) {
		var a memyard.Allocator = o
		if r.sabotage != nil {
			a = r.sabotage(a)
		}
		y.owners, y.sources = append(y.owners, o), append(y.sources, source{name, a})
	}
	for i := range 2 {
		h := malloc.NewHeap(malloc.Options{Budget: y.budget(r.dice), HugePages: i == 1 && r.oneIn(4), Debug: debug})
		y.heaps = append(y.heaps, h)
		add("malloc", h)
	}
	for _, j := range jemallocs(y.budget(r.dice), debug) {
		add("jemalloc", j)
	}
	for _, stacked := range []bool{false, true, true} {
		o := bytepool.Options{Budget: y.budget(r.dice), Debug: debug}
		if stacked {
			o.Backing = pick(r.dice, y.sources).Allocator
		}
		p := bytepool.New(o)
		y.pools = append(y.pools, p)
		add("bytepool", p)
	}
	y.sources = append(y.sources, source{"z.Calloc", calloc{}})

	y.grpc = grpcmem.New(y.heaps[0], grpcmem.Options{MaxBytes: limit / 8, FreeDropped: !r.oneIn(4)})
	y.arenas = arena.NewPool(y.arenaOptions(r.dice))
	y.concurrent.Concurrent = arena.NewConcurrent(y.arenaOptions(r.dice))
	y.openCache(r.dice, limit)
	y.openTypedCache(r.dice)
	return y
}

func (y *yard) budget(d dice) *memyard.Budget { return pick(d, y.budgets) }

// backing returns none, a source, or a source that will fail once.
func (y *yard) backing(d dice) memyard.Allocator {
	switch a := pick(d, y.sources).Allocator; d.IntN(4) {
	case 0:
		return nil
	case 1:
		return memtest.FailNth(a, 1+d.IntN(8))
	default:
		return a
	}
}

// receive opens one parcel, if there is any.
func (y *yard) receive(w *worker) {
	select {
	case p := <-y.mail:
		p(w)
	default:
	}
}

// close follows the close of every job, so nothing may be live.
func (y *yard) close(w *worker) {
	for len(y.mail) > 0 {
		y.receive(w)
	}
	y.zAllocators.Release()
	check(y.gomem.GetTotalMalloc() == y.gomem.GetTotalFree(), "leak in gomem")
	y.gomem.Recycle()
	check(y.compatArenas.MetricsSnapshot().ActiveArenas == 0, "leak in the pool of compat/arena")
	check(y.arenas.Stats().InUse == 0, "leak in arena.Pool: %+v", y.arenas.Stats())
	must(y.arenas.Close())
	must(y.concurrent.Close())
	must(y.cache.Close())
	must(y.typedCache.Close())
	for _, o := range slices.Backward(y.owners) {
		check(o.Stats().Live == 0, "leak in %T: %+v", o, o.Stats())
		if c, ok := o.(io.Closer); ok {
			must(c.Close())
		} else {
			o.Trim()
		}
	}
	y.edition.Store(nil)
	awaitCollector(y.budgets[0])
	for _, b := range y.budgets {
		check(b.Used() == 0, "leak: a budget of %d bytes has %d in use with everything closed", b.Limit(), b.Used())
	}
}
