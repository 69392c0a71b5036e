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
)

// A sizeClass describes the spans for one size of small block.
type sizeClass struct {
	size       int
	pages      int    // in a span
	blocks     int    // in a span
	units      int    // of states that a span needs
	batch      int    // half of the most that a bin holds
	sentinel   int    // the index in cache.blocks below the bin
	reciprocal uint16 // turns an offset in a span into a block's index
}

// A reciprocal is 1<<reciprocalShift over the size. It divides the offset of any
// block exactly, in spans of up to that many bytes.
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
	reciprocal := (1<<reciprocalShift-1)/uint64(size) + 1
	// A bad pointer into the span's unused tail must lead to one of its states too.
	lastIndex := int(uint64(pages*pageSize-1) * reciprocal >> reciprocalShift)
	return sizeClass{
		size:       size,
		pages:      pages,
		blocks:     pages * pageSize / size,
		units:      lastIndex/unitBlocks + 1,
		batch:      min(max(32<<10/size, 2), maxBatch),
		reciprocal: uint16(reciprocal),
	}
}

// classOf returns the class for a size from 1 to maxSmall.
func classOf(n int) int { return int(classBySize[uint(n-1)/minAlign]) }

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
