//go:build purego || go1.28

package xunsafe

// CanInherit reports whether [Bequeath] has any effect.
const CanInherit = false

// Bequeath does nothing, since only the runtime knows which goroutine started which.
func Bequeath(*byte) {}

// Inherited returns nil.
func Inherited() *byte { return nil }
