package offmap

import (
	"slices"

	"github.com/memyard/memyard/internal/engine/hashtable"
	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/readlock"
)

// A shard holds the entries of some keys of a Concurrent. Its lock guards all of it.
// A closed shard is empty, so readers need not ask whether it is closed.
type shard struct {
	// Every write changes these. They have a cache line to themselves, so that the
	// fields of the store that are only read stay in every processor's cache.
	lock     readlock.Lock[invariant.MapShard]
	claims   *claim
	version  uint64 // changes whenever a cell may have moved or been freed
	isClosed bool
	_        [cacheLine]byte

	store store
	lines map[uint64]*line // by hash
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

func (s *shard) set(hash uint64, key, value []byte) error {
	s.lockUnclaimed(hash)
	err := s.put(hash, key, value)
	s.lock.Unlock()
	return err
}

func (s *shard) delete(hash uint64, key []byte) bool {
	s.lockUnclaimed(hash)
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

// listHashes appends the distinct hashes of one step of a round. Unlike slots, they still
// lead to the entries after the lock is released.
func (s *shard) listHashes(hashes []uint64, round *hashtable.Round) (_ []uint64, more bool) {
	ticket := s.lock.RLock()
	more = s.store.table.Step(round, func(l *hashtable.Link) { hashes = append(hashes, s.store.hashAt(l.Ref())) })
	s.lock.RUnlock(ticket)
	slices.Sort(hashes)
	return slices.Compact(hashes), more
}

// appendEntries appends the entries with this hash, of which there is seldom more than one.
func (s *shard) appendEntries(dst []byte, hash uint64) []byte {
	ticket := s.lock.RLock()
	s.store.table.Find(hash, func(l *hashtable.Link) bool {
		if l.MayBe(hash) && s.store.hashAt(l.Ref()) == hash {
			key, value := s.store.entry(*l)
			dst = appendEntry(dst, key, value)
		}
		return false
	})
	s.lock.RUnlock(ticket)
	return dst
}

func (s *shard) count() (entries int, t tally) {
	ticket := s.lock.RLock()
	defer s.lock.RUnlock(ticket)
	return s.store.table.Len(), s.store.tally
}

func (s *shard) shrink() {
	s.lock.Lock()
	defer s.lock.Unlock()
	s.version++
	s.store.shrink()
}
