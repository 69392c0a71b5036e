package offmap

import (
	"fmt"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/hashtable"
	"github.com/memyard/memyard/internal/sys/gid"
)

var errOwnKey = fmt.Errorf("offmap: %w: the function of Update writes to its own key, and would wait for itself; change the value or return false",
	memyard.ErrInvalidArgument)

// A claim keeps other writers off one key while an Update runs its caller's function.
// The shard is not locked meanwhile, so a slow function delays no reader and no other
// key. A claim names its key by the hash: two keys that share one merely take turns.
type claim struct {
	hash   uint64
	holder gid.ID
	isHeld bool // used by the holder alone

	// found is the key's link, or 0. It spares commit a second look-up while the shard has
	// this version.
	found   hashtable.Link
	version uint64

	// The shard's lock guards these.
	next      *claim
	released  chan struct{} // made by the goroutine at the head of the key's line
	isCleared bool          // the map was cleared since the claim was made
}

// claim takes c, and appends the value of key to dst.
func (s *shard) claim(c *claim, dst []byte, hash uint64, key []byte) (_ []byte, found bool, err error) {
	holder := gid.Current()
	s.lockUnclaimed(hash)
	if s.isClosed {
		s.lock.Unlock()
		return dst, false, errClosed
	}
	c.hash, c.holder, c.isHeld, c.isCleared = hash, holder, true, false
	c.next, s.claims = s.claims, c
	link, value := s.store.find(hash, key)
	if c.found, c.version = 0, s.version; link != nil {
		c.found = *link
	}
	dst = append(dst, value...)
	s.lock.Unlock()
	return dst, link != nil, nil
}

// commit stores the result of an Update and releases its claim.
func (s *shard) commit(c *claim, key, value []byte, keep bool) (err error) {
	s.lock.Lock()
	switch {
	case s.isClosed:
		err = errClosed
	case c.isCleared:
		// The Update began first, so it counts as having come just before the Clear.
	case !keep:
		s.remove(c.hash, key)
	case !s.overwriteClaimed(c, value):
		err = s.put(c.hash, key, value)
	}
	s.unlink(c)
	s.lock.Unlock()
	return err
}

func (s *shard) overwriteClaimed(c *claim, value []byte) bool {
	if c.found == 0 || c.version != s.version {
		return false
	}
	_, old := s.store.entry(c.found)
	if len(old) != len(value) {
		return false
	}
	copy(old, value)
	return true
}

// abandon releases a claim and changes no entry.
func (s *shard) abandon(c *claim) {
	s.lock.Lock()
	s.unlink(c)
	s.lock.Unlock()
}

func (s *shard) unlink(c *claim) {
	at := &s.claims
	for *at != c {
		at = &(*at).next
	}
	*at, c.next, c.isHeld = c.next, nil, false
	c.wakeWaiter()
}

func (c *claim) wakeWaiter() {
	if c.released != nil {
		close(c.released)
		c.released = nil
	}
}

// lockUnclaimed returns with the lock held, and either no claim on hash or the shard closed.
func (s *shard) lockUnclaimed(hash uint64) {
	s.lock.Lock()
	if s.claims != nil {
		s.awaitClaims(hash)
	}
}

func (s *shard) claimOn(hash uint64) *claim {
	c := s.claims
	for c != nil && c.hash != hash {
		c = c.next
	}
	return c
}

func (s *shard) awaitClaims(hash uint64) {
	// Most functions take less time than it takes to park a goroutine and wake it.
	const retries = 16
	for tries := 0; !s.isClosed; tries++ {
		switch c := s.claimOn(hash); {
		case c == nil:
			return
		case c.holder != gid.Unknown && c.holder == gid.Current():
			s.lock.Unlock()
			panic(errOwnKey)
		case tries == retries || c.released != nil:
			s.waitInLine(hash)
			return
		}
		s.lock.Unlock()
		s.lock.Lock()
	}
}

// A line holds the goroutines that wait to write one key. Only the one at its head waits
// for the claim, so the end of an Update wakes one goroutine, however many there are.
type line struct {
	head   chan struct{} // full while a goroutine is at the head
	length int           // guarded by the shard's lock
}

// waitInLine needs the lock, and returns as lockUnclaimed does.
func (s *shard) waitInLine(hash uint64) {
	l := s.lines[hash]
	if l == nil {
		if s.lines == nil {
			s.lines = map[uint64]*line{}
		}
		l = &line{head: make(chan struct{}, 1)}
		s.lines[hash] = l
	}
	l.length++
	s.lock.Unlock()
	l.head <- struct{}{}
	s.lock.Lock()
	for c := s.claimOn(hash); c != nil && !s.isClosed; c = s.claimOn(hash) {
		released := make(chan struct{})
		c.released = released
		s.lock.Unlock()
		<-released
		s.lock.Lock()
	}
	if l.length--; l.length == 0 {
		delete(s.lines, hash)
	}
	<-l.head
}
