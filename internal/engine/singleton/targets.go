// Package singleton knows the objects that a program may compare by their address: those that
// package-level variables point to, and those that the user has given a name.
//
// The variables are read from the program's data sections. One set serves the whole process. It
// only grows until it is half full and is built again, so readers need no lock.
package singleton

import (
	"iter"
	"math/bits"
	"sync"
	"sync/atomic"
	"time"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Targets is a set of addresses outside the program's own file. It has every named object and all
// that variables pointed to when it was last refreshed, and may have what they pointed to before.
type Targets struct {
	slots []atomic.Uintptr // with linear probing; 0 is unused
	shift uint8
	room  int
}

var (
	current     atomic.Pointer[Targets]
	adding      sync.Mutex
	refreshedAt atomic.Int64 // by Recent; a clock that goes back only causes one more
)

func (t *Targets) slotOf(address uintptr) (slot *atomic.Uintptr, found bool) {
	for i := int(uint64(address) * 0x9e3779b97f4a7c15 >> t.shift); ; i = (i + 1) & (len(t.slots) - 1) {
		if held := t.slots[i].Load(); held == address || held == 0 {
			return &t.slots[i], held != 0
		}
	}
}

// Has reports whether the set has an address.
func (t *Targets) Has(address uintptr) bool {
	_, found := t.slotOf(address)
	return found
}

// Recent is Refresh if it has not done that in the last tenth of a second.
func Recent() *Targets {
	const mostAge = 100 * time.Millisecond
	now, last := time.Now().UnixNano(), refreshedAt.Load()
	if t := current.Load(); t != nil && (uint64(now-last) < uint64(mostAge) || !refreshedAt.CompareAndSwap(last, now)) {
		return t
	}
	return Refresh()
}

// Refresh reads the variables, which takes some nanoseconds for each of their pointers.
func Refresh() *Targets {
	t := current.Load()
	if t == nil {
		return add(0)
	}
	for target := range variableTargets() {
		if !t.Has(target) {
			t = add(target)
		}
	}
	return t
}

// Is reports whether an object has a name, or a variable points to it now. It is as slow as Refresh.
func Is(address uintptr) bool {
	for target := range variableTargets() {
		if target == address {
			return true
		}
	}
	return ByAddress()[address] != nil
}

func variableTargets() iter.Seq[uintptr] {
	return func(yield func(uintptr) bool) {
		for _, slot := range xunsafe.VariableSlots() {
			if target := xunsafe.Peek(slot); target != 0 && !xunsafe.InProgram(target) && !yield(target) {
				return
			}
		}
	}
}

func add(address uintptr) *Targets {
	adding.Lock()
	defer adding.Unlock()
	t := current.Load()
	if t == nil || t.room == 0 {
		t = readAll()
		current.Store(t)
	}
	t.put(address)
	return t
}

func (t *Targets) put(address uintptr) {
	if slot, found := t.slotOf(address); !found && address != 0 {
		slot.Store(address)
		t.room--
	}
}

func readAll() *Targets {
	var all []uintptr
	for address := range ByAddress() {
		all = append(all, address)
	}
	for target := range variableTargets() {
		all = append(all, target)
	}
	sizeBits := bits.Len(uint(5*len(all)/2 + 256))
	t := &Targets{slots: make([]atomic.Uintptr, 1<<sizeBits), shift: uint8(64 - sizeBits), room: 1 << sizeBits / 2}
	for _, address := range all {
		t.put(address)
	}
	return t
}
