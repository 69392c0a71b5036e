package xunsafe

import (
	"sync/atomic"

	"github.com/memyard/memyard/internal/sys/invariant"
)

// stops counts the calls of waitForPins, which run one at a time.
var stops struct {
	mu           invariant.Mutex[invariant.Leaf]
	begun, ended atomic.Uint64
}

// A Moment is a point in time, for waiting until the sections that were pinned
// then have ended. To take data away from pinned sections, make it unreachable
// for new ones, call [Now], and call [Moment.Quiesce] before touching the data.
// Callers that all take their Moments before any of them waits share one stop of
// the world.
type Moment struct{ stopsBegun uint64 }

// Now returns the present Moment.
func Now() Moment { return Moment{stops.begun.Load()} }

// IsQuiet reports whether Quiesce would return at once.
func (m Moment) IsQuiet() bool { return stops.ended.Load() > m.stopsBegun }

// Quiesce returns once every section that was pinned at m has ended, with its
// writes visible. It stops the world unless a stop that began after m has ended.
//
// A memory barrier such as Linux's membarrier would not do: it interrupts a pinned
// section, but does not wait for its end.
func (m Moment) Quiesce() {
	invariant.MayBlock("waits for all pins to end")
	if m.IsQuiet() {
		return
	}
	stops.mu.Lock()
	defer stops.mu.Unlock()
	if !m.IsQuiet() {
		stops.begun.Add(1)
		waitForPins()
		stops.ended.Add(1)
	}
}

// Quiesce waits for every section that is pinned now, by stopping the world.
func Quiesce() { Now().Quiesce() }

// Quiesces returns how many stops of the world Quiesce has begun.
func Quiesces() uint64 { return stops.begun.Load() }
