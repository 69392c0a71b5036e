package budget

import (
	"sync/atomic"
	"time"
)

// A busy heap needs some idle memory to work in. A busy cache beside it would take each
// byte that the heap is trimmed of, and the heap would take it back at once by eviction,
// which makes both many times slower. So a node that has to trim again and again is
// contended, and for a while its caches leave some headroom and trim nobody.
const (
	contendedTrims  = 16 // that free something, within contendedWindow
	contendedWindow = time.Second
	contendedFor    = 10 * time.Second

	// The headroom is the lower of these parts, one in so many.
	headroomOfLimit  = 8
	headroomOfCaches = 4 // of what the caches could have

	// mostHeadroomStep bounds what one request evicts for the headroom, and so its delay.
	mostHeadroomStep = 4 << 20

	// A cache that Admit has promised room may use the headroom for this long.
	admittedFor = time.Second
)

// contention counts one node's trims. Racing updates may lose a count, which only
// delays the verdict.
type contention struct {
	windowEnd, trims atomic.Int64
	until            atomic.Int64
}

func (c *contention) noteTrim() {
	now := now()
	if now > c.windowEnd.Load() {
		c.windowEnd.Store(now + int64(contendedWindow))
		c.trims.Store(0)
	}
	// While it is contended, trims are rarer and any one keeps it so.
	if c.trims.Add(1) >= contendedTrims || now < c.until.Load() {
		c.until.Store(now + int64(contendedFor))
	}
}

// headroom returns the bytes that l's caches should leave free.
func (l *Node) headroom() int64 {
	if until := l.contention.until.Load(); until == 0 || now() >= until {
		return 0
	}
	room := l.limit - l.Used()
	for _, m := range l.cacheList() {
		room += m.Evictable()
	}
	return min(l.limit/headroomOfLimit, room/headroomOfCaches)
}

// leavesFree returns the bytes of l that m's charges must leave free. That is none
// unless m is a cache that can make room by its own evictions.
//
//go:norace
func (m *Member) leavesFree(l *Node) int64 {
	if m == nil || !m.isCache() {
		return 0
	}
	headroom := l.headroom()
	if headroom == 0 || m.Evictable() <= l.floor() || now() < m.admittedUntil.Load() {
		return 0
	}
	return headroom
}

// restoreHeadroom has caches evict towards the headroom of the node that c trimmed, once
// its dead members have gone.
func (c *claim) restoreHeadroom() {
	for l := c.lastTrimmed; l != nil && !c.asker.isCache(); {
		headroom := l.headroom()
		missing := headroom - (l.limit - l.Used())
		if headroom == 0 || missing <= 0 {
			return
		}
		if !c.collect(l) {
			c.evict(l, min(missing, mostHeadroomStep))
			return
		}
	}
}
