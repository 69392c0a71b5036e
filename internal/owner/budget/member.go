package budget

import (
	"slices"
	"sync/atomic"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Hooks are how memory is taken back from a member. account.Options states what each
// must do. All may be nil, but Trim is needed for Idle and Flush to be used.
type Hooks struct {
	Trim      func()
	NotesIdle bool
	Idle      func() int64
	Flush     func() (finish func())
	Evict     func(n int64) (freed int64, busy bool)

	Held      func() int64 // all that the member has charged; needed with Trim
	Evictable func() int64 // the part that Evict could free; needed with Evict
	Backed    bool         // it frees into another owner
}

// A Member is one owner's place in a tree of budgets. Any goroutine may call it.
type Member struct {
	node         *Node
	attempting   atomic.Int32 // calls of Retry whose attempt may use claimed bytes now
	mayBeIdle    atomic.Bool
	collected    *collected // nil unless the collector ends its charge
	*reclaimable            // nil for an owner that gives nothing back
}

// A reclaimable is the part of a Member that only owners with hooks need.
type reclaimable struct {
	Hooks
	links  []idleLink
	serial uint64 // a Backing joins before the owners built on it

	trimsBegun, trimsEnded atomic.Int64

	hasEvictedForOthers atomic.Bool  // whether it has ever evicted for another
	askedAt             atomic.Int64 // when it last tried to charge, once it has evicted for another
	admittedUntil       atomic.Int64 // see admittedFor
}

// An idleLink is a member's link in one node's idle list. It is guarded by node.mu, which
// NoteIdle hides from the race detector, so whatever touches it is go:norace.
type idleLink struct {
	member         *Member
	node           *Node
	prev, next     *idleLink
	isListed, left bool
}

// process has every member that can trim, for when the OS refuses. Nothing is
// charged to it.
var process Node

var lastSerial atomic.Uint64

// Init makes m charge node, which may be nil.
func (m *Member) Init(node *Node) { m.node = node }

// Node returns what m charges.
//
//go:norace
func (m *Member) Node() *Node { return m.node }

// Charge adds n to m's node and its ancestors, or to none. It leaves out paid and its
// ancestors, which are charged for these bytes by another route. It takes no lock and
// calls no owner.
//
//go:norace
func (m *Member) Charge(n int64, paid *Node) error {
	if m.node == nil {
		return nil
	}
	if m.isCache() && m.hasEvictedForOthers.Load() {
		m.askedAt.Store(now())
	}
	spent := m.node.charge(n, paid, m)
	if spent != nil {
		spent.asker = m
		return spent
	}
	if m.collected != nil {
		m.countCollected(n)
	}
	return nil
}

// Refund undoes Charge.
//
//go:norace
func (m *Member) Refund(n int64, paid *Node) {
	if m.node.refund(n, paid); m.collected != nil {
		m.countCollected(-n)
	}
}

//go:norace
func (m *Member) isCache() bool { return m.reclaimable != nil && m.Evict != nil }

// Join has the hooks called when m's node or an ancestor is spent. The same goes for
// paid, the node of m's Backing, which m's idle chunks spend too.
func (m *Member) Join(hooks Hooks, paid *Node) {
	m.reclaimable = &reclaimable{Hooks: hooks, serial: lastSerial.Add(1)}
	m.links = append(m.links, idleLink{member: m, node: &process})
	for l := m.node; l.counts(paid); l = l.parent {
		m.links = append(m.links, idleLink{member: m, node: l})
	}
	for l := paid; l != nil; l = l.parent {
		m.links = append(m.links, idleLink{member: m, node: l})
	}
	if !hooks.NotesIdle {
		m.mayBeIdle.Store(true)
	}
	for i := range m.links {
		s := &m.links[i]
		s.node.mu.Lock()
		s.update()
		if m.isCache() && s.node != &process {
			s.node.caches.Store(new(append(slices.Clip(s.node.cacheList()), m)))
		}
		s.node.mu.Unlock()
	}
}

// Leave undoes Join and MarkCollected, if that is still to do.
//
//go:norace
func (m *Member) Leave() {
	if m.collected != nil {
		root := m.node.root()
		root.mu.Lock()
		m.dropTicket(root)
		root.mu.Unlock()
	}
	if m.reclaimable == nil {
		return
	}
	for i := range m.links {
		s := &m.links[i]
		s.node.mu.Lock()
		s.left = true
		s.update()
		if m.isCache() {
			s.node.removeCache(m)
		}
		s.node.mu.Unlock()
	}
}

func (l *Node) cacheList() []*Member {
	if list := l.caches.Load(); list != nil {
		return *list
	}
	return nil
}

func (l *Node) removeCache(m *Member) {
	list := l.cacheList()
	if i := slices.Index(list, m); i >= 0 {
		l.caches.Store(new(slices.Concat(list[:i], list[i+1:])))
	}
}

// NoteIdle puts m on the idle lists, unless it is there.
//
//go:norace
func (m *Member) NoteIdle() {
	xunsafe.HideSync()
	if !m.mayBeIdle.Load() {
		m.mayBeIdle.Store(true)
		m.updateLinks()
	}
	xunsafe.ShowSync()
}

// ClearIdle takes m off the idle lists, unless mayBeIdle is true. It counts as a trim, so
// that m stays listed while its mark is clear and the answer is not yet known.
//
//go:norace
func (m *Member) ClearIdle(mayBeIdle func() bool) {
	xunsafe.HideSync()
	defer xunsafe.ShowSync()
	m.trimsBegun.Add(1)
	if m.mayBeIdle.Store(false); mayBeIdle() {
		m.mayBeIdle.Store(true)
	}
	m.trimsEnded.Add(1)
	m.updateLinks()
}

//go:norace
func (m *Member) updateLinks() {
	if m.reclaimable == nil {
		return
	}
	for i := range m.links {
		s := &m.links[i]
		s.node.mu.Lock()
		s.update()
		s.node.mu.Unlock()
	}
}

// update lists or unlists s. A member stays listed while it is being trimmed, so that
// another asker does not overlook the memory that is about to come free.
//
//go:norace
func (s *idleLink) update() {
	m := s.member
	belongs := !s.left && m.Trim != nil && (m.mayBeIdle.Load() || m.trimsEnded.Load() < m.trimsBegun.Load())
	if belongs == s.isListed {
		return
	}
	s.isListed = belongs
	if belongs {
		s.next, s.node.idle = s.node.idle, s
		if s.next != nil {
			s.next.prev = s
		}
		return
	}
	if s.next != nil {
		s.next.prev = s.prev
	}
	if s.prev != nil {
		s.prev.next = s.next
	} else {
		s.node.idle = s.next
	}
	s.prev, s.next = nil, nil
}

// idleMembers returns the members under l that may have idle memory.
//
//go:norace
func (l *Node) idleMembers() (members []*Member) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for s := l.idle; s != nil; s = s.next {
		members = append(members, s.member)
	}
	return members
}
