package malloc

// A pageWord says what a page is used for, in one word that a free reads without
// a lock. The fields lie where they take the fewest instructions to use:
//
//	reciprocal : 16 | unused : 8 | first unit : 12 | unused : 6 | first page : 6 | shard : 8 | retired : 1 | class : 7
//
// A free page keeps the word of its last use, which lets a double free be told
// from an invalid one.
type pageWord uint64

const (
	retired    = 1 << 7      // the span is gone
	largeClass = retired - 1 // the page is part of a large or huge block, or last was
)

func spanWord(class, firstPage, shard, firstUnit int) pageWord {
	return pageWord(classes[class].reciprocal)<<48 | pageWord(firstUnit)<<28 |
		pageWord(firstPage<<pageShift|shard<<8|class)
}

func largeWord(firstPage int) pageWord { return pageWord(firstPage<<pageShift | largeClass) }

func (w pageWord) isSmall() bool  { return uint8(w)-1 < classCount-1 }
func (w pageWord) class() int     { return int(w % retired) }
func (w pageWord) shard() int     { return int(uint8(w >> 8)) }
func (w pageWord) firstPage() int { return int(w >> pageShift % segmentPages) }
func (w pageWord) firstUnit() int { return int(w >> 28 % unitCount) }

// spanOffset turns an offset in the segment into one in the page's span.
func (w pageWord) spanOffset(offset uintptr) uintptr {
	return offset - uintptr(w)&(segmentSize-pageSize)
}

// stateIndex returns which of the segment's states belongs to the block at offset.
func (w pageWord) stateIndex(offset uintptr) uintptr {
	return uintptr(uint64(w.spanOffset(offset))*uint64(w>>48)>>reciprocalShift + uint64(w>>22)%(unitCount*unitBlocks))
}
