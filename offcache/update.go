package offcache

import (
	"sync"
	"time"

	"github.com/memyard/memyard/internal/engine/keylock"
	"github.com/memyard/memyard/internal/sys/gid"
)

// Update changes the entry of key atomically: no other write of that key comes between
// its reading and its writing. It calls change once, with a copy of the value or with
// found false, and then stores the result, or deletes the entry if keep is false. An entry
// keeps its deadline, and a new one gets the default lifetime.
//
// change may alter value, append to it and return it, but must not keep it. It runs with
// no lock held: reads see the old value meanwhile, and only writes of this key wait. A write
// from inside change that would wait for ever, as one of the same key would, panics.
//
// If change panics or Update returns an error, the entry stays as it was. The errors are
// those of [Cache.Set].
func (c *Cache) Update(key []byte, change func(value []byte, found bool) (updated []byte, keep bool)) error {
	if change == nil {
		panic(errNilFunc)
	}
	u, err := c.beginUpdate(key)
	if err != nil {
		return err
	}
	defer u.end()
	if c.isChecked() {
		view := c.view(u.value)
		defer view.End()
		return u.commit(change(view.Bytes, u.found))
	}
	return u.commit(change(u.value, u.found))
}

// Renew gives the entry of key a new lifetime from now, and reports whether there is one.
// The ttl is as for [Cache.SetWithTTL]. It counts as a use, and OnEvict is not called for it.
//
// An entry that had no lifetime grows by 8 bytes, so Renew can fail as Set does.
func (c *Cache) Renew(key []byte, ttl time.Duration) (bool, error) {
	c = c.orClosed()
	hash, s := c.locate(key)
	if err := checkTTL(ttl); err != nil {
		return false, err
	}
	s.lockForWrite(key)
	if s.isClosed {
		s.mu.Unlock()
		return false, errClosed
	}
	expiry := c.expiryAfter(ttl)
	ref, e := s.findLive(hash, key)
	if e != nil && e.flags&hasExpiry == 0 && expiry != never {
		u := s.startUpdate(hash, key)
		defer u.end()
		u.expiry, u.isRenewal = expiry, true
		err := u.commit(u.value, true)
		return err == nil, err
	}
	if e != nil {
		if s.touch(ref, e); e.flags&hasExpiry != 0 {
			s.setExpiry(ref, e, expiry)
		}
	}
	s.unlock()
	return e != nil, nil
}

// An update holds the lock of a key from the reading of its entry until end.
type update struct {
	lock      keylock.Lock
	shard     *shard
	hash      uint64
	value     []byte // a copy of the old one
	found     bool
	expiry    time.Duration // if found
	isRenewal bool
	isOver    bool // the lock is known to be released
	ev        evictionState
}

var spareUpdates = sync.Pool{New: func() any { return new(update) }}

func (c *Cache) beginUpdate(key []byte) (*update, error) {
	c = c.orClosed()
	hash, s := c.locate(key)
	s.lockForWrite(key)
	if s.isClosed {
		s.mu.Unlock()
		return nil, errClosed
	}
	return s.startUpdate(hash, key), nil
}

// startUpdate locks key and copies its entry. It unlocks s.
func (s *shard) startUpdate(hash uint64, key []byte) *update {
	u, _ := spareUpdates.Get().(*update)
	u.shard, u.hash = s, hash
	s.forgetMiss(key)
	s.keys.Acquire(&u.lock, key, gid.Current())
	if _, e := s.find(hash, key); e != nil && !s.isExpired(e) {
		u.value, u.found, u.expiry = s.appendValue(u.value, e), true, e.expiry()
	}
	s.mu.Unlock()
	return u
}

// commit stores a value or deletes the entry, unless Clear has come since.
func (u *update) commit(value []byte, keep bool) (err error) {
	s := u.shard
	w := write{hash: u.hash, key: u.lock.Key(), value: value, expiry: u.expiry, lock: &u.lock, isRenewal: u.isRenewal}
	if keep {
		if !u.found {
			w.expiry = s.cache.expiryAfter(0)
		}
		u.isOver, err = s.cache.store(&w, &u.ev)
		return err
	}
	s.mu.Lock()
	defer s.unlockInto(&u.ev.notices)
	result := s.permit(&w)
	if ref, e := s.find(u.hash, w.key); e != nil && result == stored {
		s.remove(ref, Deleted)
	}
	s.keys.Release(&u.lock)
	if u.isOver = true; result == closed {
		return errClosed
	}
	return nil
}

// end unlocks the key and then tells OnEvict, which may write the key.
func (u *update) end() {
	s, notices := u.shard, u.ev.notices
	if !u.isOver {
		s.mu.Lock()
		s.keys.Release(&u.lock)
		s.mu.Unlock()
	}
	if cap(u.value)+cap(u.lock.Key()) <= mostPooledBytes {
		*u = update{lock: u.lock, value: u.value[:0]}
		spareUpdates.Put(u)
	}
	s.cache.deliver(&notices)
}

// lockForWrite locks s at a moment when no Update holds key.
func (s *shard) lockForWrite(key []byte) {
	if s.mu.Lock(); !s.keys.IsEmpty() {
		s.keys.Await(&s.mu, key, nil)
	}
}
