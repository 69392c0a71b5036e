//go:build invariants && amd64 && !purego

package invariant

// goroutineID returns the address of the runtime's record of this goroutine, which
// no other running goroutine has. The record is never read.
func goroutineID() uintptr
