//go:build !race && !asan

package xunsafe

const asanEnabled = false

// RaceFree does nothing without a sanitizer.
func RaceFree([]byte) {}

// RaceAlloc does nothing without a sanitizer.
func RaceAlloc([]byte) {}
