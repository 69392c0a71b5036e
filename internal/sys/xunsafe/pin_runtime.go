//go:build !purego && !asan

package xunsafe

import (
	"runtime"
	_ "unsafe" // for go:linkname

	"github.com/memyard/memyard/internal/sys/invariant"
)

// The runtime keeps these two linkable; see go.dev/issue/67401.

//go:linkname procPin runtime.procPin
func procPin() int

//go:linkname procUnpin runtime.procUnpin
func procUnpin()

// Pin returns a small number that no other goroutine holds until Unpin: that of
// the processor, on which preemption is now off. In between, a goroutine must
// not block, panic or pin again. The race detector does not see the exclusion.
func Pin() int {
	invariant.Pinning()
	return procPin()
}

// Unpin ends the section that Pin began.
func Unpin(int) {
	procUnpin()
	invariant.Unpinned()
}

// waitForPins stops the world through ReadMemStats. The runtime cannot stop a
// processor while it is pinned, so the stop outlasts every pinned section.
func waitForPins() {
	var unused runtime.MemStats
	runtime.ReadMemStats(&unused)
}
