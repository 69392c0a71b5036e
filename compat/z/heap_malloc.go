//go:build !(jemalloc && cgo)

package z

import (
	"sync/atomic"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/sys/xunsafe"
	"github.com/memyard/memyard/malloc"
)

const heapKind = "malloc"

type heap = malloc.Heap

// A heap hides its own state from the race detector, so the detector need not see
// how it gets from the goroutine that made it to the others.
func hideSync() { xunsafe.HideSync() }
func showSync() { xunsafe.ShowSync() }

func newHeap(name string, budget *memyard.Budget) *heap {
	return malloc.NewHeap(malloc.Options{Name: name, Budget: budget})
}

// hints remembers which tag's heap last owned a block in each stretch of
// addresses, as stretch*maxTags + the tag's index. A wrong hint costs only time,
// because a heap refuses what is not its own.
var hints [1 << 14]atomic.Uintptr

// stretchShift matches the size of malloc's segments.
const stretchShift = 22

// freeBlock frees b if it starts a live block of any tag.
func freeBlock(b []byte) {
	stretch := xunsafe.Address(b)>>stretchShift + 1 // so that no address matches an unset hint
	slot := &hints[stretch%uintptr(len(hints))]
	hideSync()
	index := slot.Load() - stretch*maxTags
	showSync()
	if index >= maxTags || heapAt(int(index)).TryFree(b) != nil {
		findAndFree(b, slot, stretch)
	}
}

func findAndFree(b []byte, slot *atomic.Uintptr, stretch uintptr) {
	for index := range tagCount() {
		if _, isLive := heapAt(index).SizeOf(b); isLive {
			hideSync()
			slot.Store(stretch*maxTags + uintptr(index))
			showSync()
			_ = heapAt(index).TryFree(b) // of two racing frees, one fails
			return
		}
	}
}
