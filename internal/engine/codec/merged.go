package codec

import "github.com/memyard/memyard/internal/engine/liveimage"

// A frozen value has one node for several that were equal, which nobody can tell since none can
// change. A decoded value can change, so each reference to such a node gets a copy of its own, as
// it had in the original. The exception is a node that a map's key points to: the program tells
// that one by its address.

// isMerged reports whether the reference at hand leads to such a node, and notes the exceptions.
func (e *encoder) isMerged(address uintptr) bool {
	w := e.work
	if !liveimage.IsMerged(address) {
		return false
	}
	if e.inKey && w.pass == scanning { // a scan defers the targets of a key, so they are not in it
		if w.mergedKeys == nil {
			w.mergedKeys = map[uintptr]bool{}
		}
		w.mergedKeys[address] = true
	}
	return !w.mergedKeys[address]
}
