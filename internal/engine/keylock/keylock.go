// Package keylock locks single keys of a map or a cache while the user's code works out a
// value for them. The shard's own lock is free meanwhile, so slow code delays no reader and
// no other key.
//
// Each shard has a [Table] of its locked keys. Goroutines that wait for a key form a queue,
// and only the first of them waits for the release. So a release wakes one goroutine, however
// many there are.
//
// Before a goroutine sleeps, it enters the process's one graph of who waits for whom. A wait
// that would close a cycle is refused, whichever maps and caches the cycle runs through. Only
// goroutines that must sleep touch the graph.
package keylock

import (
	"fmt"
	"sync"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/gid"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

var errCycle = fmt.Errorf("memyard: %w: a call needs a key whose Update waits for that call, as when its function writes its own key; "+
	"write after Update has returned", memyard.ErrInvalidArgument)

// A Table holds the locked keys of one shard. The shard's lock guards it and its Locks.
type Table struct {
	count  int
	first  *Lock            // spares the map where one key is locked at a time
	others map[string]*Lock // each key is a view of its Lock's
	queues map[string]*queue
}

// A Lock is one goroutine's hold on a key. It can be used again after its release.
type Lock struct {
	key    []byte
	holder gid.ID
	isHeld bool
}

// Key returns the Lock's own copy of its last key.
func (l *Lock) Key() []byte { return l.key }

// IsHeld reports whether l has been acquired and not released, by its holder or by another.
func (l *Lock) IsHeld() bool { return l.isHeld }

// A queue holds the goroutines that wait for one key.
type queue struct {
	holder   Holder
	length   int
	front    chan struct{} // full while a goroutine is at the front
	released chan struct{} // wakes that goroutine; a stale signal only makes it look again
}

// IsEmpty reports whether no key is locked.
func (t *Table) IsEmpty() bool { return t.count == 0 }

// IsLocked reports whether somebody holds key.
func (t *Table) IsLocked(key []byte) bool { return t.count > 0 && t.find(key) != nil }

func (t *Table) find(key []byte) *Lock {
	if t.first != nil && string(t.first.key) == string(key) {
		return t.first
	}
	return t.others[string(key)]
}

// Acquire locks key, which must not be locked, for the goroutine holder.
func (t *Table) Acquire(l *Lock, key []byte, holder gid.ID) {
	l.key, l.holder, l.isHeld = append(l.key[:0], key...), holder, true
	if t.count++; t.first == nil {
		t.first = l
	} else {
		if t.others == nil {
			t.others = map[string]*Lock{}
		}
		t.others[xunsafe.String(l.key)] = l
	}
	if len(t.queues) > 0 {
		if q := t.queues[string(key)]; q != nil {
			q.holder.Set(holder)
		}
	}
}

// Release unlocks the key of l, if l still holds it. Any goroutine may call it.
func (t *Table) Release(l *Lock) {
	if !l.isHeld {
		return
	}
	l.isHeld = false
	if t.count--; t.first == l {
		t.first = nil
	} else {
		delete(t.others, xunsafe.String(l.key))
	}
	if len(t.queues) == 0 {
		return
	}
	if q := t.queues[string(l.key)]; q != nil {
		q.holder.Set(gid.Unknown)
		select {
		case q.released <- struct{}{}:
		default:
		}
	}
}

// Revoke takes the keys that match from their holders.
func (t *Table) Revoke(matches func(key []byte) bool) {
	if t.first != nil && matches(t.first.key) {
		t.Release(t.first)
	}
	for _, l := range t.others {
		if matches(l.key) {
			t.Release(l)
		}
	}
}

// AnyKey is the argument of Revoke for a container that is cleared.
func AnyKey([]byte) bool { return true }

// Trim drops the maps that a burst of holders or waiters has left empty.
func (t *Table) Trim() {
	if t.count == 0 && len(t.queues) == 0 {
		*t = Table{}
	}
}

// Await returns once key is not locked, or cancelled is closed. The caller holds shard, which
// Await unlocks while it sleeps. Where it would wait for ever, it unlocks shard and panics.
func (t *Table) Await(shard sync.Locker, key []byte, cancelled <-chan struct{}) {
	// Most keys are held for less time than it takes to park a goroutine and wake it.
	const spins = 16
	for tries := 0; tries < spins && t.IsLocked(key) && t.queues[string(key)] == nil; tries++ {
		shard.Unlock()
		shard.Lock()
	}
	if t.IsLocked(key) && !t.awaitInQueue(shard, key, cancelled) {
		shard.Unlock()
		panic(errCycle)
	}
}

func (t *Table) awaitInQueue(shard sync.Locker, key []byte, cancelled <-chan struct{}) (ok bool) {
	q := t.queues[string(key)]
	if q == nil {
		q = &queue{holder: Holder{isOfKey: true}, front: make(chan struct{}, 1), released: make(chan struct{}, 1)}
		q.holder.Set(t.find(key).holder)
	}
	wait, ok := BeginWait(&q.holder, cancelled, nil)
	if !ok {
		return false
	}
	defer wait.End()
	if t.queues == nil {
		t.queues = map[string]*queue{}
	}
	t.queues[string(key)] = q
	q.length++

	shard.Unlock()
	select {
	case q.front <- struct{}{}:
		defer func() { <-q.front }()
	case <-cancelled:
	}
	for shard.Lock(); t.IsLocked(key) && !isClosed(cancelled); shard.Lock() {
		shard.Unlock()
		select {
		case <-q.released:
		case <-cancelled:
		}
	}
	if q.length--; q.length == 0 {
		delete(t.queues, string(key))
	}
	return true
}
