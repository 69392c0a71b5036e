package memvet

import (
	"hash/maphash"
	"maps"

	"golang.org/x/tools/go/ssa"
)

// A role is how a value relates to the subject.
type role uint8

const (
	unrelated role = iota
	failure        // the error of the call that allocated it, which is nil on this path
	size           // its length or capacity, taken not to be zero
	verdict        // the error of the last call that it was lent to

	// The remaining roles refer to its memory.
	holder // a struct, slice, map or closure that contains one of those below
	grown  // what the built-in append may have moved to the Go heap
	view   // points into it
	prefix // a slice with its start and capacity
	whole
)

// An alias is what is known of one place.
type alias struct {
	role      role
	endedBy   *call           // what made its memory stale, or nil
	mark      ssa.Value       // the arena's latest mark when the view was made
	storedBy  ssa.Instruction // what put it in its place in memory
	grownBy   ssa.Instruction
	succeeded bool // of a call's results: its error is nil on this path
	hasView   bool // of a holder: it has more than the subject itself, which a reset leaves valid
}

func (a alias) refers() bool  { return a.role >= holder }
func (a alias) isBlock() bool { return a.role >= prefix }

// as returns an alias that is derived from a in the given role.
func (a alias) as(r role) alias {
	switch {
	case !a.refers():
		return alias{}
	case a.role == holder, a.role == grown:
		return a
	}
	a.role, a.hasView, a.succeeded = r, r == holder && a.role == view, false
	return a
}

// A state is what one path knows of the subject.
type state struct {
	aliases map[place]alias
	facts   map[*condition]bool
	progress
}

type progress struct {
	settled bool // it is given back or handed on, so it cannot leak
	empty   bool // it is a chain that has no memory yet
	merged  bool // the path has joined one that did not allocate it

	freedBy      *call
	deferred     *call
	deferredFrom ssa.Value // the variable that a deferred closure will read it from
	mark         ssa.Value

	lentTo       ssa.Instruction // the last call that may have kept it
	loanWentWell bool            // and no result of that call may say that it did not

	sharedBy    ssa.Instruction // a go statement or send, with no waiting since
	sharedArena bool            // and that goroutine uses the arena without waiting
}

func (s *state) clone() *state {
	return &state{maps.Clone(s.aliases), maps.Clone(s.facts), s.progress}
}

// hash sums its entries, so their order does not matter. A collision would only
// leave a path unexplored.
func (s *state) hash(seed maphash.Seed) uint64 {
	type entry struct {
		place place
		alias alias
	}
	type fact struct {
		condition *condition
		holds     bool
	}
	sum := maphash.Comparable(seed, s.progress)
	for p, a := range s.aliases {
		sum += maphash.Comparable(seed, entry{p, a})
	}
	for c, holds := range s.facts {
		sum += maphash.Comparable(seed, fact{c, holds})
	}
	return sum
}

func (s *state) aliasOf(v ssa.Value) alias { return s.aliases[place{base: v}] }

// contentsOf returns v's alias, or a holder if the subject is reached through v.
func (s *state) contentsOf(v ssa.Value) alias {
	if a := s.aliasOf(v); a.refers() {
		return a
	}
	return s.behind(placeOf(v))
}

// behind returns a holder for the aliases that are reached through a place. It is
// stale if any of them is.
func (s *state) behind(through place) alias {
	var found alias
	for p, a := range s.aliases {
		if !a.refers() || a.storedBy == nil || a.role == grown || !p.isBehind(through) {
			continue
		}
		found.role, found.hasView = holder, found.hasView || a.role == view || a.hasView
		if found.endedBy == nil || a.endedBy != nil && a.endedBy.instr.Pos() < found.endedBy.instr.Pos() {
			found.endedBy = a.endedBy
		}
	}
	return found
}

func (s *state) set(p place, a alias) {
	if a.role != unrelated {
		s.aliases[p] = a
	}
}

// define gives v its value, which in a loop replaces that of the previous iteration.
func (s *state) define(v ssa.Value, a alias) {
	s.forget(func(p place) bool { return p.base == v })
	s.set(place{base: v}, a)
}

// forget drops the aliases at some places, and the facts that depend on them.
func (s *state) forget(gone func(place) bool) {
	maps.DeleteFunc(s.aliases, func(p place, _ alias) bool { return gone(p) })
	maps.DeleteFunc(s.facts, func(c *condition, _ bool) bool { return c.dependsOn(gone) })
}

func (s *state) isReachable() bool {
	for _, a := range s.aliases {
		if a.refers() {
			return true
		}
	}
	return false
}

// end makes the memory that c ends stale.
func (s *state) end(c *call) {
	endsSubject := c.does(frees) && !c.does(byHandle)
	for p, a := range s.aliases {
		switch {
		case !a.refers(), a.endedBy != nil, a.role == grown:
		case !endsSubject && a.role != view && !a.hasView:
		case c.does(rewinds) && a.mark != c.target():
		default:
			a.endedBy = c
			s.aliases[p] = a
		}
	}
}
