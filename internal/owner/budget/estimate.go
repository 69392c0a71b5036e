package budget

import (
	"math"

	"github.com/memyard/memyard/internal/sys/invariant"
)

// impossibleAt returns a node that could not take r's charge even if all its idle memory
// went, its collected members were dead and its caches evicted what they may, or nil. It changes nothing.
func (r *request) impossibleAt() *Node {
	for l := r.asker.node; l.counts(r.paid); l = l.parent {
		if r.need > l.limit-l.reserved.Load() {
			return l
		}
	}
	for l := r.asker.node; l.counts(r.paid); l = l.parent {
		// The figures are read one after another while owners go on working, so one
		// reading can show more in use than there ever was.
		for readings := 1; !r.mightFit(l); readings++ {
			if readings == 3 {
				return l
			}
		}
	}
	return nil
}

func (r *request) mightFit(l *Node) bool {
	if r.need <= l.limit-l.Used() {
		return true
	}
	_, spare := r.victims(l)
	spare += r.mostCollectable(l)
	idle := l.mostIdle()
	// Used is read last: what is freed meanwhile is then counted twice, not missed.
	return r.need-(l.limit-l.Used())-spare <= idle
}

// beyondEviction returns the outermost node at which r needs more than is free and
// may be evicted, or nil.
func (r *request) beyondEviction() (outermost *Node) {
	for l := r.asker.node; l.counts(r.paid); l = l.parent {
		if _, spare := r.victims(l); r.need-(l.limit-l.Used()) > spare {
			outermost = l
		}
	}
	return outermost
}

// Admit fails if n bytes cannot fit even after reclaiming.
func (m *Member) Admit(n int64) error {
	if m.Node() == nil {
		return nil
	}
	r := request{asker: m, need: n}
	if m.isCache() {
		r.need -= m.Evictable()
		if n > m.Evictable()/2 { // its own evictions may not be enough
			m.admittedUntil.Store(now() + int64(admittedFor))
		}
	}
	if r.need <= 0 {
		return nil
	}
	if invariant.Enabled {
		defer invariant.EndCallOut(invariant.CallOut())
	}
	spent := r.impossibleAt()
	if spent == nil && m.isCache() {
		// A cache is about to evict its own entries on the strength of the answer, so
		// a bound on idle memory will not do.
		if spent = r.beyondEviction(); spent != nil {
			isEnough := func() bool {
				r.need = n - m.Evictable() // its own idle pages go too
				return r.beyondEviction() == nil
			}
			pass := trimPass{node: spent, mayFlush: true, isEnough: isEnough}
			pass.run()
			for mayHaveFreed := true; mayHaveFreed && !isEnough(); {
				mayHaveFreed = r.collect(spent)
			}
			r.need = n - m.Evictable()
			spent = r.beyondEviction()
		}
	}
	if spent == nil {
		return nil
	}
	return &spentError{asker: m, node: spent, asked: r.need, used: spent.Used()}
}

// IsUpToBacking reports whether only m's Backing can tell if a chunk of n bytes is to be
// had. That is so when m's own budget might take the charge, but paid, the Backing's
// budget, would lack the bytes even after evictions. It changes nothing.
func (m *Member) IsUpToBacking(n int64, paid *Node) bool {
	if !m.node.counts(paid) || paid.hasFree(n) {
		return false
	}
	if invariant.Enabled {
		defer invariant.EndCallOut(invariant.CallOut())
	}
	own := request{asker: m, paid: paid, need: n}
	backing := request{asker: &Member{node: paid}, need: n}
	return backing.beyondEviction() != nil && own.impossibleAt() == nil
}

// hasFree reports whether l and its ancestors all have n bytes free.
func (l *Node) hasFree(n int64) bool {
	for l != nil && n <= l.limit-l.Used() {
		l = l.parent
	}
	return l == nil
}

// Left estimates how many more bytes m could charge after reclaiming.
func (m *Member) Left() int64 {
	if invariant.Enabled {
		defer invariant.EndCallOut(invariant.CallOut())
	}
	left, r := int64(math.MaxInt64), request{asker: m}
	for l := m.Node(); l != nil; l = l.parent {
		_, spare := r.victims(l)
		for _, other := range l.idleMembers() {
			if other != m && other.Idle != nil {
				spare += max(other.Idle(), 0)
			}
		}
		left = min(left, l.limit-max(l.Used()-spare, 0))
	}
	return left
}
