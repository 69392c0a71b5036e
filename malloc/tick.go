package malloc

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A freed block goes back within two ticks, or three if it sits in a cache.
const tickInterval = 300 * time.Millisecond

// ticker serves all heaps, so that they share one stop of the world. Its timer
// exists only while a heap is due.
var ticker struct {
	mu      invariant.Mutex[invariant.HeapTicker] // taken last
	due     *Heap
	running bool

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
	if !ticker.running {
		ticker.running = true
		startTimer()
	}
}

// startTimer keeps the timer out of a testing/synctest bubble, whose end would
// stop it for every heap and for good. A bubble's clock has no monotonic reading,
// and cleanups run outside all bubbles, so the ticks begin after a collection.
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
	var heaps []*Heap
	ticker.mu.Lock()
	for ticker.due != nil {
		h := ticker.due
		ticker.due, h.nextDue = h.nextDue, nil
		heaps = append(heaps, h)
	}
	ticker.mu.Unlock()

	emptyIdleCaches(heaps)
	for _, h := range heaps {
		// From here on, whoever makes memory idle schedules the heap again.
		h.scheduled.Store(false)
		h.tick()
	}

	ticker.mu.Lock()
	defer ticker.mu.Unlock()
	if ticker.running = ticker.due != nil; ticker.running {
		// A long sweep must not make the next one take memory that was just freed.
		time.AfterFunc(max(time.Until(next), tickInterval/3), tick)
	}
}

//go:norace
func (h *Heap) tick() {
	h.sweeping.Lock()
	defer h.sweeping.Unlock()
	if h.closed.Load() {
		return
	}
	moreCaches := h.tickCaches()
	if morePages := h.sweep(false); morePages || moreCaches {
		h.scheduleTick()
	}
}

// emptyIdleCaches takes the caches that have stayed parked for a whole tick.
//
//go:norace
func emptyIdleCaches(heaps []*Heap) {
	idle := make([][]*cache, len(heaps))
	found := false
	for i, h := range heaps {
		h.sweeping.Lock()
		if idle[i] = h.takeParked(nil); idle[i] == nil {
			h.sweeping.Unlock()
		} else {
			found = true
		}
	}
	if !found {
		return
	}
	xunsafe.Quiesce()
	for i, h := range heaps {
		if idle[i] != nil {
			h.discardCaches(idle[i])
			h.sweeping.Unlock()
		}
	}
}
