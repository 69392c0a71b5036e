package malloc

import (
	"sync"
	"sync/atomic"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

var (
	defaultHeap     atomic.Pointer[Heap]
	makeDefaultHeap sync.Once
)

// Default returns the heap behind the package functions. It lasts as long as the
// process.
func Default() *Heap {
	xunsafe.HideSync()
	h := defaultHeap.Load()
	xunsafe.ShowSync()
	if h == nil {
		return firstDefault()
	}
	return h
}

//go:noinline
func firstDefault() *Heap {
	makeDefaultHeap.Do(func() {
		h := NewHeap(Options{Name: "default"})
		h.isDefault = true
		defaultHeap.Store(h)
	})
	return defaultHeap.Load()
}

// Alloc is [Heap.Alloc] on the default heap.
func Alloc(n int) []byte { return Default().Alloc(n) }

// AllocUninit is [Heap.AllocUninit] on the default heap.
func AllocUninit(n int) []byte { return Default().AllocUninit(n) }

// TryAlloc is [Heap.TryAlloc] on the default heap.
func TryAlloc(n int) ([]byte, error) { return Default().TryAlloc(n) }

// TryAllocUninit is [Heap.TryAllocUninit] on the default heap.
func TryAllocUninit(n int) ([]byte, error) { return Default().TryAllocUninit(n) }

// Realloc is [Heap.Realloc] on the default heap.
func Realloc(b []byte, n int) []byte { return Default().Realloc(b, n) }

// TryRealloc is [Heap.TryRealloc] on the default heap.
func TryRealloc(b []byte, n int) ([]byte, error) { return Default().TryRealloc(b, n) }

// TryFree is [Heap.TryFree] on the default heap.
func TryFree(b []byte) error { return Default().TryFree(b) }

// Free is [Heap.Free] on the default heap.
func Free(b []byte) { Default().Free(b) }
