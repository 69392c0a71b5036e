//go:build race

package xunsafe

import (
	"runtime"
	"unsafe"
)

// RaceEnabled reports whether the race detector is on.
const RaceEnabled = true

const asanEnabled = false

// raceGranule is the unit in which a free is ordered before a reuse. The detector
// pairs a release with an acquire by address, and a block's own address will not do
// because free blocks are split and merged.
const raceGranule = 1 << 10

// HideSync keeps the race detector from seeing this goroutine's locks and
// atomics until ShowSync. Otherwise any two goroutines that allocate would look
// ordered, and their races would go unreported. Memory accesses are still seen,
// so code that touches shared state in between must be marked go:norace, and
// must keep that state out of maps and away from append and copy.
//
// .ci/race-inside undoes both, to check the allocators themselves. It leaves a
// go:norace in place only if a comment follows it on the same line.
func HideSync() { runtime.RaceDisable() }

// ShowSync undoes HideSync.
func ShowSync() { runtime.RaceEnable() }

// RaceFree tells the detector that b is given up: a use that races with this is
// reported, and a later RaceAlloc of any part of b comes after it. Call it
// outside HideSync, before another goroutine can get b.
func RaceFree(b []byte) {
	// Shadow memory for all of a large, lazily used block would dwarf the block.
	const mostWatched = 1 << 20
	runtime.RaceWriteRange(unsafe.Pointer(unsafe.SliceData(b)), min(len(b), mostWatched))
	eachGranule(b, runtime.RaceReleaseMerge)
}

// RaceAlloc tells the detector that b has a new owner. Call it outside HideSync.
func RaceAlloc(b []byte) { eachGranule(b, runtime.RaceAcquire) }

func eachGranule(b []byte, visit func(unsafe.Pointer)) {
	start := Address(b)
	for at := start &^ (raceGranule - 1); at < start+uintptr(len(b)); at += raceGranule {
		visit(Pointer(at))
	}
}
