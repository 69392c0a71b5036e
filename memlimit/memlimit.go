// Package memlimit keeps Go's memory limit true for a program that holds memory
// off-heap. The runtime does not count that memory, so left alone it collects too
// late and the process outgrows its container.
//
// A [Limiter] sets the limit to the process's total less what all allocators of this
// module have committed off-heap. It does so ten times a second, and at once when
// they grow by a sixty-fourth of the total.
//
// The runtime acts on its limit only when the program allocates, and knows what is
// live only as of its last collection. So when Go holds more than is left for it, the
// Limiter forces a collection and has the free memory returned to the OS. It repeats
// that only after more growth off-heap, or after a pause that doubles while it does
// not help. That growth is a 32nd of the total, and the pause is from 1 s to 30 s.
//
// The container's limit is read again every second.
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

const (
	interval = 100 * time.Millisecond

	// Reading the container's limit takes several files, so it is done less often.
	containerInterval = time.Second
)

// containerLimit is replaced by tests.
var containerLimit = meminfo.Container

// ErrNoTotal is the error of [Start] when it has no total to go by.
var ErrNoTotal = errors.New("memlimit: no total: set Options.Total or GOMEMLIMIT, or run under a container's memory limit")

// Options configure a [Limiter]. Zero fields mean the defaults.
type Options struct {
	// Total is the bytes that the Go runtime and off-heap memory may take
	// together. By default it is the lower of GOMEMLIMIT and the container's
	// limit, which is followed as it changes. The container also has to hold the
	// binary and any C memory, so a program that runs close to its limit should ask
	// for some 10% less.
	Total int64

	// Floor is the lowest that Go's limit goes, by default an eighth of Total.
	// Whatever it says, the limit also stays above Go's live heap as far as Total
	// allows, since below that the collector would run without pause.
	Floor int64
}

// A Limiter owns Go's memory limit from [Start] until [Limiter.Stop]. Any goroutine
// may call it.
type Limiter struct {
	stop func()

	// Only the updating goroutine uses the rest.
	options Options
	goLimit int64 // as Start found it
	total   int64
	grown   chan struct{}
	pacer   pacer
}

var running atomic.Bool

// Start sets Go's memory limit and keeps it up to date. A process can have one
// Limiter at a time.
func Start(o Options) (*Limiter, error) {
	if !running.CompareAndSwap(false, true) {
		return nil, fmt.Errorf("memlimit: %w: another Limiter is running", memyard.ErrInvalidArgument)
	}
	l, err := newLimiter(o)
	if err != nil {
		running.Store(false)
		return nil, err
	}
	debug.SetMemoryLimit(l.measure().goLimit())
	stopping := make(chan struct{})
	var updater sync.WaitGroup
	updater.Go(func() { l.updateUntil(stopping) })
	l.stop = sync.OnceFunc(func() {
		close(stopping)
		updater.Wait()
		registry.OffHeap.WakeAbove(0, nil)
		debug.SetMemoryLimit(l.goLimit)
		running.Store(false)
	})
	return l, nil
}

func newLimiter(o Options) (*Limiter, error) {
	l := &Limiter{options: o, goLimit: debug.SetMemoryLimit(-1), grown: make(chan struct{}, 1)}
	l.total = cmp.Or(o.Total, l.goLimit)
	l.followContainer()
	if o.Total == 0 && l.total == math.MaxInt64 {
		return nil, ErrNoTotal
	}
	if l.total <= 0 || o.Floor < 0 || o.Floor > l.total {
		return nil, fmt.Errorf("memlimit: %w: a floor of %d bytes in a total of %d", memyard.ErrInvalidArgument, o.Floor, l.total)
	}
	return l, nil
}

// Stop restores the limit that Start found. It may be repeated, and does nothing to
// the nil Limiter of a Start that failed.
func (l *Limiter) Stop() {
	if l != nil && l.stop != nil {
		l.stop()
	}
}

func (l *Limiter) followContainer() {
	if l.options.Total != 0 {
		return
	}
	if container, ok := containerLimit(); ok {
		l.total = min(l.goLimit, container)
	} else if meminfo.Read().RSS > 0 {
		// A process that is out of file descriptors can read neither figure, and then
		// keeps the limit that it last saw.
		l.total = l.goLimit
	}
}

func (l *Limiter) updateUntil(stopping <-chan struct{}) {
	ticks, containerTicks := time.NewTicker(interval), time.NewTicker(containerInterval)
	defer ticks.Stop()
	defer containerTicks.Stop()
	for {
		l.update()
		select {
		case <-stopping:
			return
		case <-containerTicks.C:
			l.followContainer()
		case <-ticks.C:
		case <-l.grown:
		}
	}
}

func (l *Limiter) update() {
	u := l.measure()
	debug.SetMemoryLimit(u.goLimit())
	if start := time.Now(); l.pacer.isDue(u, start) {
		debug.FreeOSMemory()
		after := l.measure()
		debug.SetMemoryLimit(after.goLimit())
		l.pacer.collected(u, after, start, time.Now())
	}
	if vmem.IsMapped {
		registry.OffHeap.WakeAbove(u.offHeap+u.total/wakeShare, l.grown)
	}
}

func (l *Limiter) measure() usage {
	u := usage{total: l.total, floor: min(cmp.Or(l.options.Floor, l.total/8), l.total)}
	if vmem.IsMapped { // the runtime already counts the Go memory that stands in elsewhere
		u.offHeap = registry.OffHeap.Load()
	}
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"},
		{Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/memory/classes/heap/free:bytes"},
	}
	metrics.Read(samples)
	value := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	u.goLive, u.goHeld = value(0), value(1)-value(2)
	u.goOverhead = u.goHeld - value(3) - value(4)
	return u
}
