package memlimit

import "time"

// These are parts of the total, one in so many.
const (
	wakeShare    = 64 // growth off-heap that brings the next update forward
	collectShare = 32 // growth off-heap that justifies another forced collection
	excessShare  = 16 // how far past the total Go's garbage may take the process
)

// A usage is one reading of the process's memory, in bytes.
type usage struct {
	total, floor int64
	offHeap      int64
	goHeld       int64 // what the runtime counts against its limit
	goLive       int64 // as of the last collection
	goOverhead   int64 // stacks, metadata and fragmentation
}

// room returns what is left for Go.
func (u usage) room() int64 { return max(u.total-u.offHeap, u.floor) }

// goLimit returns room, or more where the collector could not rest within that.
func (u usage) goLimit() int64 {
	needs := u.goOverhead + u.goLive + u.goLive/4
	// While the live heap fits or nearly so, collecting more often keeps the process
	// close to its total. Once it is far over, that would only slow the program down.
	excess := u.total / excessShare
	if u.goOverhead+u.goLive+u.goLive/excessShare-excess <= u.room() {
		needs = min(needs-excess, u.room()) + excess
	}
	return max(u.room(), min(needs, u.total))
}

const (
	shortestPause = time.Second
	longestPause  = 30 * time.Second

	// A pause is also this many times as long as the collection before it.
	pausePerCollection = 20
)

// A pacer decides when to force a collection.
type pacer struct {
	offHeap int64 // at the last one, or lower if that helped and memory has gone since
	helped  bool
	pause   time.Duration
	next    time.Time
}

func (p *pacer) isDue(u usage, now time.Time) bool {
	if p.helped {
		p.offHeap = min(p.offHeap, u.offHeap)
	}
	// Growth past the total is not counted, which bounds the collections of one rise.
	hasGrown := min(u.offHeap, u.total)-p.offHeap >= u.total/collectShare
	return u.goHeld > u.room() && (hasGrown || !now.Before(p.next))
}

func (p *pacer) collected(before, after usage, start, end time.Time) {
	p.offHeap, p.helped = before.offHeap, after.goHeld <= before.room()
	p.pause = min(2*p.pause, longestPause)
	if p.helped || p.pause == 0 {
		p.pause = shortestPause
	}
	p.next = end.Add(max(p.pause, pausePerCollection*end.Sub(start)))
}
