//go:build purego || asan

package xunsafe

import (
	"sync"
	"unsafe"

	"github.com/memyard/memyard/internal/sys/invariant"
)

// Without the runtime's help, a set of locks stands in for the processors. So it
// does under the address sanitizer, since a call into C would end a real pin.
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

// Quiesce returns once every section that was pinned at the call has ended, with
// its writes visible.
func Quiesce() {
	invariant.MayBlock("waits for all pins to end")
	for id := range pins {
		pins[id].Lock()
		pins[id].Unlock() //nolint:staticcheck // having held the lock is the point
	}
}
