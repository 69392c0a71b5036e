//go:build !(amd64 || arm64) || purego || asan

package xunsafe

// Prefetch does nothing in this build.
func Prefetch(uintptr) {}
