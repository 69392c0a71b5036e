//go:build asan

// A package that uses cgo cannot have Go assembly, so the asan tag also turns that off.

package xunsafe

/*
#cgo CFLAGS: -fsanitize=address
#cgo LDFLAGS: -fsanitize=address
#include <stdint.h>
#include <sanitizer/asan_interface.h>

static void memyard_mark(uintptr_t start, size_t n, int poison) {
	if (poison) {
		__asan_poison_memory_region((void *)start, n);
	} else {
		__asan_unpoison_memory_region((void *)start, n);
	}
}
*/
import "C"

import (
	"sync"
	"unsafe"
)

// Neighbouring blocks can share a byte of shadow memory, which the sanitizer
// updates without a lock.
var shadowLock sync.Mutex

const asanEnabled = true

// RaceFree has the address sanitizer report any use of b.
func RaceFree(b []byte) { markShadow(b, 1) }

// RaceAlloc undoes RaceFree.
func RaceAlloc(b []byte) { markShadow(b, 0) }

func markShadow(b []byte, poison C.int) {
	shadowLock.Lock()
	defer shadowLock.Unlock()
	C.memyard_mark(C.uintptr_t(uintptr(unsafe.Pointer(unsafe.SliceData(b)))), C.size_t(len(b)), poison)
}
