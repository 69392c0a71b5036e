package malloc

import "math/bits"

const (
	minAlign = 16
	maxSmall = 32 << 10

	// classCount includes class 0, which no block has. Sizes step by 16 up to
	// 256 and by an eighth of each power of two after that.
	classCount = 73

	// maxBatch is the most blocks that move between a cache and a shard at once.
	maxBatch = 128

	// Spans of blocks above leastShared bytes are shared by several processors, because
	// a set for each would keep too much memory committed. So that those processors do
	// not write to one cache line, such a block uses only every 16th state.
	leastShared  = 4 << 10
	sharedSpread = 4
)

// A sizeClass describes the spans for one size of small block.
type sizeClass struct {
	size       int
	pages      int    // in a span
	blocks     int    // in a span
	units      int    // of states that a span needs
	batch      int    // half of the most that a bin holds
	sentinel   int    // the index in cache.blocks below the bin
	spread     uint8  // a block's index in its span, shifted left by this, is that of its state
	reciprocal uint16 // turns an offset in a span into the index of a state
}

// A reciprocal has reciprocalShift bits after the point. It divides the offset of any
// block exactly, in spans of up to 1<<reciprocalShift bytes.
const reciprocalShift = 19

var (
	classes     [classCount]sizeClass
	classBySize [maxSmall / minAlign]uint8
)

func init() {
	size, sentinel := 0, 0
	for class := 1; class < classCount; class++ {
		previous := size
		size += max(minAlign, 1<<bits.Len(uint(size))/16)
		classes[class] = newSizeClass(size)
		classes[class].sentinel = sentinel
		sentinel += 2*classes[class].batch + 1
		for i := previous / minAlign; i < size/minAlign; i++ {
			classBySize[i] = uint8(class)
		}
	}
}

func newSizeClass(size int) sizeClass {
	pages := 1
	for pages*pageSize/size < 8 || pages*pageSize%size > pages*pageSize/32 {
		pages++
	}
	var spread uint8
	if size > leastShared {
		spread = sharedSpread
	}
	reciprocal := (uint64(1)<<(reciprocalShift+spread)-1)/uint64(size) + 1
	// A bad pointer into the span's unused tail must lead to one of its states too.
	lastIndex := int(uint64(pages*pageSize-1) * reciprocal >> reciprocalShift)
	return sizeClass{
		size:       size,
		pages:      pages,
		blocks:     pages * pageSize / size,
		units:      lastIndex/unitBlocks + 1,
		batch:      min(max(32<<10/size, 2), maxBatch),
		spread:     spread,
		reciprocal: uint16(reciprocal),
	}
}

// blocksInUnit returns a bit for each state of a span's unit that belongs to a block.
func (c *sizeClass) blocksInUnit(unit int) uint64 {
	const everySixteenth = 0x0001_0001_0001_0001
	mask := runMask(0, min(max(c.blocks<<c.spread-unit*unitBlocks, 0), unitBlocks))
	if c.spread != 0 {
		mask &= everySixteenth
	}
	return mask
}

// classOf returns the class for a size from 1 to maxSmall.
func classOf(n int) int { return int(classBySize[uint(n-1)%maxSmall/minAlign]) }

// alignedClassOf returns the smallest class whose blocks hold n bytes and all
// start on a multiple of align, or 0 if a large block is needed.
func alignedClassOf(n, align int) int {
	if n > maxSmall || align > maxSlack {
		return 0
	}
	class := classOf(n)
	for classes[class].size&(align-1) != 0 {
		class++
	}
	return class
}
