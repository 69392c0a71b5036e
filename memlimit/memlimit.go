// Package memlimit keeps Go's memory limit true for a program that holds memory
// off-heap. The runtime does not count that memory, so left alone it collects too
// late and the process outgrows its container.
//
// A [Limiter] sets the limit, ten times a second, to the process's total less what
// all allocators of this module have committed off-heap.
package memlimit

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/owner/registry"
	"github.com/memyard/memyard/internal/sys/meminfo"
	"github.com/memyard/memyard/internal/sys/vmem"
)

const interval = 100 * time.Millisecond

// ErrNoTotal is the error of [Start] when it has no total to go by.
var ErrNoTotal = errors.New("memlimit: no total: set Options.Total or GOMEMLIMIT, or run under a container's memory limit")

// Options configure a [Limiter]. Zero fields mean the defaults.
type Options struct {
	// Total is the bytes that the Go runtime and off-heap memory may take
	// together. By default it is the lower of GOMEMLIMIT and the container's
	// limit. The latter also has to hold the binary and any C memory, so a program
	// that runs close to it should ask for some 5 to 10% less.
	Total int64

	// Floor is the lowest that Go's limit goes, by default an eighth of Total.
	// Whatever it says, the limit also stays a quarter above Go's live heap as far
	// as Total allows, since below that the collector would run without pause.
	Floor int64
}

// A Limiter owns Go's memory limit from [Start] until [Limiter.Stop]. Any goroutine
// may call it.
type Limiter struct {
	total, floor int64
	stop         func()
}

var running atomic.Bool

// Start sets Go's memory limit and keeps it up to date. A process can have one
// Limiter at a time.
func Start(o Options) (*Limiter, error) {
	if !running.CompareAndSwap(false, true) {
		return nil, fmt.Errorf("memlimit: %w: another Limiter is running", memyard.ErrInvalidArgument)
	}
	previous := debug.SetMemoryLimit(-1)
	l, err := newLimiter(o, previous)
	if err != nil {
		running.Store(false)
		return nil, err
	}
	l.update()
	stopping := make(chan struct{})
	var updater sync.WaitGroup
	updater.Go(func() { l.updateUntil(stopping) })
	l.stop = sync.OnceFunc(func() {
		close(stopping)
		updater.Wait()
		debug.SetMemoryLimit(previous)
		running.Store(false)
	})
	return l, nil
}

func newLimiter(o Options, goLimit int64) (*Limiter, error) {
	total := o.Total
	if total == 0 {
		total = goLimit
		if container, ok := meminfo.Container(); ok {
			total = min(total, container)
		}
		if total == math.MaxInt64 {
			return nil, ErrNoTotal
		}
	}
	if total <= 0 || o.Floor < 0 || o.Floor > total {
		return nil, fmt.Errorf("memlimit: %w: a floor of %d bytes in a total of %d", memyard.ErrInvalidArgument, o.Floor, total)
	}
	return &Limiter{total: total, floor: cmp.Or(o.Floor, total/8)}, nil
}

// Stop restores the limit that Start found. It may be repeated.
func (l *Limiter) Stop() { l.stop() }

func (l *Limiter) updateUntil(stopping <-chan struct{}) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-stopping:
			return
		case <-ticker.C:
			l.update()
		}
	}
}

func (l *Limiter) update() {
	limit := l.total
	if vmem.IsMapped { // the runtime already counts the Go memory that stands in elsewhere
		limit -= registry.OffHeap.Load()
	}
	debug.SetMemoryLimit(max(limit, l.floor, min(goNeeds(), l.total)))
}

// goNeeds returns the least limit under which the collector can rest.
func goNeeds() int64 {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"},
		{Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/memory/classes/heap/free:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	value := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	overhead := value(1) - value(2) - value(3) - value(4) // stacks, metadata, fragmentation
	return value(0)*5/4 + overhead
}
