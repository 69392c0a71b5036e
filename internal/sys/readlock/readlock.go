// Package readlock has a lock for the shards of a map or a cache, whose readers do not
// queue behind each other and write no cache line that another processor reads often.
//
// A sync.RWMutex counts its readers in one word, so readers of one hot key pass that
// cache line between their processors. A [Lock] has two modes instead:
//
//   - Exclusive. Readers take its mutex, as writers do. This is the cheapest way to
//     write, and costs readers nothing while they do not meet.
//   - Shared. A reader puts the lock's address in a slot on a cache line of its own
//     processor, and only reads the lock's line.
//
// A reader turns on the shared mode when it had to wait for another reader, or after a
// run of reads with no write. A writer turns it off, and waits until no slot names the
// lock. That costs it a cache line for each processor, so a shard that is mostly
// written stays exclusive. The technique is known as reader biasing.
//
// A reader fills its slot and then checks the mode, while a writer changes the mode and
// then checks the slots. Go's atomics are sequentially consistent, so at least one of
// the two sees the other.
package readlock

import (
	"runtime"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// readsBeforeSharing is the run of reads that turns on the shared mode. It is long enough
// to pay for the next writer's look at the slots.
const readsBeforeSharing = 32

// A slot holds the address of a lock that is being read, or 0.
type slot = atomic.Uintptr

// processors has the slots of all locks. A processor needs more than one only while a
// reader is preempted.
var processors [256]struct {
	slots [4]slot
	_     [128 - 4*unsafe.Sizeof(slot{})]byte // CPUs fetch cache lines in pairs
}

// processorsInUse is how many of processors a writer has to look at.
var processorsInUse atomic.Int32

// A Lock allows many readers or one writer, and has the rank R in the lock order. It must
// be on the Go heap, where its address is stable. A reader must not lock it again.
type Lock[R invariant.Rank] struct {
	mu       invariant.Mutex[R]
	isShared atomic.Bool // changed under mu
	reads    uint32      // since the last write; guarded by mu
}

// A Ticket says how a reader got in.
type Ticket struct{ slot *slot }

// Lock waits until the caller is the only one in.
func (l *Lock[R]) Lock() {
	l.mu.Lock()
	l.reads = 0
	if l.isShared.Load() {
		l.isShared.Store(false)
		awaitReaders(l.address())
	}
}

// Unlock undoes Lock.
func (l *Lock[R]) Unlock() { l.mu.Unlock() }

// RLock waits until no writer is in. The caller passes the result to RUnlock.
func (l *Lock[R]) RLock() Ticket {
	if l.isShared.Load() {
		if s := fillSlot(l.address()); s != nil {
			if l.isShared.Load() {
				return Ticket{s}
			}
			s.Store(0)
		}
	}
	hadToWait := !l.mu.TryLock()
	if hadToWait {
		l.mu.Lock()
	}
	if l.reads++; l.reads >= readsBeforeSharing || hadToWait && l.reads > 1 {
		l.isShared.Store(true)
	}
	return Ticket{}
}

// RUnlock undoes RLock.
func (l *Lock[R]) RUnlock(t Ticket) {
	if t.slot != nil {
		t.slot.Store(0)
	} else {
		l.mu.Unlock()
	}
}

func (l *Lock[R]) address() uintptr { return uintptr(unsafe.Pointer(l)) }

// fillSlot returns nil if this processor's slots are all in use. The goroutine may move
// to another processor meanwhile, which costs only time.
func fillSlot(lock uintptr) *slot {
	pin := xunsafe.Pin()
	xunsafe.Unpin(pin)
	processor := int32(uint(pin) % uint(len(processors)))
	for n := processorsInUse.Load(); n <= processor; n = processorsInUse.Load() {
		processorsInUse.CompareAndSwap(n, processor+1)
	}
	slots := &processors[processor].slots
	for i := range slots {
		if slots[i].CompareAndSwap(0, lock) {
			return &slots[i]
		}
	}
	return nil
}

// awaitReaders returns when every reader that is in has left. Most leave within a cache
// miss or two. One that stays longer is preempted, or is copying a large value.
func awaitReaders(lock uintptr) {
	const spins, yields, nap = 500, 20, 50 * time.Microsecond
	for processor := range processorsInUse.Load() {
		slots := &processors[processor].slots
		for i := range slots {
			for tries := 0; slots[i].Load() == lock; tries++ {
				if tries > spins+yields {
					time.Sleep(nap)
				} else if tries > spins {
					runtime.Gosched()
				}
			}
		}
	}
}
