package xunsafe

import (
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"
)

// The linker keeps a program's variables within 2 GiB of each other, so none lies
// outside a window of 4 GiB around this one. It has two bits for each 4 KiB of the
// window: whether the answer is known, and the answer. Neither ever changes.
var staticPages [1 << 32 >> staticPageBits / 16]atomic.Uint32

const staticPageBits = 12

// IsPackageVariable reports whether p points into a package-level variable, or into
// a composite literal that the compiler placed beside those. It does not know the
// variables of plugins.
func IsPackageVariable(p unsafe.Pointer) bool {
	const pageMask = 1<<staticPageBits - 1
	offset := uintptr(p) - uintptr(unsafe.Pointer(&staticPages))&^pageMask + 1<<31
	return uint64(offset) < 1<<32 && isStaticPage(p, offset>>staticPageBits)
}

func isStaticPage(p unsafe.Pointer, page uintptr) bool {
	const isKnown, isStatic = 1, 2
	word, shift := &staticPages[page/16], page%16*2
	answer := word.Load() >> shift
	if answer&isKnown == 0 {
		if answer = isKnown; canProbe() && needsNoCleanup(p) {
			answer |= isStatic
		}
		word.Or(answer << shift)
	}
	return answer&isStatic != 0
}

var canProbe = sync.OnceValue(func() bool {
	return needsNoCleanup(unsafe.Pointer(&staticPages)) && !needsNoCleanup(unsafe.Pointer(Escaped([4]*int{})))
})

// IsGoHeap reports whether p points into an object of Go's heap. It takes a microsecond.
func IsGoHeap(p unsafe.Pointer) bool {
	_, isHeap := probe(p)
	return isHeap
}

func needsNoCleanup(p unsafe.Pointer) bool {
	isStatic, _ := probe(p)
	return isStatic
}

// probe uses the one public call that tells memory apart. runtime.AddCleanup
// returns the zero Cleanup for a package's variable, another for the heap, and
// panics for anything else.
func probe(p unsafe.Pointer) (isStatic, isHeap bool) {
	defer func() { _ = recover() }()
	cleanup := runtime.AddCleanup((*byte)(p), func(struct{}) {}, struct{}{})
	cleanup.Stop()
	return cleanup == runtime.Cleanup{}, cleanup != runtime.Cleanup{}
}

// Peek reads a word that another goroutine may be storing, and gets its old value or its new.
//
//go:norace // it races on purpose
func Peek(address uintptr) uintptr {
	if asanEnabled {
		return peekUnchecked(address)
	}
	return *(*uintptr)(Pointer(address))
}

//go:noinline // or the address sanitizer would check it as part of its caller
//go:norace // the word after a variable may be the sanitizer's padding
func peekUnchecked(address uintptr) uintptr { return *(*uintptr)(Pointer(address)) }

// PeekPointer is [Peek] for a pointer that is going to be followed, so the collector has to see it.
//
//go:norace // it races on purpose
func PeekPointer(slot unsafe.Pointer) unsafe.Pointer { return *(*unsafe.Pointer)(slot) }

// CopyUnordered is copy for a value whose locks, counters or caches of sizes may change
// meanwhile. Each pointer is read whole, and the race detector sees none of it.
//
//go:norace // it races on purpose
func CopyUnordered(dst, src, size uintptr) {
	if !RaceEnabled {
		copy(BytesAt(dst, int(size)), BytesAt(src, int(size)))
		return
	}
	at := uintptr(0)
	for ; src%WordSize == 0 && at+WordSize <= size; at += WordSize {
		*(*uintptr)(Pointer(dst + at)) = *(*uintptr)(Pointer(src + at))
	}
	for ; at < size; at++ {
		*(*byte)(Pointer(dst + at)) = *(*byte)(Pointer(src + at))
	}
}
