package offcache

import "time"

// Get appends the value of key to dst, and reports whether there is one.
func (c *Cache) Get(dst, key []byte) ([]byte, bool) {
	c = c.orClosed()
	hash := c.hasher.Bytes(key)
	dst, found := c.shardOf(hash).read(dst, hash, key)
	if t := c.readCounter(); found {
		t.hits.Add(1)
	} else {
		t.misses.Add(1)
	}
	return dst, found
}

// read is Get that counts no hit or miss.
func (s *shard) read(dst []byte, hash uint64, key []byte) ([]byte, bool) {
	ticket := s.mu.RLock()
	ref, e := s.find(hash, key)
	switch {
	case e == nil:
		s.mu.RUnlock(ticket)
		return dst, false
	case e.flags&(hasExpiry|chained) == 0:
		dst = append(dst, e.plainValue(len(key))...)
	case s.isExpired(e):
		s.mu.RUnlock(ticket)
		s.removeExpired(hash, key)
		return dst, false
	default:
		dst = s.appendValue(dst, e)
	}
	if e.countUse(); s.isLRU {
		s.requeueShared(ref, e)
	}
	s.mu.RUnlock(ticket)
	return dst, true
}

func (s *shard) removeExpired(hash uint64, key []byte) {
	s.mu.Lock()
	s.findLive(hash, key)
	s.unlock()
}

// TTL returns the lifetime that key has left, which is [Forever] if it does not expire,
// and reports whether the key is there. It does not count as a use.
func (c *Cache) TTL(key []byte) (time.Duration, bool) {
	c = c.orClosed()
	hash, s := c.locate(key)
	var expiry time.Duration
	ticket := s.mu.RLock()
	if _, e := s.find(hash, key); e != nil {
		expiry = e.expiry()
	}
	s.mu.RUnlock(ticket)
	if expiry == never {
		return Forever, true
	}
	left := max(expiry-c.now(), 0)
	return left, left > 0
}
