package intern

import (
	"unsafe"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// pending has the parts that a call has made and not yet entered. Entering takes a lock, which waits
// for all stores to the new part, so it is done for many at once. Finding a part here counts as no
// use, since it does not show that other values share it.
type pending struct {
	entries [mostPending]pendingEntry
	count   int
	slots   [2 * mostPending]uint8 // 1 more than the number of an entry, with linear probing
}

const mostPending = 128

type pendingEntry struct {
	key
	data  uintptr // which the walker holds
	reach uint64
}

func (p *pending) slotOf(k key) *uint8 {
	i := uint8(k.hash >> 8)
	for p.slots[i] != 0 && p.entries[p.slots[i]-1].key != k {
		i++
	}
	return &p.slots[i]
}

// find returns the part with a key, or nil. One that this call has made has no mark.
func (w *walker) find(k key) (unsafe.Pointer, *mark) {
	found, m := w.index.find(k)
	if found == nil {
		if slot := *w.pending.slotOf(k); slot != 0 {
			return xunsafe.Pointer(w.pending.entries[slot-1].data), nil
		}
	}
	return found, m
}

func (w *walker) enter(k key, data uintptr, reach uint64) {
	p := &w.pending
	p.entries[p.count] = pendingEntry{k, data, reach}
	p.count++
	if *p.slotOf(k) = uint8(p.count); p.count == mostPending {
		w.enterPending()
	}
}

func (w *walker) enterPending() {
	p := &w.pending
	for _, e := range p.entries[:p.count] {
		w.held += w.index.enter(e.key, xunsafe.Pointer(e.data), e.reach)
		if w.misses++; w.misses >= int64(min(len(w.index.sets)/2, 256)) || w.held > w.table.maxBytes/16 {
			w.settle()
		}
	}
	p.forget()
}

func (p *pending) forget() {
	if p.count > 0 {
		p.count, p.slots = 0, [len(p.slots)]uint8{}
	}
}
