package offcache

import (
	"time"
	"unsafe"

	"github.com/memyard/memyard/internal/engine/hashtable"
	"github.com/memyard/memyard/internal/engine/pages"
	"github.com/memyard/memyard/internal/sys/readlock"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Get appends the value of key to dst, and reports whether there is one.
func (c *Cache) Get(dst, key []byte) ([]byte, bool) {
	c = c.orClosed()
	processor := xunsafe.Processor()
	if !hashtable.IsTwoWords(len(key)) {
		hash, s := c.locate(key)
		return c.finishGet(s, s.mu.RLock(), processor, dst, hash, key)
	}
	// This repeats find and readAndUnlock for the commonest keys and entries, with few calls.
	first, last := hashtable.TwoWords(key)
	hash := c.hasher.Words(first, last, len(key))
	s := c.shardOf(hash)
	ticket, isIn := s.mu.TryRLock(processor)
	if !isIn {
		ticket = s.mu.RLock()
	}
	if link, _ := s.table.Guess(hash); link != nil && link.MayBe(hash) && !s.isLRU {
		e := (*entry)(c.pool.At(link.Ref()))
		pages.PrefetchCell(unsafe.Pointer(e))
		if e.flags&(hasExpiry|chained) == 0 && e.keyLen() == len(key) && hashtable.HasWords(unsafe.Add(unsafe.Pointer(e), headerSize), len(key), first, last) {
			e.countUse()
			dst = append(dst, e.plainValue(len(key))...)
			s.mu.RUnlock(ticket)
			c.readCounter(processor).hits.Add(1)
			return dst, true
		}
	}
	return c.finishGet(s, ticket, processor, dst, hash, key)
}

func (c *Cache) finishGet(s *shard, ticket readlock.Ticket, processor int, dst []byte, hash uint64, key []byte) ([]byte, bool) {
	dst, found := s.readAndUnlock(ticket, dst, hash, key)
	if t := c.readCounter(processor); found {
		t.hits.Add(1)
	} else {
		t.misses.Add(1)
	}
	return dst, found
}

// read is Get that counts no hit or miss.
func (s *shard) read(dst []byte, hash uint64, key []byte) ([]byte, bool) {
	return s.readAndUnlock(s.mu.RLock(), dst, hash, key)
}

func (s *shard) readAndUnlock(ticket readlock.Ticket, dst []byte, hash uint64, key []byte) ([]byte, bool) {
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
