package memyard

import (
	"errors"

	"github.com/memyard/memyard/internal/owner/budget"
)

// Allocators wrap these errors, in results and in panics alike. Test for them
// with [errors.Is].
var (
	// ErrOutOfMemory means that a budget is spent or the OS refused.
	ErrOutOfMemory = budget.ErrOutOfMemory

	// ErrDoubleFree means that the memory is already free.
	ErrDoubleFree = errors.New("double free")

	// ErrInvalidFree means that the memory is not a block of this allocator.
	ErrInvalidFree = errors.New("invalid free")

	// ErrClosed means that the owner was used after Close.
	ErrClosed = errors.New("use after Close")

	// ErrInvalidArgument means an argument that can never be right, such as a
	// negative size.
	ErrInvalidArgument = errors.New("invalid argument")

	// ErrLeak is reported for an owner that was dropped without Close, and by the
	// checking modes for blocks that were never freed.
	ErrLeak = errors.New("leak")

	// ErrCorruption is reported by the checking modes for a write past the end of
	// a block or after its free.
	ErrCorruption = errors.New("memory corruption")

	// ErrHasPointers means that a type holds Go pointers and so cannot live
	// off-heap.
	ErrHasPointers = errors.New("type holds Go pointers")
)
