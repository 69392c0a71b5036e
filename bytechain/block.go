package bytechain

import (
	"sync"
	"sync/atomic"

	"github.com/memyard/memyard"
)

// A block is one allocation and the count of its holders: the segments that lie
// in it, and the chain that writes to it. The nil block stands for memory that
// needs no freeing.
type block struct {
	// others is the number of holders less one, so a block that is never shared
	// is made and freed without an atomic write.
	others atomic.Int64
	// trimmed is how many bytes at the end of memory were given back early.
	trimmed atomic.Int64

	memory []byte // len == cap
	from   memyard.Allocator
}

// spareBlocks holds only headers. Their memory is freed before they get here.
var spareBlocks = sync.Pool{New: func() any { return new(block) }}

// newBlock returns the block for memory, with one holder.
func newBlock(memory []byte, from memyard.Allocator) *block {
	if from == nil {
		return nil
	}
	b, _ := spareBlocks.Get().(*block)
	b.memory, b.from = memory[:cap(memory)], from
	return b
}

// hold adds a holder. The caller must be a holder, or be reading a chain that is one.
func (b *block) hold() {
	if b != nil {
		b.others.Add(1)
	}
}

// drop removes a holder, and frees the block if that was the last.
func (b *block) drop() {
	if b != nil {
		b.dropCounted()
	}
}

func (b *block) dropCounted() {
	if b.others.Load() != 0 {
		if b.others.Add(-1) >= 0 {
			return
		}
		b.others.Store(0)
	}
	size := b.size()
	if size != len(b.memory) {
		b.trimmed.Store(0)
	}
	memory, from := b.memory[:size:size], b.from
	b.memory, b.from = nil, nil
	spareBlocks.Put(b)
	from.Free(memory)
}

func (b *block) size() int { return len(b.memory) - int(b.trimmed.Load()) }

// A partFreer is an allocator that takes back any part of an allocation.
type partFreer interface{ FreePart(b []byte) }

// trim gives back all but the first keep bytes, where the allocator can take
// them. Only the chain that writes to b calls it, just before its drop.
func (b *block) trim(keep int) {
	if b == nil || b.others.Load() == 0 {
		return // the drop frees all of it in one call
	}
	if from, ok := b.from.(partFreer); ok {
		b.trimmed.Store(int64(len(b.memory) - keep))
		from.FreePart(b.memory[keep:])
	}
}
