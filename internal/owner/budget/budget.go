package budget

import (
	"errors"
	"fmt"
	"math"
	"sync/atomic"

	"github.com/memyard/memyard/internal/sys/invariant"
)

// ErrOutOfMemory is memyard.ErrOutOfMemory.
var ErrOutOfMemory = errors.New("out of memory")

// A Node counts bytes against a limit. The nil Node accepts every charge. Its
// counters and lists cover the nodes below it too.
type Node struct {
	parent   *Node
	limit    int64
	used     atomic.Int64
	reserved atomic.Int64 // the part of used that came from Reserve
	claimed  atomic.Int64 // bytes that only the holders of claims may charge

	caches     atomic.Pointer[[]*Member] // replaced under mu, never changed
	contention contention
	collection collection

	mu     invariant.Mutex[invariant.Leaf]
	idle   *idleLink // the members that may have idle memory
	claims []*claim  // of the whole tree, oldest first; only a root has any
}

// New returns a node whose charges also go to parent, which may be nil.
func New(parent *Node, limit int64) *Node {
	return &Node{parent: parent, limit: limit}
}

// Used returns the bytes charged.
func (l *Node) Used() int64 { return l.used.Load() }

// Limit returns the most that can be charged.
func (l *Node) Limit() int64 { return l.limit }

// LowestLimit returns the lowest limit of l and its ancestors, and for the nil Node
// math.MaxInt64.
//
//go:norace
func (l *Node) LowestLimit() int64 {
	lowest := int64(math.MaxInt64)
	for ; l != nil; l = l.parent {
		lowest = min(lowest, l.limit)
	}
	return lowest
}

// Room returns the least that is unused in l or any budget above it, or math.MaxInt64.
//
//go:norace
func (l *Node) Room() int64 {
	room := int64(math.MaxInt64)
	for ; l != nil; l = l.parent {
		room = min(room, l.limit-l.Used())
	}
	return room
}

// Reserve charges n bytes that belong to no member, taking memory back if it must.
func (l *Node) Reserve(n int64) error {
	if spent := l.charge(n, nil, nil); spent != nil {
		spent.asker = &Member{node: l}
		if err := Retry(spent, OneCharge, func() error { return spent.asker.Charge(n, nil) }); err != nil {
			return err
		}
	}
	for ; l != nil; l = l.parent {
		l.reserved.Add(n)
	}
	return nil
}

// Release undoes Reserve. If fewer than n bytes are reserved, it changes nothing and
// returns how many are.
func (l *Node) Release(n int64) (reserved int64, ok bool) {
	if l == nil {
		return 0, true
	}
	for {
		if reserved = l.reserved.Load(); n > reserved {
			return reserved, false
		}
		if l.reserved.CompareAndSwap(reserved, reserved-n) {
			break
		}
	}
	if reserved, ok = l.parent.Release(n); ok {
		invariant.NotNegative(l.used.Add(-n), "the bytes of a budget")
	} else {
		l.reserved.Add(n)
	}
	return reserved, ok
}

// charge adds n to l and its ancestors, or to none. It leaves out paid and its
// ancestors, which are charged for these bytes by another route.
//
//go:norace
func (l *Node) charge(n int64, paid *Node, by *Member) *spentError {
	// Looking first keeps a charge that an ancestor will refuse from filling a child
	// for a moment, which would make a smaller charge fail.
	for at := l; at.counts(paid); at = at.parent {
		if used := at.used.Load(); !at.hasRoom(n, used, by) {
			return &spentError{node: at, paid: paid, asked: n, used: used}
		}
	}
	for at := l; at.counts(paid); {
		used := at.used.Load()
		if !at.hasRoom(n, used, by) {
			l.refund(n, at)
			return &spentError{node: at, paid: paid, asked: n, used: used}
		}
		if at.used.CompareAndSwap(used, used+n) {
			at = at.parent
		}
	}
	return nil
}

// hasRoom reports whether by, which is nil for Reserve, may charge n bytes.
//
//go:norace
func (l *Node) hasRoom(n, used int64, by *Member) bool {
	switch free := l.limit - used; {
	case n > free:
		return false
	case n == 0 || by != nil && by.attempting.Load() > 0:
		return true
	default:
		return l.claimed.Load()+by.leavesFree(l) <= free-n
	}
}

// refund takes n from l and its ancestors, leaving out paid and its ancestors.
//
//go:norace
func (l *Node) refund(n int64, paid *Node) {
	for ; l.counts(paid); l = l.parent {
		invariant.NotNegative(l.used.Add(-n), "the bytes of a budget")
	}
}

// counts reports whether l is charged for bytes that paid is charged for already.
//
//go:norace
func (l *Node) counts(paid *Node) bool { return l != nil && !paid.isUnder(l) }

//go:norace
func (l *Node) isUnder(ancestor *Node) bool {
	for l != nil && l != ancestor {
		l = l.parent
	}
	return l != nil
}

func (l *Node) root() *Node {
	for l.parent != nil {
		l = l.parent
	}
	return l
}

// HasRoomAgain reports whether err came from a node that would now take the charge.
func HasRoomAgain(err error) bool {
	spent, ok := errors.AsType[*spentError](err)
	return ok && spent.node.hasRoom(spent.asked, spent.node.Used(), spent.asker)
}

// A spentError is a charge that failed.
type spentError struct {
	asker       *Member
	node, paid  *Node
	asked, used int64
}

func (e *spentError) Error() string {
	return fmt.Sprintf("%v: budget spent: %d more bytes needed with %d of %d in use; free some or raise the limit, and call a Try form where running out is expected",
		ErrOutOfMemory, e.asked, e.used, e.node.limit)
}

func (e *spentError) Unwrap() error { return ErrOutOfMemory }
