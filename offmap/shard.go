package offmap

import (
	"bytes"

	"github.com/memyard/memyard/internal/engine/hashtable"
	"github.com/memyard/memyard/internal/engine/keylock"
	"github.com/memyard/memyard/internal/engine/pages"
	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/readlock"
)

// A shard holds the entries of some keys of a Concurrent. Its lock guards all of it.
// A closed shard is empty, so readers need not ask whether it is closed.
type shard struct {
	// Every write changes these. They have a cache line to themselves, so that the
	// fields of the store that are only read stay in every processor's cache.
	lock     readlock.Lock[invariant.MapShard]
	keys     keylock.Table
	version  uint64 // changes whenever a cell may have moved or been freed
	isClosed bool
	_        [cacheLine]byte

	store store
	_     [cacheLine]byte
}

// appendValue appends the value of key to dst, and reports whether there is one.
func (s *shard) appendValue(dst []byte, hash uint64, key []byte) ([]byte, bool) {
	ticket := s.lock.RLock()
	link, value := s.store.find(hash, key)
	dst = append(dst, value...)
	s.lock.RUnlock(ticket)
	return dst, link != nil
}

// has reports whether key has just this value.
func (s *shard) has(hash uint64, key, value []byte) bool {
	defer s.lock.RUnlock(s.lock.RLock())
	link, stored := s.store.find(hash, key)
	return link != nil && bytes.Equal(stored, value)
}

func (s *shard) set(hash uint64, key, value []byte) error {
	s.lockForWrite(key)
	err := s.put(hash, key, value)
	s.lock.Unlock()
	return err
}

func (s *shard) delete(hash uint64, key []byte) bool {
	s.lockForWrite(key)
	found := s.remove(hash, key)
	s.lock.Unlock()
	return found
}

// put and remove need the lock. They free pages as soon as they can, since another
// shard or another owner may need them, and nobody holds a view of what moves.
func (s *shard) put(hash uint64, key, value []byte) error {
	if s.isClosed {
		return errClosed
	}
	link, old := s.store.find(hash, key)
	if link != nil && len(old) == len(value) {
		copy(old, value)
		return nil
	}
	s.version++
	if err := s.store.put(hash, link, old, key, value); err != nil {
		return noRoom(err)
	}
	s.store.compact()
	return nil
}

func (s *shard) remove(hash uint64, key []byte) bool {
	if !s.store.remove(hash, key) {
		return false
	}
	s.version++
	s.store.compact()
	s.store.table.Merge(hash)
	return true
}

func (s *shard) listHashes(buffer []uint64, round *hashtable.Round) (hashes []uint64, more bool) {
	defer s.lock.RUnlock(s.lock.RLock())
	return hashtable.StepHashes(&s.store.table, round, buffer)
}

// appendEntries appends the entries with this hash.
func (s *shard) appendEntries(dst []byte, hash uint64) []byte {
	defer s.lock.RUnlock(s.lock.RLock())
	hashtable.EachWithHash(&s.store.table, hash, func(cell pages.Ref) {
		key, value := s.store.header(cell).entry()
		dst = appendEntry(dst, key, value)
	})
	return dst
}

func (s *shard) count() (entries int, t entryCounter) {
	ticket := s.lock.RLock()
	defer s.lock.RUnlock(ticket)
	return s.store.table.Len(), s.store.counts
}

func (s *shard) shrink() {
	s.lock.Lock()
	defer s.lock.Unlock()
	s.version++
	s.store.shrink()
	s.keys.Trim()
}
