package offcache

import (
	"errors"
	"fmt"

	"github.com/memyard/memyard/internal/engine/pages"
)

// errMustWait makes Set let go of its shard and start again with the waiter lock.
var errMustWait = errors.New("the write must wait for other shards")

const (
	// A small write to a well-filled shard looks at another shard only now and
	// then, or when its own evictions are not enough.
	wellFilled   = 256
	compareEvery = 16
	ownAttempts  = 4

	// tolerance is by what part, one in so many, another shard must have more
	// entries to be evicted from.
	tolerance = 16
)

// makeRoom takes one step towards a free cell or page, after the pool has failed
// with cause. The caller tries again unless it returns an error.
func (s *shard) makeRoom(w *write, cause error) error {
	if s.cells.CanCompact() {
		s.cells.Compact()
		return nil
	}
	s.turn++
	w.attempts++
	own := s.table.Len()
	if own == 0 {
		return s.makeRoomElsewhere(w, cause)
	}
	if own < wellFilled || s.turn%compareEvery == 0 || w.attempts > ownAttempts || w.bodyLen() > pages.MaxCellSize {
		if s.askPeer(s.peer(s.turn+s.turn/compareEvery), own+own/tolerance, w.mayWait) {
			return nil
		}
	}
	s.giveRoom()
	return nil
}

func (s *shard) peer(i int) *shard { return &s.cache.shards[i&(len(s.cache.shards)-1)] }

// makeRoomElsewhere is makeRoom for a shard that has nothing left to evict, and so
// must wait for busy shards. Only the holder of the cache's waiter lock may do
// that, which rules out a deadlock. Others start again and queue up for it.
func (s *shard) makeRoomElsewhere(w *write, cause error) error {
	for i := range s.cache.shards {
		if s.askPeer(s.peer(s.turn+i), 0, w.mayWait) {
			return nil
		}
	}
	switch {
	case !w.mayWait:
		return errMustWait
	case errors.Is(cause, pages.ErrFull):
		// An empty cache has room for any entry, so pages have come free since,
		// or belong to entries that were added behind the search.
		return nil
	case !w.askedAgain:
		w.askedAgain = true
		s.cache.pool.AskAgain()
		return nil
	default:
		return fmt.Errorf("offcache: nothing is left to evict: %w", cause)
	}
}

// askPeer has another shard give room if it has some to spare, or more than the
// given number of entries. It reports whether it did.
func (s *shard) askPeer(peer *shard, entries int, mayWait bool) (helped bool) {
	switch {
	case peer == s:
		return false
	case mayWait:
		peer.mu.Lock()
	case !peer.mu.TryLock():
		return false
	}
	defer peer.mu.Unlock()
	if !peer.cells.CanCompact() && peer.table.Len() <= entries {
		return false
	}
	peer.notices = s.notices
	if !peer.cells.CanCompact() {
		peer.giveRoom()
	}
	peer.cells.Compact()
	s.notices, peer.notices = peer.notices, nil
	return true
}

// giveRoom removes expired entries if it finds some, and else evicts one.
func (s *shard) giveRoom() {
	if s.sweeper.mortals == 0 || !s.sweepIfDue() {
		s.evict()
	}
}
