package offcache

import (
	"time"

	"github.com/memyard/memyard/internal/engine/pages"
)

// Get appends the value of key to dst, and reports whether there is one.
func (c *Cache) Get(dst, key []byte) ([]byte, bool) {
	c.mustBeMade()
	hash := c.hasher.Bytes(key)
	s := c.shardOf(hash)
	s.mu.Lock()
	ref, e := s.find(hash, key)
	if e == nil || e.flags&(mortal|chained) != 0 {
		return s.finishGet(dst, ref, e)
	}
	dst = append(dst, e.plainValue(len(key))...)
	s.counts.Hits++
	s.touch(ref, e)
	s.mu.Unlock()
	return dst, true
}

// finishGet is the rest of Get for a miss, or an entry that is mortal or chained. It
// unlocks s.
func (s *shard) finishGet(dst []byte, ref pages.Ref, e *entry) ([]byte, bool) {
	if e != nil && s.isExpired(e) {
		s.remove(ref, Expired)
		e = nil
	}
	if e == nil {
		s.counts.Misses++
		s.unlock()
		return dst, false
	}
	dst = s.appendValue(dst, e)
	s.counts.Hits++
	s.touch(ref, e)
	s.mu.Unlock()
	return dst, true
}

// TTL returns the lifetime that key has left, which is [Forever] if it does not expire,
// and reports whether the key is there. It does not count as a use.
func (c *Cache) TTL(key []byte) (time.Duration, bool) {
	hash, s := c.locate(key)
	var expiry time.Duration
	s.mu.Lock()
	if _, e := s.find(hash, key); e != nil {
		expiry = e.expiry()
	}
	s.mu.Unlock()
	if expiry == never {
		return Forever, true
	}
	left := max(expiry-c.now(), 0)
	return left, left > 0
}
