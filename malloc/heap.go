package malloc

import (
	"fmt"
	"sync/atomic"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/check/sampler"
	"github.com/memyard/memyard/internal/owner/account"
	"github.com/memyard/memyard/internal/owner/hugepage"
	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Options configure a [Heap]. The zero value is the default.
type Options struct {
	// Name labels the heap in diagnostics.
	Name string

	// Budget, if set, caps the heap's committed bytes.
	Budget *memyard.Budget

	// HugePages asks for 2 MiB pages from the first block on, where by default a heap
	// takes them once it holds 32 MiB and its blocks are in full use. Memory is then
	// taken and given back 2 MiB at a time, so it suits dense use. It does nothing
	// where the OS has none, or with a Budget under 32 MiB.
	HugePages bool

	// NoCaches does without the caches for processors. Each call then takes a lock and
	// is a few times slower, but the heap stays small and never stops the world.
	NoCaches bool

	// Debug turns on leak tracking and guard pages for this heap.
	Debug memyard.Debug
}

// A Heap is a set of off-heap blocks that can be released together. Make one
// with [NewHeap]. A block belongs to the caller until it is freed or the heap is
// closed; holding it does not keep the Heap reachable, and a Heap that is dropped
// without Close never gives its live blocks back.
//
// Any goroutine may call any method, except that only frees, Stats and Trim may
// overlap Close. A copy of a Heap panics at its first call.
type Heap struct {
	// Methods that touch the fields below are marked go:norace and run inside
	// xunsafe.HideSync, so that allocating does not order users' goroutines.

	self    *Heap // tells a copy from the original
	slots   cacheSlots
	account *account.Account
	policy  hugepage.Policy
	pacer   hugepage.Pacer
	grain   int // the unit of committing: an OS page or a huge page

	closing   atomic.Bool // Close has been called
	closed    atomic.Bool // and has made its last checks of the blocks
	scheduled atomic.Bool // for the next tick
	nextDue   *Heap       // guarded by ticker.mu
	isDefault bool

	shards  [maxShards]atomic.Pointer[shard]
	surplus [classCount]atomic.Uint64 // shards with blocks to spare

	// sweeping is held by a tick, Trim and Close, before any other lock.
	sweeping  invariant.Mutex[invariant.HeapSweep]
	unswept   atomic.Pointer[segment] // a stack of the segments that may have idle OS pages
	unmapping atomic.Int32            // frees that are unmapping huge blocks, outside mu

	mu                   invariant.Mutex[invariant.Heap]
	segments             *segmentList // a pointer, so that unmapEmpty can hold it without the heap
	byFreeRun, byIdleRun runIndex
	liveHuge, idleHuge   segmentList
	tally                tally       // of large and huge blocks
	grownInto            [3]*segment // the last ones in which the heap began on unused memory, oldest first

	caches cacheSet
}

// A tally counts the calls of one cache, shard or heap. A block may be counted in
// by one tally and out by another, so only their sum means anything.
type tally struct {
	live          int64
	allocs, frees uint64
}

//go:norace
func (t *tally) countAlloc(n int) {
	t.live += int64(n)
	t.allocs++
}

//go:norace
func (t *tally) countFree(n int) {
	t.live -= int64(n)
	t.frees++
}

//go:norace
func (t *tally) add(other *tally) {
	t.live += other.live
	t.allocs += other.allocs
	t.frees += other.frees
}

// NewHeap returns an empty heap, which maps nothing until it is used.
func NewHeap(o Options) *Heap {
	segments := new(segmentList)
	h := &Heap{segments: segments}
	h.self, h.caches.disabled = h, o.NoCaches
	account.Open(h, account.Options[Heap]{
		Kind: "malloc.Heap", Name: o.Name, Budget: o.Budget, Sampler: sampler.New(o.Debug),
		Stats: (*Heap).Stats,
		Trim:  (*Heap).trimUnderPressure, NotesIdle: true, Idle: (*Heap).mostIdle, Flush: (*Heap).flushCaches,
		Abandoned: func(*account.Account) { unmapEmpty(segments) },
		Finish: func(a *account.Account) {
			h.account, h.policy = a, hugepage.Choose(o.HugePages, a.LowestLimit())
			h.grain = h.policy.Grain()
		},
	})
	return h
}

// isMade reports whether h came from NewHeap, and so is not nil or a zero value. It panics
// if h is a copy.
//
//go:norace
func (h *Heap) isMade() bool {
	if h != nil && h.self != h && h.self != nil {
		panic(errHeapCopied)
	}
	return h != nil && h.self == h
}

// displacement is 0 only for a heap from NewHeap, and not for a copy. A number lets the fast
// paths test that without a branch of its own.
//
//go:norace
func (h *Heap) displacement() uintptr {
	return uintptr(unsafe.Pointer(h.self)) ^ uintptr(unsafe.Pointer(h))
}

var errHeapCopied = account.Copied("malloc.Heap")

var errNotMade = fmt.Errorf("%w: the Heap is nil or a zero value; make one with malloc.NewHeap, or use malloc.Default",
	memyard.ErrInvalidArgument)

// Budget returns the budget that the heap charges, or nil.
//
//go:norace
func (h *Heap) Budget() *memyard.Budget {
	if h == nil {
		return nil
	}
	return h.account.Budget()
}

// Stats returns the heap's figures. While other goroutines allocate, Live,
// Allocs and Frees are approximate.
//
//go:norace
func (h *Heap) Stats() memyard.Stats {
	if !h.isMade() {
		return memyard.Stats{}
	}
	xunsafe.HideSync()
	defer xunsafe.ShowSync()
	var sum tally
	h.mu.Lock()
	sum.add(&h.tally)
	h.mu.Unlock()
	for i := range h.shards {
		if sh := h.shards[i].Load(); sh != nil {
			sh.mu.Lock()
			sum.add(&sh.tally)
			sh.mu.Unlock()
		}
	}
	h.caches.mu.Lock()
	sum.add(&h.caches.retired)
	for c := h.caches.all; c != nil; c = c.next {
		c.addTo(&sum)
	}
	for c := h.caches.locals.newest; c != nil; c = c.older {
		c.addTo(&sum)
	}
	h.caches.mu.Unlock()
	stats := memyard.Stats{
		Live: sum.live, Allocs: sum.allocs, Frees: sum.frees,
		Committed: h.account.Committed(), Reserved: h.account.Reserved.Load(),
	}
	if h.sampler().Adjust(&stats); h.closed.Load() {
		stats.Live = 0
	}
	return stats
}
