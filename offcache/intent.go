package offcache

import (
	"fmt"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/gid"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

var errDeadlock = fmt.Errorf("offcache: %w: a call needs a key whose Update waits for that call, as when its function writes its own key; "+
	"write after Update has returned", memyard.ErrInvalidArgument)

// An intent marks a key for which the user's code is working out a value, with no lock
// held. A key has at most one. Other writers wait for the intent of an Update. The intent
// of a load they revoke, which keeps its stale result out of the cache.
//
// The shard's lock guards it.
type intent struct {
	key      []byte // the map's key is a view of these bytes, so they stay as they are while it is held
	isHeld   bool
	load     *load         // nil for an Update
	holder   gid.ID        // the goroutine of an Update
	released chan struct{} // made by the first call to wait for an Update
}

func (k *intent) isUpdate() bool { return k != nil && k.load == nil }

// intentOf returns the intent on key, or nil.
func (s *shard) intentOf(key []byte) *intent {
	if s.intentCount == 0 {
		return nil
	}
	return s.intents[string(key)]
}

// hold puts k on key, in place of any load's intent.
func (s *shard) hold(k *intent, key []byte) {
	s.revoke(s.intentOf(key))
	if s.intents == nil {
		s.intents = map[string]*intent{}
	}
	k.key, k.isHeld = append(k.key[:0], key...), true
	s.intents[xunsafe.String(k.key)] = k
	s.intentCount++
}

// revoke ends an intent, if there is one and it is still held.
func (s *shard) revoke(k *intent) {
	if k == nil || !k.isHeld {
		return
	}
	delete(s.intents, xunsafe.String(k.key))
	s.intentCount--
	k.isHeld = false
	if k.released != nil {
		close(k.released)
		k.released = nil
	}
}

// lockForWrite locks s at a moment when no Update holds key.
func (s *shard) lockForWrite(key []byte) {
	s.mu.Lock()
	for s.intentOf(key).isUpdate() {
		s.unlockAndWait(s.intentOf(key), nil)
		s.mu.Lock()
	}
}

// unlockAndWait waits until an Update has released its intent, or cancelled is closed.
// It panics where it would wait for ever.
func (s *shard) unlockAndWait(k *intent, cancelled <-chan struct{}) {
	if k.released == nil {
		k.released = make(chan struct{})
	}
	w := wait{updater: k.holder, released: k.released, cancelled: cancelled}
	s.mu.Unlock()
	self := gid.Current()
	if !s.cache.waits.begin(self, w) {
		panic(errDeadlock)
	}
	defer s.cache.waits.end(self)
	select {
	case <-w.released:
	case <-cancelled:
	}
}
