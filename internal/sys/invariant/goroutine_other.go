//go:build invariants && (!amd64 || purego)

package invariant

import (
	"bytes"
	"runtime"
)

// goroutineID returns the number in the first line of a stack trace, which reads
// "goroutine 7 [running]:". It takes microseconds.
func goroutineID() string {
	var header [32]byte
	return string(bytes.Fields(header[:runtime.Stack(header[:], false)])[1])
}
