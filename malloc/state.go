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

// markLive records a block whose size is slack bytes below that of its class. It needs
// no atomic store: until the block is handed out, only a bad free touches its state,
// and that writes nothing while it reads 0.
func (b smallBlock) markLive(slack int) {
	if xunsafe.RaceEnabled { // the detector would not know that
		b.state().Store(liveState(b.addr, slack))
	} else {
		*(*uint32)(xunsafe.Pointer(b.stateAddr)) = liveState(b.addr, slack)
	}
}
