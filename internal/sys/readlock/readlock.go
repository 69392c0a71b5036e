// Package readlock has a lock for the shards of a map or a cache. Its readers never wait
// for each other's reads, and those of a hot key write no cache line in common.
//
// A sync.RWMutex counts its readers in one word, so readers of one hot key pass that
// cache line between their processors. A [Lock] has three modes instead:
//
//   - Closed. A writer is in, or was the last to be. Writers need only the mutex. The first
//     reader takes the mutex too, for just long enough to open the lock.
//   - Open. Readers count themselves in the lock's word.
//   - Open and biased. A reader puts the lock's address in a slot on a cache line of its
//     own processor, and only reads the lock's cache line.
//
// A reader biases the lock when it overlaps with another, or after a run of reads with no write.
// A writer closes it and waits for the readers. If it was biased, that costs a cache line
// for each processor, so a shard that is mostly written is seldom biased. The technique is
// known as reader biasing.
//
// A reader fills its slot and then checks the mode, while a writer changes the mode and
// then checks the slots. Go's atomics are sequentially consistent on every CPU, so at least
// one of the two sees the other. The same holds between a writer that is about to sleep and
// a reader that leaves.
package readlock

import (
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// The parts of Lock.state.
const (
	open         = 1 << 0
	biased       = 1 << 1 // means nothing unless the lock is open
	writerSleeps = 1 << 2

	oneReader = 1 << 3 // of those that are counted, and have yet to leave
	readers   = oneRead - oneReader
	oneRead   = 1 << 40 // of those since the last write; the count may wrap
)

// readsBeforeBias is the run of reads that biases a lock. It is long enough to pay
// for the next writer's look at the slots.
const readsBeforeBias = 32

// spins is how often a goroutine looks again before it sleeps. Most reads and writes end
// within a cache miss or two.
const spins = 500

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
	mu invariant.Mutex[R] // held by the writer, and to open the lock
	unranked
}

// An unranked is the part of a Lock that does not depend on its rank.
type unranked struct {
	state atomic.Uint64

	// writerWake is a mutex used as a semaphore: a writer locks it twice, and whoever clears
	// writerSleeps unlocks it. Unlike a timer or a channel, it belongs to no synctest bubble.
	writerWake sync.Mutex
}

// A Ticket says how a reader got in.
type Ticket struct{ slot *slot }

// Lock waits until the caller is the only one in.
func (l *Lock[R]) Lock() {
	l.mu.Lock()
	if l.state.Load()&open != 0 {
		l.closeToReaders()
	}
}

// Unlock undoes Lock.
func (l *Lock[R]) Unlock() { l.mu.Unlock() }

// RLock waits until no writer is in. The caller passes the result to RUnlock.
func (l *Lock[R]) RLock() Ticket {
	for tries := 0; ; tries++ {
		state := l.state.Load()
		if state&(open|biased) == open|biased {
			if s := fillSlot(l.address()); s != nil {
				if l.isBiased() {
					return Ticket{s}
				}
				l.RUnlock(Ticket{s})
				continue
			}
		}
		if state&open != 0 {
			if l.countIn() {
				return Ticket{}
			}
			continue
		}
		if !l.mu.TryLock() {
			if tries < spins {
				continue // the holder may be a reader, who is about to open the lock for all
			}
			l.mu.Lock()
		}
		l.state.Or(open)
		l.countIn()
		l.mu.Unlock()
		return Ticket{}
	}
}

// TryRLock is the fast path of RLock, for a caller that knows its xunsafe.Processor. It is
// inlined, and gets in only if the lock is biased.
func (u *unranked) TryRLock(processor int) (t Ticket, ok bool) {
	xunsafe.Inline(func() bool {
		if uint(processor) >= uint(processorsInUse.Load()) || !u.isBiased() {
			return false
		}
		if t.slot = &processors[uint8(processor)].slots[0]; t.slot.CompareAndSwap(0, u.address()) {
			if ok = u.isBiased(); !ok {
				u.RUnlock(t)
			}
		}
		return ok
	})
	return t, ok
}

func (u *unranked) isBiased() bool { return u.state.Load()&(open|biased) == open|biased }

// RUnlock undoes RLock or TryRLock.
func (u *unranked) RUnlock(t Ticket) {
	if t.slot != nil {
		t.slot.Store(0)
	} else {
		u.state.Add(^uint64(oneReader - 1))
	}
	if u.state.Load()&writerSleeps != 0 {
		u.wakeWriter()
	}
}

func (u *unranked) address() uintptr { return uintptr(unsafe.Pointer(u)) }

// countIn lets a reader in by the count, unless the lock is closed.
func (u *unranked) countIn() bool {
	state := u.state.Add(oneReader + oneRead)
	if state&open == 0 {
		u.RUnlock(Ticket{})
		return false
	}
	if state&biased == 0 && (state&readers > oneReader || state >= readsBeforeBias*oneRead) {
		u.state.Or(biased)
	}
	return true
}

// fillSlot returns nil if this processor's slots are all in use.
func fillSlot(lock uintptr) *slot {
	processor := int32(uint(xunsafe.Processor()) % uint(len(processors)))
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

// closeToReaders closes the lock, and returns when every reader that is in has left.
func (u *unranked) closeToReaders() {
	state := u.state.And(readers)
	if state&readers != 0 {
		u.await(func() bool { return u.state.Load()&readers == 0 })
	}
	if state&biased == 0 {
		return
	}
	for processor := range processorsInUse.Load() {
		slots := &processors[processor].slots
		for i := range slots {
			if slots[i].Load() == u.address() {
				u.await(func() bool { return slots[i].Load() != u.address() })
			}
		}
	}
}

// await returns once haveLeft does. It sleeps for readers that are preempted, or are
// copying a large value.
func (u *unranked) await(haveLeft func() bool) {
	for tries := 0; !haveLeft(); tries++ {
		if tries < spins {
			continue
		}
		u.writerWake.Lock()
		u.state.Or(writerSleeps)
		if haveLeft() {
			u.wakeWriter()
		}
		u.writerWake.Lock()
		u.writerWake.Unlock() //nolint:staticcheck // getting the lock is the wake-up
	}
}

func (u *unranked) wakeWriter() {
	if u.state.And(^uint64(writerSleeps))&writerSleeps != 0 {
		u.writerWake.Unlock()
	}
}
