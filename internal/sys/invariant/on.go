//go:build invariants

package invariant

import (
	"fmt"
	"os"
	"reflect"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/memyard/memyard/internal/sys/gid"
)

// Enabled reports whether this build has the invariants tag.
const Enabled = true

type goroutine struct {
	isPinned bool
	held     []*HeldMutex
	outside  int // held[:outside] belong to owners further up the stack
}

var goroutines sync.Map // gid.ID to *goroutine

// current takes no lock once the goroutine is known, as a pinned one is.
func current() *goroutine {
	id := gid.Current()
	if g, ok := goroutines.Load(id); ok {
		return g.(*goroutine)
	}
	g := &goroutine{held: make([]*HeldMutex, 0, 64)}
	goroutines.Store(id, g)
	return g
}

// Mutex is a lock whose place in the lock order is R.
type Mutex[R Rank] struct{ HeldMutex }

// A HeldMutex is a [Mutex] of any rank, which can only be unlocked.
type HeldMutex struct {
	mu     sync.Mutex
	rank   Rank
	holder *goroutine
}

// Held returns m without its rank.
func Held[R Rank](m *Mutex[R]) *HeldMutex { return &m.HeldMutex }

// Lock waits for m, after checking that the goroutine may.
func (m *Mutex[R]) Lock() {
	var rank R
	g := current()
	if g.isPinned {
		fail("waits for the lock " + nameOf(rank) + " while pinned")
	}
	for i, held := range g.held {
		inOrder := held.rank.order() < rank.order() || held.rank == Rank(rank) && rank.allowsSeveral()
		if held == &m.HeldMutex || i >= g.outside && !inOrder {
			fail("waits for the lock " + nameOf(rank) + " while holding " + nameOf(held.rank))
		}
	}
	m.mu.Lock()
	m.noteHeld(g, rank)
}

func nameOf(rank Rank) string { return reflect.TypeOf(rank).Name() }

// TryLock takes m if that needs no waiting.
func (m *Mutex[R]) TryLock() bool {
	if !m.mu.TryLock() {
		return false
	}
	var rank R
	m.noteHeld(current(), rank)
	return true
}

func (m *HeldMutex) noteHeld(g *goroutine, rank Rank) {
	m.holder, m.rank = g, rank
	g.held = append(g.held, m)
}

// Unlock releases m, on the goroutine that took it.
func (m *HeldMutex) Unlock() {
	g := current()
	if m.holder != g {
		fail("releases a lock that it does not hold")
	}
	i := slices.Index(g.held, m)
	g.held, m.holder = slices.Delete(g.held, i, i+1), nil
	m.mu.Unlock()
}

// CallOut marks the start of a call to another owner, and [EndCallOut] its end.
// Only outer locks may be held, and the order starts afresh for the callee.
// That cannot deadlock: a Backing is older than the owner that calls it, and a
// Trim waits for no lock that is held across such a call.
func CallOut() (mark int) {
	MayBlock("calls another owner")
	g := current()
	for _, held := range g.held[g.outside:] {
		if held.rank.order() >= (firstInner{}).order() {
			fail("calls another owner while holding the lock " + nameOf(held.rank))
		}
	}
	mark, g.outside = g.outside, len(g.held)
	return mark
}

// EndCallOut takes the result of CallOut.
func EndCallOut(mark int) { current().outside = mark }

// MayBlock marks something that must not be done while pinned.
func MayBlock(what string) {
	if current().isPinned {
		fail(what + " while pinned")
	}
}

// Pinning is called just before the goroutine is pinned.
func Pinning() {
	MayBlock("pins again")
	current().isPinned = true
}

// Unpinned is called just after the goroutine is unpinned.
func Unpinned() {
	g := current()
	Check(g.isPinned, "only a pinned goroutine unpins")
	g.isPinned = false
}

// Check fails unless a rule holds.
func Check(holds bool, rule string) {
	if !holds {
		fail("breaks the rule: " + rule)
	}
}

// NotNegative fails if a counter is below zero.
func NotNegative[N int | int32 | int64](value N, counter string) {
	if value < 0 {
		fail(fmt.Sprintf("takes %s to %d", counter, value))
	}
}

// fail prints through the runtime, since os.Stderr has a lock and the goroutine
// may be pinned.
func fail(what string) {
	println("memyard: invariant violated: a goroutine", what)
	println(string(debug.Stack()))
	os.Exit(2)
}
