//go:build !amd64 || asan

package xunsafe

import "unsafe"

// Touch is Prefetch here, where an atomic load would hold up the loads after it.
func Touch(p unsafe.Pointer) { Prefetch(uintptr(p)) }
