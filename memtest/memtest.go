// Package memtest makes the bugs of manual memory fail tests, and says where they
// are.
//
// An allocator from this package checks every block. A leak fails the test at its
// end, with bytes, count and the allocating stack. A double free panics with the
// stacks of the allocation and of both frees. Blocks end at an inaccessible page
// and become inaccessible when freed, so misuse faults at once. Where such guards
// run out, a block gets a red zone, and is poisoned and held back when freed:
// stray writes are then found later, and stray reads see the byte 0xDB.
//
// Each constructor makes a fault in the calling goroutine a panic, and closes what
// it made when the test ends.
//
// # Limits of the checks
//
// Guards run out at the GuardMemory of memyard.Debug and at 8,192 live blocks. A block gets none if it
// is aligned beyond a page, or is over a quarter of the addresses for guards, which are 256 MiB, or 64
// MiB on 32 bits. To keep long tests quick, an allocator guards its first 32,768 blocks and then one in
// 32. A block over 8 MiB is neither poisoned nor held back.
//
// A slice that a map, cache or sorter has lent, and an arena's chunk, fault after their end until 4,096
// later ones, or 64 MiB of them, have ended.
package memtest

import (
	"errors"
	"io"
	"runtime/debug"
	"sync"
	"testing"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/arena"
	"github.com/memyard/memyard/bytepool"
	"github.com/memyard/memyard/internal/owner/registry"
	"github.com/memyard/memyard/malloc"
)

// Debug returns the setting that checks every block and reports to t, for an
// allocator that needs other options too. The test must close that allocator,
// which reports its leaks.
func Debug(t testing.TB) memyard.Debug {
	debug.SetPanicOnFault(true)
	var mu sync.Mutex
	running := true
	t.Cleanup(func() {
		mu.Lock()
		defer mu.Unlock()
		running = false
	})
	return memyard.Debug{GuardEvery: 1, Report: func(err error) {
		mu.Lock()
		defer mu.Unlock()
		if running {
			t.Errorf("%v", err)
		} else {
			registry.Report(err) // t may no longer be used
		}
	}}
}

func closedAtEnd[T io.Closer](t testing.TB, owner T) T {
	t.Cleanup(func() {
		if err := owner.Close(); err != nil {
			t.Errorf("%v", err)
		}
	})
	return owner
}

// Heap returns a heap that checks every block. A block that is live when it is
// closed, by the test or at its end, is a leak.
func Heap(t testing.TB) *malloc.Heap {
	return closedAtEnd(t, malloc.NewHeap(malloc.Options{Debug: Debug(t)}))
}

// BytePool returns a pool that checks every allocation, as [Heap] does. A part that
// is freed before the rest is poisoned.
func BytePool(t testing.TB) *bytepool.Pool {
	return closedAtEnd(t, bytepool.New(bytepool.Options{Debug: Debug(t)}))
}

// Arena returns an arena that never reuses memory. After Reset, pointer-free data
// faults. In a value with pointers, a string field faults and the rest reads as zero.
func Arena(t testing.TB) *arena.Arena {
	return closedAtEnd(t, arena.NewArena(arenaOptions(t)))
}

// ArenaPool returns a pool of arenas like those of [Arena]. An arena that is
// neither put back nor abandoned is a leak, reported with the stack of its Get.
func ArenaPool(t testing.TB) *arena.Pool {
	return closedAtEnd(t, arena.NewPool(arenaOptions(t)))
}

func arenaOptions(t testing.TB) arena.Options {
	// The chunks of a leaked arena would only repeat what the pool reports.
	checks := Debug(t)
	chunks := checks
	chunks.Report = func(err error) {
		if !errors.Is(err, memyard.ErrLeak) {
			checks.Report(err)
		}
	}
	return arena.Options{Debug: checks, Backing: closedAtEnd(t, malloc.NewHeap(malloc.Options{Name: "arena chunks", Debug: chunks}))}
}
