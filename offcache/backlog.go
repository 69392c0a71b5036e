package offcache

import (
	"sync/atomic"

	"github.com/memyard/memyard/internal/sys/gid"
	"github.com/memyard/memyard/internal/sys/invariant"
)

// longBacklogBytes is the size above which writers help with the backlog.
const longBacklogBytes = 1 << 20

// A backlog holds the notices that the call which caused them cannot deliver. That is mostly
// another owner's request for memory, which may hold any lock of the user's, and so can neither
// run OnEvict nor wait for it. One goroutine at a time works through them.
//
// A slow OnEvict must not make the backlog grow without bound. Only entries can join it, and
// only writes make entries. So while it is long, each write delivers as much as it adds, and the
// backlog and the cache together do not grow.
type backlog struct {
	bytes atomic.Int64 // changed under mu

	mu        invariant.Mutex[invariant.Leaf]
	list      noticeList
	hasWorker bool

	// delivering has the goroutines that are in OnEvict for the backlog. Their own writes do
	// not help, or an OnEvict that writes would recurse as deep as the backlog is long.
	delivering map[gid.ID]bool
}

func (b *backlog) isLong() bool { return b.bytes.Load() > longBacklogBytes }

// deliverLater empties l into the backlog.
func (c *Cache) deliverLater(l *noticeList) {
	if l.first == nil {
		return
	}
	b := &c.backlog
	b.mu.Lock()
	defer b.mu.Unlock()
	for l.first != nil {
		b.bytes.Add(int64(l.first.size()))
		b.list.push(l.pop())
	}
	if !b.hasWorker {
		b.hasWorker = true
		go c.workOnBacklog()
	}
}

// workOnBacklog delivers a few notices and hands over to a new goroutine, so that it goes on
// however OnEvict or the report hook ends, also by runtime.Goexit.
func (c *Cache) workOnBacklog() {
	defer func() {
		b := &c.backlog
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.hasWorker = b.list.first != nil; b.hasWorker {
			go c.workOnBacklog()
		}
	}()
	defer func() {
		if p := catch("OnEvict", recover()); p != nil {
			c.report(p)
		}
	}()
	c.deliverBacklog(1)
}

// deliverBacklog delivers the oldest notices, of at least the given size if there are so many.
func (c *Cache) deliverBacklog(size int) {
	b, self := &c.backlog, gid.Current()
	var l noticeList
	b.mu.Lock()
	if b.delivering[self] && self != gid.Unknown {
		b.mu.Unlock()
		return
	}
	for size > 0 && b.list.first != nil {
		size -= b.list.first.size()
		b.bytes.Add(-int64(b.list.first.size()))
		l.push(b.list.pop())
	}
	if b.delivering == nil {
		b.delivering = map[gid.ID]bool{}
	}
	b.delivering[self] = true
	b.mu.Unlock()
	defer func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.delivering, self)
	}()
	c.notify(&l)
}
