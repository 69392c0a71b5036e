package z

import (
	"slices"
	"sync"
	"time"

	"github.com/memyard/memyard/internal/sys/invariant"
)

const (
	mostPooledBytes = 400 << 20 // of one allocator
	idlePeriod      = 2 * time.Second
)

// An AllocatorPool keeps idle allocators for reuse, and owns them while they are
// idle. Any goroutine may call it. A nil or released pool keeps nothing.
type AllocatorPool struct {
	period time.Duration

	mu    invariant.Mutex[invariant.Compat]
	limit int
	idle  []*Allocator // oldest first
	used  bool         // Get was called in this period
	timer *time.Timer  // nil unless a shrink is due

	shrinks sync.WaitGroup // that are due or running
}

// NewAllocatorPool returns a pool of up to sz idle allocators. It releases one of
// them for every two seconds without a Get.
func NewAllocatorPool(sz int) *AllocatorPool {
	if sz < 0 {
		panic(invalid("a pool cannot keep %d allocators", sz))
	}
	return &AllocatorPool{limit: sz, period: idlePeriod}
}

// Get returns an idle allocator, reset and with the given tag, whatever its size.
// If there is none it returns NewAllocator(sz, tag).
func (p *AllocatorPool) Get(sz int, tag string) *Allocator {
	for a := p.take(); a != nil; a = p.take() {
		allocators.Lock() // Allocators reads the tags of idle ones too
		a.Tag = tag
		isLive := !a.released
		allocators.Unlock()
		if isLive {
			a.Reset()
			return a
		}
	}
	return NewAllocator(sz, tag)
}

func (p *AllocatorPool) take() *Allocator {
	if p == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.used = true
	return p.removeOldest()
}

func (p *AllocatorPool) removeOldest() *Allocator {
	if len(p.idle) == 0 {
		return nil
	}
	a := p.idle[0]
	p.idle = slices.Delete(p.idle, 0, 1)
	return a
}

// Return gives a to the pool, which trims it to 400 MiB and keeps it, or releases
// it if there is no room. A nil a, or one that is in the pool already, does
// nothing.
func (p *AllocatorPool) Return(a *Allocator) {
	if a != nil && (p == nil || !p.keep(a)) {
		a.Release()
	}
}

func (p *AllocatorPool) keep(a *Allocator) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if slices.Contains(p.idle, a) {
		return true
	}
	if len(p.idle) >= p.limit {
		return false
	}
	a.TrimTo(mostPooledBytes)
	p.idle = append(p.idle, a)
	if p.timer == nil {
		p.startPeriod()
	}
	return true
}

// startPeriod uses a timer, so that an empty pool has no goroutine and can be
// collected.
func (p *AllocatorPool) startPeriod() {
	p.used = false
	p.shrinks.Add(1)
	p.timer = time.AfterFunc(p.period, p.shrink)
}

func (p *AllocatorPool) shrink() {
	defer p.shrinks.Done()
	var surplus *Allocator
	p.mu.Lock()
	if !p.used {
		surplus = p.removeOldest()
	}
	if p.timer = nil; len(p.idle) > 0 {
		p.startPeriod()
	}
	p.mu.Unlock()
	surplus.Release()
}

// Release releases the idle allocators, and returns once no goroutine of the pool
// is left. It may be repeated.
func (p *AllocatorPool) Release() {
	if p == nil {
		return
	}
	p.mu.Lock()
	idle := p.idle
	p.idle, p.limit = nil, 0
	if p.timer != nil && p.timer.Stop() {
		p.shrinks.Done()
	}
	p.mu.Unlock()
	for _, a := range idle {
		a.Release()
	}
	p.shrinks.Wait()
}
