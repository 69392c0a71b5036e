package intern

import (
	"sync"
	"sync/atomic"
	"time"
)

// upkeep sizes a table and makes it forget.
type upkeep struct {
	// misses counts the parts that were not in the table, and firstUses those that turned out to be
	// shared. Both halve as the table ages.
	misses, firstUses atomic.Int64

	isAgeing atomic.Bool // a timer is set

	mu   sync.Mutex // held to resize, evict or age
	hand int        // the next set to evict from
}

// A tally is what a call has not yet added to its table's counts.
type tally struct{ held, misses, firstUses int64 }

const (
	leastSets = 16

	// An entry's count falls from 7 to 0 in three periods, and it is removed in the fourth.
	agePeriod = time.Minute
)

// wantedSets leaves room for each part that was shared, and for a few of those that may yet be. So
// values with nothing in common pay about a byte for each part. A table takes its free entries at its
// first miss, or sets would overflow, and whether the first few values share would be a matter of luck.
func (t *Table) wantedSets() int {
	const freeEntries = 2048
	misses := t.misses.Load()
	entries := min(misses, 1)*freeEntries + misses/32 + 3*t.firstUses.Load()/2
	return int(max(min(entries/ways, t.maxBytes/4/setBytes, 1<<22), leastSets))
}

// settle counts what a call has done to x, which may have been replaced since.
func (t *Table) settle(x *index, done tally) {
	if done == (tally{}) {
		return
	}
	x.held.Add(done.held)
	t.misses.Add(done.misses)
	t.firstUses.Add(done.firstUses)
	t.startAgeing()
	if t.index.Load().size() > t.maxBytes {
		t.mu.Lock()
	} else if t.wantedSets() < len(x.sets)*5/4 || !t.mu.TryLock() {
		return
	}
	defer t.mu.Unlock()
	if wanted, x := t.wantedSets(), t.index.Load(); wanted >= len(x.sets)*5/4 {
		t.index.Store(x.resized(wanted))
	}
	t.evict()
}

// evict ages one set after another, until an eighth of the bound is free.
func (t *Table) evict() {
	x := t.index.Load()
	if x.size() <= t.maxBytes {
		return
	}
	// Four rounds empty the table of all but what others enter meanwhile, and those then evict themselves.
	for left := 4 * len(x.sets); left > 0 && x.size() > t.maxBytes/8*7; left-- {
		t.hand = (t.hand + 1) % len(x.sets)
		x.held.Add(-x.sets[t.hand].age())
	}
}

func (t *Table) startAgeing() {
	if !t.isAgeing.Load() && t.isAgeing.CompareAndSwap(false, true) {
		time.AfterFunc(agePeriod, t.age)
	}
}

// age runs until the table is empty. Its timer keeps even a dropped table alive until then.
func (t *Table) age() {
	t.mu.Lock()
	defer t.mu.Unlock()
	x := t.index.Load()
	for i := range x.sets {
		x.held.Add(-x.sets[i].age())
	}
	t.misses.Add(-t.misses.Load() / 2)
	t.firstUses.Add(-t.firstUses.Load() / 2)
	if t.isAgeing.Store(false); x.held.Load() > 0 {
		t.startAgeing()
	} else {
		t.misses.Store(0)
		t.firstUses.Store(0)
	}
	if wanted := t.wantedSets(); wanted < len(x.sets)/4 || wanted == leastSets && wanted < len(x.sets) {
		t.index.Store(x.resized(wanted))
	}
}
