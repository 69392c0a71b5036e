package offcache

import "time"

// Set stores a copy of value under a copy of key, with the default lifetime, and evicts
// what it must.
//
// It returns [ErrTooLarge] if they exceed [Cache.MaxEntryBytes], and
// [memyard.ErrOutOfMemory] if a Budget or the OS would leave too little even with
// everything evicted. It then evicts nothing, and the key keeps its old value.
func (c *Cache) Set(key, value []byte) error {
	_, err := c.set(key, value, 0, false)
	return err
}

// SetWithTTL is [Cache.Set] for an entry that expires after ttl, by the monotonic
// clock. A ttl of 0 means [Options.DefaultTTL], and a negative one is
// [memyard.ErrInvalidArgument].
func (c *Cache) SetWithTTL(key, value []byte, ttl time.Duration) error {
	_, err := c.set(key, value, ttl, false)
	return err
}

// SetIfAbsent is [Cache.SetWithTTL] that leaves an entry alone if the key has one which
// has not expired. It reports whether it stored the value.
func (c *Cache) SetIfAbsent(key, value []byte, ttl time.Duration) (bool, error) {
	return c.set(key, value, ttl, true)
}

func (c *Cache) set(key, value []byte, ttl time.Duration, ifAbsent bool) (bool, error) {
	c = c.orClosed()
	if ttl < 0 {
		return false, checkTTL(ttl)
	}
	var w write
	var ev evictionState
	w.hash, w.key, w.value, w.expiry, w.ifAbsent = c.hasher.Bytes(key), key, value, never, ifAbsent
	if ttl != 0 || c.defaultTTL != Forever {
		w.expiry = c.expiryAfter(ttl)
	}
	isStored, err := c.store(&w, &ev)
	c.deliver(&ev.notices)
	return isStored, err
}

// Delete removes key and reports whether it was there and had not expired. If the key is
// being loaded, the result will not be stored.
func (c *Cache) Delete(key []byte) bool {
	c = c.orClosed()
	hash, s := c.locate(key)
	s.lockForWrite(key)
	s.forgetMiss(key)
	ref, e := s.find(hash, key)
	deleted := e != nil && s.remove(ref, Deleted) == Deleted
	s.unlock()
	return deleted
}
