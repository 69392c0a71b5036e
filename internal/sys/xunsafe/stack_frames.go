//go:build (amd64 || arm64) && !purego && !asan

package xunsafe

// StackHash returns a hash of the return addresses on the caller's stack. It
// follows frame pointers, which is some twenty times faster than runtime.Callers.
// Under a callback from C the chain may lead anywhere, so it stops at the first
// link that does not go up within the goroutine's stack. It reads the top of the
// stack from the second word of the runtime's g, as runtime/cgo does.
func StackHash() uint64
