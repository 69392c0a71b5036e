//go:build !(amd64 || arm64) || purego || asan

package xunsafe

import (
	"math/bits"
	"runtime"
)

// StackHash returns a hash of the return addresses on the caller's stack.
func StackHash() (hash uint64) {
	var pcs [StackDepth]uintptr
	for _, pc := range pcs[:runtime.Callers(2, pcs[:])] {
		hash = (bits.RotateLeft64(hash, 32) ^ uint64(pc)) * 0x9e3779b97f4a7c15
	}
	return hash
}
