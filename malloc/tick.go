package malloc

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/vmem"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A freed block goes back within two ticks, or three if it sits in a cache.
const tickInterval = 300 * time.Millisecond

// ticker serves all heaps, so that they share one stop of the world. Its timer
// exists only while there is something to give back.
var ticker struct {
	mu      invariant.Mutex[invariant.Leaf]
	due     *Heap
	running bool // the timer is set, or a tick is under way
	wanted  bool // another tick is needed, even if no heap is due

	// A goroutine that is started inside xunsafe.HideSync looks to the race
	// detector as if it ran before package initialisation, until it reads this.
	initialised atomic.Bool
}

func init() { ticker.initialised.Store(true) }

func (h *Heap) scheduleTick() {
	if !h.scheduled.Load() {
		h.joinTicker()
	}
}

//go:norace
func (h *Heap) joinTicker() {
	if h.scheduled.Swap(true) {
		return
	}
	ticker.mu.Lock()
	defer ticker.mu.Unlock()
	h.nextDue, ticker.due = ticker.due, h
	wakeTicker()
}

// requestTick asks for a tick on behalf of no heap, to release deferred mappings.
//
//go:norace
func requestTick() {
	ticker.mu.Lock()
	defer ticker.mu.Unlock()
	wakeTicker()
}

// wakeTicker needs ticker.mu.
//
//go:norace
func wakeTicker() {
	ticker.wanted = true
	if !ticker.running {
		ticker.running = true
		startTimer()
	}
}

// startTimer keeps the timer out of a testing/synctest bubble, whose end would
// stop it for every heap and for good. It recognises a bubble by its clock, which has
// no monotonic reading. It then starts the timer from a cleanup, since those run
// outside all bubbles, so the ticks begin after the next collection.
func startTimer() {
	start := func(wait time.Duration) { time.AfterFunc(wait, tick) }
	if now := time.Now(); now == now.Round(0) { //nolint:staticcheck // Equal ignores that reading
		runtime.AddCleanup(new(*byte), start, tickInterval)
	} else {
		start(tickInterval)
	}
}

//go:norace
func tick() {
	ticker.initialised.Load()
	xunsafe.HideSync()
	defer xunsafe.ShowSync()
	next := time.Now().Add(tickInterval)
	tickDueHeaps()

	ticker.mu.Lock()
	defer ticker.mu.Unlock()
	if ticker.running = ticker.wanted; ticker.running {
		// After a long sweep, wait a little, or the next would take memory that was just freed.
		time.AfterFunc(max(time.Until(next), tickInterval/3), tick)
	}
}

//go:norace
func tickDueHeaps() {
	var heaps []*Heap
	ticker.mu.Lock()
	ticker.wanted = false
	for ticker.due != nil {
		h := ticker.due
		ticker.due, h.nextDue = h.nextDue, nil
		heaps = append(heaps, h)
	}
	ticker.mu.Unlock()

	// These all wait for what was parked or deferred before now, so they share one stop.
	for _, h := range heaps {
		h.emptyIdleCaches()
	}
	vmem.ReleaseDeferred()
	for _, h := range heaps {
		// From here on, whoever makes memory idle schedules the heap again.
		h.scheduled.Store(false)
		h.tick()
	}
}

//go:norace
func (h *Heap) tick() {
	h.sweeping.Lock()
	defer h.sweeping.Unlock()
	if h.closed.Load() {
		return
	}
	// Parking comes last, or the sweep would take the blocks that busy processors
	// put back and are about to take again.
	morePages := h.sweep(false)
	if moreCaches := h.tickCaches(); morePages || moreCaches {
		h.scheduleTick()
	} else {
		h.account.ClearIdle(h.mayBeIdle)
	}
}

// mayBeIdle reports whether a spent budget could gain anything from a heap whose last
// tick left nothing to do.
//
//go:norace
func (h *Heap) mayBeIdle() bool {
	h.mu.Lock()
	hasEmptySegment := h.byFreeRun.find(segmentPages) != nil
	h.mu.Unlock()
	return hasEmptySegment || h.scheduled.Load() || h.caches.locals.held.Load() > 0 || h.sampler().Settings().ChecksAll()
}

// emptyIdleCaches takes the caches that have stayed parked for a whole tick.
//
//go:norace
func (h *Heap) emptyIdleCaches() {
	h.sweeping.Lock()
	defer h.sweeping.Unlock()
	h.discardParked()
}
