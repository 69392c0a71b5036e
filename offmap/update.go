package offmap

import (
	"github.com/memyard/memyard/internal/engine/hashtable"
	"github.com/memyard/memyard/internal/engine/keylock"
	"github.com/memyard/memyard/internal/sys/gid"
)

// An update is one call of Concurrent.Update, from the reading of its entry to the writing.
type update struct {
	lock   keylock.Lock
	hash   uint64
	isOpen bool // between beginUpdate and its end; unlike lock, only the caller touches it

	// found is the key's link, or 0. It spares commit a second look-up while the shard has
	// this version.
	found   hashtable.Link
	version uint64
}

// beginUpdate locks key for u, and appends its value to dst.
func (s *shard) beginUpdate(u *update, dst []byte, hash uint64, key []byte) (_ []byte, found bool, err error) {
	holder := gid.Current()
	s.lockForWrite(key)
	if s.isClosed {
		s.lock.Unlock()
		return dst, false, errClosed
	}
	s.keys.Acquire(&u.lock, key, holder)
	link, value := s.store.find(hash, key)
	if u.hash, u.isOpen, u.found, u.version = hash, true, 0, s.version; link != nil {
		u.found = *link
	}
	dst = append(dst, value...)
	s.lock.Unlock()
	return dst, link != nil, nil
}

// commit stores the result of an Update and unlocks its key.
func (s *shard) commit(u *update, value []byte, keep bool) (err error) {
	s.lock.Lock()
	switch {
	case s.isClosed:
		err = errClosed
	case !u.lock.IsHeld():
		// The Update began first, so it counts as having come just before the Clear or Restore.
	case !keep:
		s.remove(u.hash, u.lock.Key())
	case !s.overwriteFound(u, value):
		err = s.put(u.hash, u.lock.Key(), value)
	}
	s.keys.Release(&u.lock)
	s.lock.Unlock()
	u.isOpen = false
	return err
}

func (s *shard) overwriteFound(u *update, value []byte) bool {
	if u.found == 0 || u.version != s.version {
		return false
	}
	_, old := s.store.entry(u.found)
	if len(old) != len(value) {
		return false
	}
	copy(old, value)
	return true
}

// abandon unlocks the key of u and changes no entry.
func (s *shard) abandon(u *update) {
	s.lock.Lock()
	s.keys.Release(&u.lock)
	s.lock.Unlock()
	u.isOpen = false
}

// lockForWrite locks s at a moment when no Update holds key.
func (s *shard) lockForWrite(key []byte) {
	if s.lock.Lock(); !s.keys.IsEmpty() {
		s.keys.Await(&s.lock, key, nil)
	}
}
