package hashtable

import (
	"unsafe"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Stride is how many keys a Lookahead takes at a time. That is about as many cache misses as a
// processor can have under way, so it goes on with other work meanwhile.
const Stride = 16

// A Lookahead takes a few keys through the steps of a read, each of which asks for the memory
// that the next one needs: Start, Advance, and then Slot for each key. A caller with many keys
// keeps three going, a step apart. The table may change between any two calls.
type Lookahead[S any] struct {
	Hashes [Stride]uint64

	// at has the home groups after Start and the slots after Advance. They are good only while
	// the table's changes are as Start found them, and may be unmapped after that.
	at      [Stride]uintptr
	changes uint64
}

func (t *Table[S]) changes() uint64 { return t.version + t.removals }

// Start asks for the home groups of the first n Hashes.
func (a *Lookahead[S]) Start(t *Table[S], n int) {
	if a.changes = t.changes(); len(t.directory) == 0 {
		a.changes-- // there is nothing to guess
		return
	}
	for i, hash := range a.Hashes[:n] {
		a.at[i] = t.directory[t.entryFor(hash)].address + t.homeOffset(hash)
	}
	xunsafe.PrefetchAll(a.at[:n])
}

// Advance finds the slot that each of the first n Hashes most likely has, and asks for it. If the
// home group has none, it asks for the group that a search reads next.
func (a *Lookahead[S]) Advance(t *Table[S], n int) {
	if a.changes != t.changes() {
		return
	}
	var lines [2 * Stride]uintptr
	count := 0
	for i, hash := range a.Hashes[:n] {
		g := (*group[S])(pointerTo(a.at[i]))
		size := unsafe.Sizeof(*g)
		if set := g.control.matching(tagOf(hash)); set != 0 {
			slot := uintptr(unsafe.Pointer(&g.slots[set.first()]))
			if a.at[i] = slot; size > cacheLine {
				lines[count], lines[count+1] = slot, slot+unsafe.Sizeof(g.slots[0])-1
				count += 2
			}
			continue
		}
		if next := a.at[i] + size; g.control.overflow() != 0 {
			lines[count], lines[count+1] = next, next+min(size-1, cacheLine)
			count += 2
		}
		a.at[i] = 0
	}
	xunsafe.PrefetchAll(lines[:count])
}

// Slot returns a slot in use that may be that of key i, or nil if the caller has to search.
func (a *Lookahead[S]) Slot(t *Table[S], i int) *S {
	if a.changes != t.changes() {
		return nil
	}
	return (*S)(pointerTo(a.at[uint(i)%Stride]))
}

func pointerTo(address uintptr) unsafe.Pointer { return xunsafe.Pointer(address) }
