package budget

import (
	"cmp"
	"runtime"
	"runtime/metrics"
	"slices"
	"sync/atomic"
	"time"
)

// The charge of a collected member ends when the collector frees its memory. Nobody can
// tell whether that memory is dead without a collection, so a spent budget forces a round
// of them before it evicts or refuses. A round stalls the asker for as long as it takes to
// mark the Go heap, so each member brings one ticket, and each round uses one up.

// collectionsPerRound lets a finalizer run in the first and a cleanup in the second.
const collectionsPerRound = 2

// collected is the part of a Member that only a collected one needs.
type collected struct {
	serial uint64
	bytes  atomic.Int64
}

// A collection is one node's view of the collected members under it.
type collection struct {
	bytes   atomic.Int64 // that they have charged
	tickets atomic.Int64 // changed under the root's lock

	// Only a root uses the rest.
	holders   map[*Member]struct{} // the members with a ticket; guarded by mu
	isRunning atomic.Bool          // a round is under way
	refunds   atomic.Int64         // counts those of collected members
}

// MarkCollected makes m a collected member, before its first charge.
func (m *Member) MarkCollected() {
	if m.node == nil {
		return
	}
	m.collected = &collected{serial: lastSerial.Add(1)}
	root := m.node.root()
	root.mu.Lock()
	defer root.mu.Unlock()
	if root.collection.holders == nil {
		root.collection.holders = map[*Member]struct{}{}
	}
	root.collection.holders[m] = struct{}{}
	for l := m.node; l != nil; l = l.parent {
		l.collection.tickets.Add(1)
	}
}

//go:norace
func (m *Member) countCollected(n int64) {
	m.collected.bytes.Add(n)
	for l := m.node; l != nil; l = l.parent {
		if l.collection.bytes.Add(n); n < 0 && l.parent == nil {
			l.collection.refunds.Add(1)
		}
	}
}

// dropTicket takes m's ticket, if it has one. The caller holds the lock of root.
func (m *Member) dropTicket(root *Node) {
	if _, has := root.collection.holders[m]; has {
		delete(root.collection.holders, m)
		for l := m.node; l != nil; l = l.parent {
			l.collection.tickets.Add(-1)
		}
	}
}

// mostCollectable returns the most that a round of collections could free at l for r.
func (r *request) mostCollectable(l *Node) int64 {
	if r.hasCollected || l.collection.tickets.Load() == 0 && !l.root().collection.isRunning.Load() {
		return 0
	}
	bytes := l.collection.bytes.Load()
	if own := r.asker.collected; own != nil {
		bytes -= own.bytes.Load()
	}
	return max(bytes, 0)
}

// Collect frees the dead members of m's tree of budgets, if a ticket allows a round.
func (m *Member) Collect() {
	r := request{asker: m}
	for mayHaveFreed := m.node != nil; mayHaveFreed; {
		mayHaveFreed = r.collect(m.node.root())
	}
}

// collect forces a round of collections for the sake of l, or waits for the one that is
// under way, and reports whether it did either. A request forces at most one. Waiting does
// not count as that, since the round may have begun before the asker dropped something.
func (r *request) collect(l *Node) (mayHaveFreed bool) {
	if r.mostCollectable(l) == 0 {
		return false
	}
	root := l.root()
	started, wasRunning := r.startRound(l, root)
	if !started {
		for root.collection.isRunning.Load() {
			time.Sleep(sleep) // unlike a lock, this lets the clock of a testing/synctest bubble advance
		}
		return wasRunning
	}
	defer root.collection.isRunning.Store(false)
	r.hasCollected = true
	refunds := root.collection.refunds.Load()
	for range collectionsPerRound {
		CollectGarbage()
	}
	// With a thousand live members, a full cache would otherwise force a thousand rounds in a row.
	if root.collection.refunds.Load() == refunds {
		root.mu.Lock()
		defer root.mu.Unlock()
		holders := r.ticketHolders(l, root)
		for _, m := range holders[:len(holders)/2] {
			m.dropTicket(root)
		}
	}
	return true
}

// startRound uses up the oldest ticket under l, which is the likeliest to end with its member.
func (r *request) startRound(l, root *Node) (started, wasRunning bool) {
	root.mu.Lock()
	defer root.mu.Unlock()
	if root.collection.isRunning.Load() {
		return false, true
	}
	holders := r.ticketHolders(l, root)
	if len(holders) == 0 {
		return false, false
	}
	root.collection.isRunning.Store(true) // first, so that others see either this or the ticket
	holders[0].dropTicket(root)
	return true, false
}

// ticketHolders returns the members under l whose tickets r may use, oldest first. One
// that has yet to charge keeps its ticket for itself. The caller holds the lock of root.
func (r *request) ticketHolders(l, root *Node) (holders []*Member) {
	for m := range root.collection.holders {
		if m.node.isUnder(l) && (m == r.asker || m.collected.bytes.Load() > 0) {
			holders = append(holders, m)
		}
	}
	slices.SortFunc(holders, func(x, y *Member) int { return cmp.Compare(x.collected.serial, y.collected.serial) })
	return holders
}

// CollectGarbage forces a collection, and waits for the finalizers and cleanups that are
// then due. The wait is bounded, since one of those may be the caller, or need its locks.
func CollectGarbage() {
	runtime.GC()
	counts := []metrics.Sample{
		{Name: "/gc/finalizers/queued:finalizers"}, {Name: "/gc/finalizers/executed:finalizers"},
		{Name: "/gc/cleanups/queued:cleanups"}, {Name: "/gc/cleanups/executed:cleanups"},
	}
	metrics.Read(counts)
	finalizers, cleanups := counts[0].Value.Uint64(), counts[2].Value.Uint64()
	looksPerSleep := 1
	if time.Now().Before(epoch) { // in a testing/synctest bubble a sleep takes no time, and a look under a microsecond
		looksPerSleep = 4 * int(sleep/time.Microsecond)
	}
	for look := range mostSleeps * looksPerSleep {
		if counts[1].Value.Uint64() >= finalizers && counts[3].Value.Uint64() >= cleanups {
			return
		}
		if runtime.Gosched(); look%looksPerSleep == 0 {
			time.Sleep(sleep)
		}
		metrics.Read(counts)
	}
}
