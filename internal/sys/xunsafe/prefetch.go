//go:build (amd64 || arm64) && !purego && !asan

package xunsafe

// Prefetch starts loading the cache line at address and does not wait for it, as
// a plain load would. Any address is safe. Go has no way to say this, so it is
// one instruction of assembly, and costs a call.
func Prefetch(address uintptr)

// PrefetchAll is Prefetch for each address, in one call.
//
//go:noescape
func PrefetchAll(addresses []uintptr)

// PrefetchPair is Prefetch for the cache line at address and the next, in one call.
func PrefetchPair(address uintptr)
