//go:build !(amd64 || arm64) || purego || asan

package xunsafe

// Prefetch does nothing in this build.
func Prefetch(uintptr) {}

// PrefetchAll does nothing in this build.
func PrefetchAll([]uintptr) {}

// PrefetchPair does nothing in this build.
func PrefetchPair(uintptr) {}
