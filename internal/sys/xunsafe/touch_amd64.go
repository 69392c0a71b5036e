//go:build !asan

package xunsafe

import (
	"sync/atomic"
	"unsafe"
)

// Touch starts loading the cache line at p, which must be readable and aligned to 4 bytes.
// Unlike Prefetch it is inlined, so the caller keeps its registers. The load is atomic only
// so that the compiler keeps it: here that is a plain one, which nothing waits for.
func Touch(p unsafe.Pointer) { atomic.LoadUint32((*uint32)(p)) }
