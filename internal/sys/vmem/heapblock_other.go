//go:build !linux

package vmem

// NewHeapBlock returns n zero bytes of the Go heap, as one object without pointers.
// Call filled once they have been written.
func NewHeapBlock(n int) (block []byte, filled func()) { return make([]byte, n), func() {} }
