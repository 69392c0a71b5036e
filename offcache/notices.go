package offcache

import "sync"

// notices are copies of entries, made under a shard's lock for code that runs
// after it is released.
type notices struct {
	bodies []byte
	list   []notice
	next   *notices // in a noticeList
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

// drain empties n into visit, and reports false if that stopped it.
func (n *notices) drain(visit func(key, value []byte, why Reason) bool) bool {
	bodies, list := n.bodies, n.list
	n.bodies, n.list = n.bodies[:0], n.list[:0]
	for _, x := range list {
		end := x.keyLen + x.valueLen
		if !visit(bodies[:x.keyLen:x.keyLen], bodies[x.keyLen:end:end], x.why) {
			return false
		}
		bodies = bodies[end:]
	}
	return true
}

// A noticeList holds all that one call has removed, in order. Each hold of a lock adds
// its own notices, so that no buffer grows large while a lock is held.
type noticeList struct{ first, last *notices }

func (l *noticeList) add(n *notices) {
	if l.first == nil {
		l.first = n
	} else {
		l.last.next = n
	}
	l.last = n
}

// deliver empties the list into OnEvict. The caller holds the lock of no shard and no key.
func (c *Cache) deliver(l *noticeList) {
	if l.first != nil {
		c.deliverAll(l)
	}
}

func (c *Cache) deliverAll(l *noticeList) {
	n, onEvict := l.first, c.onEvict.Load()
	for *l = (noticeList{}); n != nil; {
		n.drain(func(key, value []byte, why Reason) bool {
			return onEvict == nil || c.lend(key, value, func(key, value []byte) bool {
				(*onEvict)(key, value, why)
				return true
			})
		})
		done := n
		if n, done.next = n.next, nil; cap(done.bodies) <= mostPooledBytes {
			spareNotices.Put(done)
		}
	}
}
