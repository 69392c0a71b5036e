// Package singleton knows the objects that a program may compare by their address: those that
// package-level variables point to, and those that the user has given a name.
//
// The variables are read from the program's data sections. One set serves the whole process. It
// only grows until it is half full and is built again, so readers need no lock.
package singleton

import (
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Targets is a set of addresses outside the program's own file. It has every named object and all
// that variables pointed to when it was last refreshed, and may have what they pointed to before.
type Targets struct {
	slots []atomic.Uintptr // with linear probing; 0 is unused
	shift uint8
	room  int

	variables
	holders [1 << holderBits]atomic.Uintptr // for each hash, the variable that IsHeld found last
}

const holderBits = 10

var (
	current atomic.Pointer[Targets]
	adding  sync.Mutex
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

// IsHeld reports whether the set has an address, and a variable points to it now.
func (t *Targets) IsHeld(address uintptr) bool {
	if !t.Has(address) {
		return false
	}
	holder := &t.holders[uint64(address)*0x9e3779b97f4a7c15>>(64-holderBits)]
	if slot := holder.Load(); slot != 0 && xunsafe.Peek(slot) == address {
		return true
	}
	for _, slot := range xunsafe.VariableSlots() {
		if xunsafe.Peek(slot) == address {
			holder.Store(slot)
			return true
		}
	}
	return false
}

// Refresh reads the variables, which takes about a nanosecond for each of their pointers.
func Refresh() *Targets {
	for {
		t := current.Load()
		if t == nil {
			add(0)
		} else if t.eachChanged(t.admit) {
			return t
		}
	}
}

// admit adds a target. It reports false if another set has replaced t.
func (t *Targets) admit(target uintptr) bool {
	return !isOutside(target) || t.Has(target) || add(target) == t
}

func isOutside(target uintptr) bool { return target != 0 && !xunsafe.InProgram(target) }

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
	variables := listVariables()
	variables.eachChanged(func(target uintptr) bool {
		if isOutside(target) {
			all = append(all, target)
		}
		return true
	})
	sizeBits := bits.Len(uint(5*len(all)/2 + 256))
	t := &Targets{slots: make([]atomic.Uintptr, 1<<sizeBits), shift: uint8(64 - sizeBits), room: 1 << sizeBits / 2, variables: variables}
	for _, address := range all {
		t.put(address)
	}
	return t
}
