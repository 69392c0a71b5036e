package budget

import (
	"cmp"
	"slices"

	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// TrimAll has every owner in the process give up its idle memory.
func TrimAll() {
	if invariant.Enabled {
		defer invariant.EndCallOut(invariant.CallOut())
	}
	pass := trimPass{node: &process, mayFlush: true, isEnough: func() bool { return false }}
	pass.run()
}

// A trimPass asks each member of one node for its idle memory, once.
type trimPass struct {
	node     *Node
	mayFlush bool
	isEnough func() bool // ends the pass early

	asked   []*Member
	flushed bool    // whether it waited for pinned goroutines
	overlap []trims // that other passes had begun when this one ended
}

// trims names the first count trims of a member.
type trims struct {
	member *Member
	count  int64
}

func (t trims) haveEnded() bool { return t.member.trimsEnded.Load() >= t.count }

func (p *trimPass) run() {
	isComplete := false
	defer func() { p.end(isComplete) }() // a Backing's Free may panic
	if p.trimBacked() && p.trimEach(p.idleMembers(false)) && p.mayFlush && !p.isEnough() {
		p.flush()
		isComplete = true
	}
}

// deepestBacking is through how many layers of Backings one pass follows idle memory.
const deepestBacking = 8

// trimBacked trims the owners that free into a Backing. That makes memory idle in the
// Backing, which is older and may have a Backing itself. So it goes from the newest
// to the oldest, and again for those that have noted idle memory meanwhile.
func (p *trimPass) trimBacked() (goOn bool) {
	for layer := range deepestBacking {
		members := slices.DeleteFunc(p.idleMembers(true), func(m *Member) bool {
			return layer > 0 && (!m.NotesIdle || !m.mayBeIdle.Load())
		})
		if len(members) == 0 {
			break
		}
		slices.SortFunc(members, func(x, y *Member) int { return cmp.Compare(y.serial, x.serial) })
		if !p.trimEach(members) {
			return false
		}
	}
	return true
}

func (p *trimPass) idleMembers(backed bool) []*Member {
	members := slices.DeleteFunc(p.node.idleMembers(), func(m *Member) bool { return m.Backed != backed })
	slices.Reverse(members) // those that have been idle for longest come first
	return members
}

func (p *trimPass) trimEach(members []*Member) (goOn bool) {
	for _, m := range members {
		if p.isEnough() {
			return false
		}
		p.asked = append(p.asked, m)
		m.trimsBegun.Add(1)
		m.trim()
	}
	return true
}

// trim clears the mark first, so that memory which becomes idle meanwhile sets it again.
func (m *Member) trim() {
	if m.NotesIdle {
		m.mayBeIdle.Store(false)
	}
	m.Trim()
}

func (p *trimPass) flush() {
	var flushing []*Member
	var finishes []func()
	for _, m := range p.asked {
		if m.Flush == nil {
			continue
		}
		if finish := m.Flush(); finish != nil {
			flushing, finishes = append(flushing, m), append(finishes, finish)
		}
	}
	if p.flushed = len(flushing) > 0; p.flushed {
		xunsafe.Quiesce()
	}
	for _, finish := range finishes {
		finish()
	}
	for _, m := range flushing {
		m.trim()
	}
}

func (p *trimPass) end(isComplete bool) {
	for _, m := range p.asked {
		if m.Flush != nil && !isComplete {
			m.mayBeIdle.Store(true) // its processor caches may still hold blocks
		}
		m.trimsEnded.Add(1)
	}
	for _, m := range p.asked {
		if others := (trims{m, m.trimsBegun.Load()}); !others.haveEnded() {
			p.overlap = append(p.overlap, others)
		}
		m.updateLinks()
	}
}

// mostIdle returns an upper bound on what trimming the members of l could free.
func (l *Node) mostIdle() (sum int64) {
	for _, m := range l.idleMembers() {
		idle := m.Held()
		if m.Idle != nil {
			idle = max(m.Idle(), 0)
		}
		if m.Backed && idle > 0 {
			// A few bytes that it frees may be all that keeps a large chunk of its Backing.
			return l.limit
		}
		sum += idle
	}
	return sum
}
