package malloc

import (
	"sync/atomic"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// The state of a small block is 0 while it is free. While it is live it is
//
//	offset in the segment / 16 : 18 | watched : 1 | class size - size + 1 : 13
//
// States lie in a mapping that holds nothing else, and only a segment's own
// blocks use it. So a state that names an offset proves that a live block starts
// exactly there, even if the page word that led to it was out of date. That is
// what makes a bad free safe while spans come and go.
const (
	stateOffsetShift = 32 - segmentShift
	stateWatched     = 1 << 13 // the free must take the slow path
	maxSlack         = stateWatched - 2
)

func liveState(addr uintptr, slack int) uint32 {
	return uint32(addr)<<stateOffsetShift + uint32(slack) + 1
}

// slackOf undoes liveState. It gives more than maxSlack unless state is that of
// a live and unwatched block at addr.
func slackOf(state uint32, addr uintptr) uint32 {
	return state - uint32(addr)<<stateOffsetShift - 1
}

// A smallBlock is a block with the address of its state, so that handing it out
// needs no look-up.
type smallBlock struct {
	addr, stateAddr uintptr
}

func (b smallBlock) state() *atomic.Uint32 { return (*atomic.Uint32)(xunsafe.Pointer(b.stateAddr)) }

// markLive needs no atomic store: until the block is handed out, its state is
// touched only by bad frees, which fail on the 0 that they read.
func (b smallBlock) markLive(slack int) {
	*(*uint32)(xunsafe.Pointer(b.stateAddr)) = liveState(b.addr, slack)
}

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
