//go:build purego || asan

package xunsafe

import (
	"sync"
	"unsafe"

	"github.com/memyard/memyard/internal/sys/invariant"
)

// pins are locks that stand in for the processors where the runtime may not be
// linked to. The address sanitizer needs them too, because it calls into C while
// pinned, and such a call gives up the processor.
var pins [16]struct {
	sync.Mutex
	_ [120]byte // a cache line each
}

// Pin returns a small number that no other goroutine holds until Unpin. In
// between, a goroutine must not block, panic or pin again.
func Pin() int {
	invariant.Pinning()
	// Stacks differ between goroutines, so this spreads them over the locks.
	var onStack byte
	first := int(uint32(uintptr(unsafe.Pointer(&onStack))>>13) * 0x9e3779b1 >> 28)
	for i := range pins {
		if id := (first + i) % len(pins); pins[id].TryLock() {
			return id
		}
	}
	pins[first].Lock()
	return first
}

// Unpin ends the section that Pin began.
func Unpin(id int) {
	pins[id].Unlock()
	invariant.Unpinned()
}

// waitForPins returns once every section that was pinned at the call has ended.
func waitForPins() {
	for id := range pins {
		pins[id].Lock()
		pins[id].Unlock() //nolint:staticcheck // having held the lock is the point
	}
}
