package main

import (
	"fmt"
	"math/bits"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"weak"

	"golang.org/x/sys/unix"
)

// limitAddressSpace leaves room bytes for new mappings, and returns the limit.
func limitAddressSpace(room int64, goroutines int) (limit int64, err error) {
	// The Go runtime ends the process when it is refused a mapping, but it reuses
	// the threads and the heap that it has.
	startThreads(4*goroutines + 2*runtime.GOMAXPROCS(0))
	growGoHeap(int64(goroutines+8) * 8 * mib)
	statm, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return 0, err
	}
	var pages int64
	if _, err := fmt.Sscan(string(statm), &pages); err != nil {
		return 0, err
	}
	limit = pages*int64(os.Getpagesize()) + room
	return limit, unix.Setrlimit(unix.RLIMIT_AS, &unix.Rlimit{Cur: uint64(limit), Max: uint64(limit)})
}

// startThreads leaves n threads idle. With cgo, each maps a stack.
func startThreads(n int) {
	var locked, ended sync.WaitGroup
	locked.Add(n)
	for range n {
		ended.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		})
	}
	ended.Wait()
}

// growGoHeap has the runtime map a heap of the given size, and then stay well within
// it. The runtime maps its records apart from the heap, so the ballast needs every
// kind of those: full and half-empty spans of each size, weak pointers and cleanups.
func growGoHeap(size int64) {
	runtime.MemProfileRate = 0 // each new stack would be a new record
	const word = bits.UintSize / 8
	var plain [][]byte
	var linked [][]*byte
	for n := word; n <= 40*kib; n += max(word, n/64) {
		for range max(8, 64*kib/n) {
			plain, linked = append(plain, make([]byte, n)), append(linked, make([]*byte, n/word))
		}
	}
	for range size / kib {
		b := make([]byte, kib)
		weak.Make(&b[0])
		runtime.AddCleanup(&b[0], func(struct{}) {}, struct{}{})
		plain = append(plain, b)
	}
	collect := func() {
		for range 3 { // spans go to one of two lists by turns
			runtime.GC()
		}
	}
	collect()
	for i := 0; i < len(linked); i += 2 {
		plain[i], linked[i] = nil, nil
	}
	collect()
	runtime.KeepAlive(plain)
	runtime.KeepAlive(linked)
	debug.FreeOSMemory()
	debug.SetMemoryLimit(size / 2)
}
