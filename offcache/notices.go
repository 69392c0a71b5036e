package offcache

import "sync"

// notices are copies of entries, made under a shard's lock for code that runs
// after it is released.
type notices struct {
	bodies []byte
	list   []notice
	next   *notices // in a noticeList

	visited, visitedBytes int // how far drain has come
}

type notice struct {
	keyLen, valueLen int
	why              Reason
}

// mostPooledBytes is the largest buffer, of notices or of an Update, that is kept for reuse.
const mostPooledBytes = 1 << 20

var spareNotices = sync.Pool{New: func() any { return new(notices) }}

func (s *shard) notice(e *entry, why Reason) {
	if s.notices == nil {
		s.notices, _ = spareNotices.Get().(*notices)
	}
	s.notices.add(s, e, why)
}

func (n *notices) add(s *shard, e *entry, why Reason) {
	keyLen, valueLen := e.lengths()
	n.bodies = s.appendBody(n.bodies, e, 0, keyLen+valueLen)
	n.list = append(n.list, notice{keyLen, valueLen, why})
}

// drain empties n into visit, and reports false if that stopped it. After a panic, another
// drain goes on with the next notice.
func (n *notices) drain(visit func(key, value []byte, why Reason) bool) bool {
	for n.visited < len(n.list) {
		x, body := n.list[n.visited], n.bodies[n.visitedBytes:]
		end := x.keyLen + x.valueLen
		n.visited, n.visitedBytes = n.visited+1, n.visitedBytes+end
		if !visit(body[:x.keyLen:x.keyLen], body[x.keyLen:end:end], x.why) {
			return false
		}
	}
	n.bodies, n.list, n.visited, n.visitedBytes = n.bodies[:0], n.list[:0], 0, 0
	return true
}

// size is what the entries took in the cache, at the least.
func (n *notices) size() int { return len(n.bodies) + len(n.list)*headerSize }

// A noticeList holds all that one call has removed, in order. Each hold of a lock adds
// its own notices, so that no buffer grows large while a lock is held.
type noticeList struct {
	first, last  *notices
	backlogShare int // how many bytes of the backlog the call must deliver too
}

func (l *noticeList) push(n *notices) {
	if l.first == nil {
		l.first = n
	} else {
		l.last.next = n
	}
	l.last = n
}

func (l *noticeList) pop() *notices {
	n := l.first
	if l.first, n.next = n.next, nil; l.first == nil {
		l.last = nil
	}
	return n
}

// deliver empties the list into OnEvict. The caller holds the lock of no shard and no key.
func (c *Cache) deliver(l *noticeList) {
	if l.first != nil || l.backlogShare > 0 {
		c.deliverAll(l)
	}
}

func (c *Cache) deliverAll(l *noticeList) {
	if c.notify(l); l.backlogShare > 0 {
		c.deliverBacklog(l.backlogShare)
	}
}

// notify calls OnEvict for each notice. If that panics, the rest go to the backlog.
func (c *Cache) notify(l *noticeList) {
	defer c.deliverLater(l)
	for onEvict := c.onEvict.Load(); l.first != nil; {
		l.first.drain(func(key, value []byte, why Reason) bool {
			return onEvict == nil || c.lend(key, value, func(key, value []byte) bool {
				(*onEvict)(key, value, why)
				return true
			})
		})
		if done := l.pop(); cap(done.bodies) <= mostPooledBytes {
			spareNotices.Put(done)
		}
	}
}
