package extent

import (
	"fmt"
	"iter"
	"math/bits"

	"github.com/memyard/memyard"
)

// Buddy is the [Allocator] of aligned blocks. It rounds a size up to a power of
// two, takes the lowest free offset that is a multiple of that, and frees only
// whole blocks.
//
// It keeps no tree of halves, which would cost a step for each level. Free
// blocks merge into ranges, in a treap that knows the largest aligned block of
// each, so buddies are whole again as soon as both are free. Allocated blocks
// are recorded too, one record for each group of equal ones. A call takes time
// logarithmic in the number of records.
//
// Only one goroutine may call it at a time.
type Buddy struct {
	origin   origin
	holes    holes
	treap    treap
	blocks   blockGroups
	minBlock int64
}

// NewBuddy returns an allocator with [0, size) free, less what is left over
// after the last whole minBlock. It panics if size is negative or minBlock is
// not a power of two.
func NewBuddy(size, minBlock int64) *Buddy {
	checkManagedSize(size)
	if minBlock <= 0 || minBlock&(minBlock-1) != 0 {
		panic(fmt.Errorf("extent: %w: minBlock %d is not a power of two; round it up to one", memyard.ErrInvalidArgument, minBlock))
	}
	b := &Buddy{treap: newTreap(true), blocks: blockGroups{list: newList(avl{})}, minBlock: minBlock}
	b.holes = newHoles(size&-minBlock, &b.treap)
	b.origin.init()
	return b
}

func (b *Buddy) usable() *Buddy {
	if b == nil {
		panic(errNil)
	}
	b.origin.refuseCopy()
	return b
}

// blockFor returns the size of the block that serves size > 0 units. That is
// negative if it overflows.
func (b *Buddy) blockFor(size int64) int64 {
	return 1 << (bits.Len64(uint64(max(size, b.minBlock)-1)) & 63)
}

// Alloc implements [Allocator].
func (b *Buddy) Alloc(size int64) (offset int64, ok bool) {
	b.usable()
	if size <= 0 {
		return 0, size == 0
	}
	block := b.blockFor(size)
	hole, offset, ok := b.lowest(block)
	if ok {
		b.holes.take(hole, offset, offset+block)
		b.blocks.add(offset, block)
	}
	return offset, ok
}

// Find implements [Allocator].
func (b *Buddy) Find(size int64) (offset int64, ok bool) {
	b.usable()
	if size <= 0 {
		return 0, size == 0
	}
	_, offset, ok = b.lowest(b.blockFor(size))
	return offset, ok
}

func (b *Buddy) lowest(block int64) (hole cursor, offset int64, ok bool) {
	if block < 0 || block > b.holes.free {
		return hole, 0, false
	}
	start, end := b.holes.tail, b.holes.size
	if b.treap.hasRoom(block) {
		hole = b.treap.lowest(&b.holes.list, block)
		start, end = b.holes.at(hole).key, b.holes.at(hole).value
	}
	padding := -start & (block - 1)
	if end-start-padding < block {
		return hole, 0, false
	}
	return hole, start + padding, true
}

// AllocAt implements [Allocator]. An offset that is not a multiple of the
// rounded size is [memyard.ErrInvalidArgument].
func (b *Buddy) AllocAt(offset, size int64) error {
	b.usable()
	if !isProper(offset, size, b.holes.size) {
		return improperRange(offset, size, b.holes.size, memyard.ErrInvalidArgument)
	}
	block := b.blockFor(size)
	if block < 0 || offset&(block-1) != 0 {
		return fmt.Errorf("extent: %w: a block for %d units cannot start at %d", memyard.ErrInvalidArgument, size, offset)
	}
	err := b.holes.allocAt(offset, block)
	if err == nil {
		b.blocks.add(offset, block)
	}
	return err
}

// Free implements [Allocator]. size is any that rounds up to the block's. Part
// of a block, or more than one, is [memyard.ErrInvalidFree].
func (b *Buddy) Free(offset, size int64) error {
	b.usable()
	if !isProper(offset, size, b.holes.size) {
		return improperRange(offset, size, b.holes.size, memyard.ErrInvalidFree)
	}
	group, block := b.blocks.find(offset)
	if block == 0 {
		return alreadyFree(offset, size)
	}
	if block != b.blockFor(size) || offset&(block-1) != 0 {
		return fmt.Errorf("extent: %w: %d units at %d are not the block of %d at %d",
			memyard.ErrInvalidFree, size, offset, block, offset&-block)
	}
	b.blocks.remove(group, offset, block)
	return b.holes.give(offset, block)
}

// BlockAt returns the allocated block that holds offset, if there is one.
func (b *Buddy) BlockAt(offset int64) (start, size int64, ok bool) {
	b.usable()
	if !isProper(offset, 1, b.holes.size) {
		return 0, 0, false
	}
	_, block := b.blocks.find(offset)
	return offset & -block, block, block != 0
}

// FreeSize implements [Allocator].
func (b *Buddy) FreeSize() int64 { return b.usable().holes.free }

// FreeRanges implements [Allocator]. Free blocks that touch are one range, even
// if they are not buddies.
func (b *Buddy) FreeRanges() iter.Seq2[int64, int64] { return b.usable().holes.ranges }
