package memyard

import (
	"fmt"

	"github.com/memyard/memyard/internal/sys/vmem"
)

// GoHeap is the [Allocator] that leaves everything to the collector. A block
// stays valid for as long as it is referred to, so no misuse of it can fault
// and none is reported. Any goroutine may call it.
type GoHeap struct{}

// TryAlloc returns n zeroed bytes of Go memory, aligned to 8. A size that the
// machine could never supply is an error, but the Go runtime still ends the
// process if memory runs out little by little.
func (GoHeap) TryAlloc(n int) ([]byte, error) {
	if n < 0 {
		return nil, fmt.Errorf("memyard: %w: size %d is negative", ErrInvalidArgument, n)
	}
	b, err := vmem.MakeBytes(n, 8)
	if err != nil {
		return nil, fmt.Errorf("memyard: %w: %w", ErrOutOfMemory, err)
	}
	return b, nil
}

// Free does nothing.
func (GoHeap) Free([]byte) {}
