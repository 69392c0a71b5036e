package bytechain

import (
	"fmt"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/owner/account"
)

// Blocks start small, so that a shared header keeps little memory alive, and stop growing where the
// cost of a segment no longer matters.
const (
	smallestBlock = 64
	largestBlock  = 64 << 10
)

// A room is the block that a chain writes to. Bytes before used may be in segments;
// those after it are free.
type room struct {
	memory   []byte
	block    *block // held once for the room
	used     int
	reserved int // bytes after used that Commit may add
	nextSize int // of the next block, unless a write needs more
}

func (r *room) free() []byte { return r.memory[r.used:] }

// ensure makes at least n bytes free. If it fails, it changes nothing.
func (r *room) ensure(n int, from memyard.Allocator) error {
	if n <= len(r.memory)-r.used {
		return nil
	}
	return r.replace(n, from)
}

func (r *room) replace(n int, from memyard.Allocator) error {
	size := max(n, r.nextSize, smallestBlock)
	memory, err := allocate(size, from)
	if err != nil && size > n {
		memory, err = allocate(n, from) // a budget may still have this much
	}
	if err != nil {
		return fmt.Errorf("bytechain: %w", err)
	}
	r.leave()
	r.memory, r.block = memory, newBlock(memory, from)
	r.nextSize = 2 * min(len(memory), largestBlock/2)
	return nil
}

func allocate(n int, from memyard.Allocator) ([]byte, error) {
	if from == nil {
		return memyard.GoHeap{}.TryAlloc(n)
	}
	return account.AllocFrom(from, n, 0)
}

// take uses up n > 0 free bytes, and returns them with a hold on their block.
func (r *room) take(n int) ([]byte, *block) {
	segment, b := r.memory[r.used:r.used+n], r.block
	if r.used += n; r.used < len(r.memory) {
		b.hold()
	} else {
		r.forget() // the segment inherits the room's hold
	}
	return segment, b
}

// endsWith reports whether segment, of block b, lies just before the free bytes.
func (r *room) endsWith(segment []byte, b *block) bool {
	return b == r.block && len(segment) <= r.used && &segment[len(segment)-1] == &r.memory[r.used-1]
}

// leave gives up the free bytes.
func (r *room) leave() {
	b, used, hasFree := r.block, r.used, r.used < len(r.memory)
	r.forget()
	if hasFree {
		b.trim(used)
	}
	b.drop()
}

func (r *room) forget() { r.memory, r.block, r.used, r.reserved = nil, nil, 0, 0 }
