package registry

import "sync/atomic"

// OffHeap is the bytes that the owners of the whole process have committed in
// mappings or in C memory.
var OffHeap Gauge

// A Gauge is a count of bytes that can wake one watcher when it rises.
type Gauge struct {
	bytes atomic.Int64
	alarm atomic.Pointer[alarm]
}

type alarm struct {
	above int64
	wake  chan<- struct{}
}

// Load returns the count.
func (g *Gauge) Load() int64 { return g.bytes.Load() }

// Add changes the count. It never blocks.
//
//go:norace
func (g *Gauge) Add(n int64) {
	bytes := g.bytes.Add(n)
	if a := g.alarm.Load(); a != nil && bytes > a.above && g.alarm.CompareAndSwap(a, nil) {
		select {
		case a.wake <- struct{}{}:
		default:
		}
	}
}

// WakeAbove has one value sent on wake, which needs a buffer, when an Add leaves the
// count above bytes. It replaces any earlier request, and a nil wake only does that.
func (g *Gauge) WakeAbove(bytes int64, wake chan<- struct{}) {
	if wake == nil {
		g.alarm.Store(nil)
	} else {
		g.alarm.Store(&alarm{bytes, wake})
	}
}
