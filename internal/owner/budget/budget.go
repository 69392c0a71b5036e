// Package budget is the tree of counters behind memyard.Budget, with the parts
// that only allocators need: charging under a lock, and being asked for idle
// memory.
package budget

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/memyard/memyard/internal/owner/registry"
	"github.com/memyard/memyard/internal/sys/invariant"
)

// ErrOutOfMemory is memyard.ErrOutOfMemory.
var ErrOutOfMemory = errors.New("out of memory")

// A Node counts bytes against a limit. The nil Node accepts every charge.
type Node struct {
	parent *Node
	limit  int64
	used   atomic.Int64

	mu      invariant.Mutex[invariant.BudgetMembers]
	members map[*registry.Owner]struct{} // of this ledger and all below it
}

// New returns a ledger whose charges also go to parent, which may be nil.
func New(parent *Node, limit int64) *Node {
	return &Node{parent: parent, limit: limit}
}

// Used returns the bytes charged.
func (l *Node) Used() int64 { return l.used.Load() }

// Limit returns the most that can be charged.
func (l *Node) Limit() int64 { return l.limit }

// Charge adds n to l and its ancestors, or to none. It leaves out paid and its
// ancestors, which have been charged for these bytes by another route. It takes
// no lock and calls no allocator.
//
//go:norace
func (l *Node) Charge(n int64, paid *Node) error {
	if l == nil || paid.isUnder(l) {
		return nil
	}
	for {
		used := l.used.Load()
		if n > l.limit-used {
			return &spentError{ledger: l, asked: n, used: used}
		}
		if l.used.CompareAndSwap(used, used+n) {
			break
		}
	}
	err := l.parent.Charge(n, paid)
	if err != nil {
		l.used.Add(-n)
	}
	return err
}

// Refund undoes Charge(n, paid).
//
//go:norace
func (l *Node) Refund(n int64, paid *Node) {
	for ; l != nil && !paid.isUnder(l); l = l.parent {
		l.used.Add(-n)
	}
}

//go:norace
func (l *Node) isUnder(ancestor *Node) bool {
	for l != nil && l != ancestor {
		l = l.parent
	}
	return l != nil
}

// Join has o asked for its idle memory when l or an ancestor is spent.
func (l *Node) Join(o *registry.Owner) {
	for ; l != nil; l = l.parent {
		l.mu.Lock()
		if l.members == nil {
			l.members = make(map[*registry.Owner]struct{})
		}
		l.members[o] = struct{}{}
		l.mu.Unlock()
	}
}

// Leave undoes Join.
func (l *Node) Leave(o *registry.Owner) {
	for ; l != nil; l = l.parent {
		l.mu.Lock()
		delete(l.members, o)
		l.mu.Unlock()
	}
}

// Retry answers err, the failure of attempt, by having allocators give up idle
// memory and calling attempt again. That may get past one budget only to meet an
// outer one or the OS, so it goes on until those who could help have been asked.
func Retry(err error, attempt func() error) error {
	var asked *Node
	for err != nil {
		spent, isBudget := errors.AsType[*spentError](err)
		if isBudget && asked != nil && spent.ledger.isUnder(asked) || !Reclaim(err) {
			break
		}
		if err = attempt(); !isBudget {
			break
		}
		asked = spent.ledger
	}
	return err
}

// Reclaim answers a failed allocation by having allocators give up idle memory:
// those under the spent ledger if err came from Charge, and all of them if the
// OS refused. It reports whether a second attempt could succeed.
func Reclaim(err error) bool {
	spent, ok := errors.AsType[*spentError](err)
	if !ok {
		registry.Trim(registry.Owners())
		return true
	}
	l := spent.ledger
	if spent.asked > l.limit {
		return false
	}
	l.mu.Lock()
	members := slices.Collect(maps.Keys(l.members))
	l.mu.Unlock()
	// All are asked, because the next step of the same
	// allocation may need more than this charge did.
	registry.Trim(members)
	return true
}

// HasRoomAgain reports whether err came from a ledger that would now take the charge.
func HasRoomAgain(err error) bool {
	spent, ok := errors.AsType[*spentError](err)
	return ok && spent.asked <= spent.ledger.limit-spent.ledger.Used()
}

type spentError struct {
	ledger      *Node
	asked, used int64
}

func (e *spentError) Error() string {
	return fmt.Sprintf("%v: budget spent: %d more bytes needed with %d of %d in use",
		ErrOutOfMemory, e.asked, e.used, e.ledger.limit)
}

func (e *spentError) Unwrap() error { return ErrOutOfMemory }
