package singleton

import (
	"sync/atomic"
	"unsafe"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// variables are the pointers in the program's data. Few ever change, so the aim is to pass over the rest quickly.
type variables struct {
	groups [][groupSlots]variable
	blanks []uintptr // the starts of runs of blankSlots, which were all nil when they were listed
}

type variable struct {
	slot uintptr
	seen atomic.Uintptr // a value of the slot that has been dealt with
}

const (
	groupSlots = 4
	blankSlots = 64 // the runtime alone has an array of 8,192 that stays nearly empty
)

func listVariables() (vs variables) {
	var others []uintptr
	for rest := xunsafe.VariableSlots(); len(rest) > 0; {
		if len(rest) >= blankSlots && rest[blankSlots-1]-rest[0] == (blankSlots-1)*xunsafe.WordSize && isBlank(rest[0]) {
			vs.blanks, rest = append(vs.blanks, rest[0]), rest[blankSlots:]
		} else {
			others, rest = append(others, rest[0]), rest[1:]
		}
	}
	vs.groups = make([][groupSlots]variable, (len(others)+groupSlots-1)/groupSlots)
	for i := range len(vs.groups) * groupSlots {
		vs.groups[i/groupSlots][i%groupSlots].slot = others[min(i, len(others)-1)]
	}
	return vs
}

var blank [blankSlots]uintptr

//go:norace // it races on purpose
func isBlank(start uintptr) bool { return *(*[blankSlots]uintptr)(xunsafe.Pointer(start)) == blank }

//go:norace // the detector would make this far slower, most of all the atomic load
func (v *variable) difference() uintptr {
	if xunsafe.RaceEnabled {
		return xunsafe.Peek(v.slot) ^ xunsafe.Peek(uintptr(unsafe.Pointer(&v.seen)))
	}
	return xunsafe.Peek(v.slot) ^ v.seen.Load()
}

// eachChanged passes on at least each target that deal has not had yet. It stops, and reports false, if deal does.
func (vs *variables) eachChanged(deal func(target uintptr) bool) bool {
	for rest := fromFirstChanged(vs.groups); len(rest) > 0; rest = fromFirstChanged(rest[1:]) {
		for i := range rest[0] {
			v := &rest[0][i]
			target := xunsafe.Peek(v.slot)
			if !deal(target) {
				return false
			}
			v.seen.Store(target)
		}
	}
	for _, start := range vs.blanks {
		if isBlank(start) {
			continue
		}
		for i := range uintptr(blankSlots) {
			if !deal(xunsafe.Peek(start + i*xunsafe.WordSize)) {
				return false
			}
		}
	}
	return true
}

//go:noinline // so that the loop has the registers to itself
func fromFirstChanged(groups [][groupSlots]variable) [][groupSlots]variable {
	for i := range groups {
		if g := &groups[i]; g[0].difference()|g[1].difference()|g[2].difference()|g[3].difference() != 0 {
			return groups[i:]
		}
	}
	return nil
}
