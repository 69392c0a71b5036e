package budget

import (
	"errors"
	"runtime"
	"slices"
	"time"

	"github.com/memyard/memyard/internal/sys/invariant"
	"github.com/memyard/memyard/internal/sys/vmem"
)

const (
	// mostAttempts bounds Retry. An attempt fails again only if it makes several
	// charges, or if another goroutine of the same owner took the room.
	mostAttempts = 64

	// A claim estimates its need from how far the budget's use rose during an attempt. That
	// includes what others charged, so without mostEstimates it would grow with each lost race.
	mostEstimates = 4

	// mostTrimPasses bounds how often one claim goes round owners that keep making
	// memory idle.
	mostTrimPasses = 8

	// A claim that others hold up yields its processor a few times and then sleeps.
	// It counts sleeps and not time, so that it is more patient on a loaded machine.
	mostYields = 16
	mostSleeps = 1000
	sleep      = 200 * time.Microsecond
)

// Retry answers err, the failure of attempt, by taking memory back and calling attempt
// again, until that succeeds or nothing more can be had. If the OS refused, every
// owner in the process gives up its idle memory, once.
func Retry(err error, attempt func() error) error {
	if err == nil {
		return nil
	}
	if invariant.Enabled {
		defer invariant.EndCallOut(invariant.CallOut())
	}
	var c claim
	defer c.withdraw()
	hasTrimmedAll := false
	for range mostAttempts {
		spent, isBudget := errors.AsType[*spentError](err)
		if !isBudget {
			if hasTrimmedAll || errors.Is(err, vmem.ErrTooLarge) || !errors.Is(err, ErrOutOfMemory) {
				break
			}
			hasTrimmedAll = true
			TrimAll()
			err = attempt()
			continue
		}
		if spent.asked > spent.node.limit {
			break
		}
		hasRoom := c.makeRoom(spent)
		c.lastSpent, c.usedBeforeAttempt = spent.node, spent.node.Used()
		if err = c.attempt(attempt, hasRoom); err == nil {
			c.withdraw()
			c.restoreHeadroom()
			break
		}
		// Even without room, an attempt may find memory in its own owner, or ask for less.
		if again, ok := errors.AsType[*spentError](err); ok && !hasRoom && again.asked >= spent.asked {
			break
		}
	}
	return err
}

// A claim is a request that keeps its bytes from other askers while memory is taken
// back for it. Other goroutines read its asker, paid and need, under the root's lock.
type claim struct {
	request
	root *Node // nil unless the claim is placed

	lastAsked         int64
	repeats           int   // how often in a row lastAsked has failed again
	lastSpent         *Node // where the last charge failed
	usedBeforeAttempt int64 // of lastSpent

	trimmed     *Node // where another pass is pointless for now
	lastTrimmed *Node
	trimPasses  int
	hasFlushed  bool
	overlap     []trims // other askers' trims, which may yet free something
	pauses      int
}

// makeRoom takes memory back until the failed charge would fit, and reports whether
// it got there.
func (c *claim) makeRoom(spent *spentError) bool {
	if !c.aimAt(spent) {
		return false
	}
	for evicted, wasHeldUp := int64(0), false; ; {
		s := c.shortfall()
		if s.innermost == nil || evicted >= c.need {
			return true // in the second case it has paid its way past older claims
		}
		c.overlap = slices.DeleteFunc(c.overlap, trims.haveEnded)
		isHeldUp := s.isBehindOthers || len(c.overlap) > 0
		if wasHeldUp && !isHeldUp && c.trimPasses < mostTrimPasses {
			c.trimmed = nil // more may have become idle while it waited
			c.trimPasses++
		}
		if wasHeldUp = isHeldUp; c.trim(s.outermost) {
			continue
		}
		mayImprove := isHeldUp && !c.canManageWithout(s.innermost)
		if s.evictionWillDo {
			freed, busy := c.evict(s.innermost, min(s.bytes, c.need-evicted))
			if evicted += freed; freed > 0 {
				continue
			}
			mayImprove = mayImprove || busy
		}
		if !mayImprove {
			return c.shortfall().innermost == nil
		}
		if !c.pause() {
			return false
		}
	}
}

// aimAt places the claim, or changes its size, unless the charge could never fit.
func (c *claim) aimAt(spent *spentError) bool {
	next := request{asker: spent.asker, paid: spent.paid, need: spent.asked, wasBusy: c.wasBusy}
	if c.root != nil && (next.asker != c.asker || next.paid != c.paid) {
		c.withdraw()
	}
	if c.repeats++; c.root == nil || spent.asked != c.lastAsked {
		c.repeats = 0
	}
	if c.repeats > 0 {
		next.need = c.wholeNeed(next, spent)
	}
	c.lastAsked, c.trimmed = spent.asked, nil
	if next.hopeless() != nil {
		return false
	}
	root, had := next.asker.node.root(), c.need
	root.mu.Lock()
	defer root.mu.Unlock()
	if c.root == nil {
		root.claims, had = append(root.claims, c), 0
	}
	c.request, c.root = next, root
	c.addClaimed(c.need - had)
	return true
}

// wholeNeed returns what to claim for a charge that has failed again although room was
// made. Either another goroutine took the room, or the attempt makes other charges before
// this one, and the claim must cover those too. If the attempt undid them, the room is
// still there, which tells the two cases apart. If it left them as idle memory, the cases
// look alike, so the claim grows only once the charge has failed yet again.
func (c *claim) wholeNeed(r request, spent *spentError) int64 {
	wasUndone := c.shortfall().innermost == nil
	if !wasUndone && c.repeats == 1 {
		return spent.asked
	}
	least := c.need + max(spent.asked-(spent.node.limit-spent.used), 0)
	if c.repeats <= mostEstimates && spent.node == c.lastSpent {
		if r.need = spent.asked + spent.used - c.usedBeforeAttempt; r.need > least && r.hopeless() == nil {
			return r.need
		}
	}
	if r.need = least; wasUndone || r.hopeless() == nil {
		return least
	}
	return spent.asked
}

func (c *claim) withdraw() {
	if c.root == nil {
		return
	}
	c.root.mu.Lock()
	i := slices.Index(c.root.claims, c)
	c.root.claims = slices.Delete(c.root.claims, i, i+1)
	c.addClaimed(-c.need)
	c.root.mu.Unlock()
	c.root = nil
}

func (c *claim) addClaimed(n int64) {
	for l := c.asker.node; l.counts(c.paid); l = l.parent {
		invariant.NotNegative(l.claimed.Add(n), "the claimed bytes of a budget")
	}
}

// attempt calls the asker's function. It may use claimed bytes unless the asker is a
// cache that got no room, which would be taking what was freed for another.
func (c *claim) attempt(attempt func() error, hasRoom bool) error {
	if c.root != nil && (hasRoom || !c.asker.isCache()) {
		c.asker.attempting.Add(1)
		defer c.asker.attempting.Add(-1)
	}
	return attempt()
}

// A shortfall says where a claim does not fit yet, after the older ones.
type shortfall struct {
	innermost, outermost *Node // nil if it fits
	bytes                int64 // at innermost
	isBehindOthers       bool
	evictionWillDo       bool
}

func (c *claim) shortfall() shortfall {
	s := shortfall{evictionWillDo: true}
	for l := c.asker.node; l.counts(c.paid); l = l.parent {
		older := c.olderAt(l)
		missing := c.need - (l.limit - l.Used()) + older + c.asker.leavesFree(l)
		if missing <= 0 {
			continue
		}
		if s.innermost == nil {
			s.innermost, s.bytes = l, missing
		}
		_, spare := c.victims(l)
		s.outermost = l
		s.isBehindOthers = s.isBehindOthers || older > 0
		s.evictionWillDo = s.evictionWillDo && missing <= spare
	}
	return s
}

// olderAt returns the bytes of l that older claims wait for.
func (c *claim) olderAt(l *Node) (sum int64) {
	c.root.mu.Lock()
	defer c.root.mu.Unlock()
	for _, older := range c.root.claims[:slices.Index(c.root.claims, c)] {
		if older.asker.node.isUnder(l) && l.counts(older.paid) {
			sum += older.need
		}
	}
	return sum
}

// trim makes one pass over the idle members of l, unless that is pointless.
func (c *claim) trim(l *Node) (ran bool) {
	if c.trimmed == l || c.trimPasses == mostTrimPasses || c.asker.leavesFree(l) > 0 {
		return false
	}
	before, isOldest := l.Used(), c.olderAt(l) == 0
	pass := trimPass{
		node:     l,
		mayFlush: !c.hasFlushed && !c.canManageWithout(l),
		isEnough: func() bool { return c.shortfall().innermost == nil },
	}
	pass.run()
	c.hasFlushed = c.hasFlushed || pass.flushed
	c.overlap = append(c.overlap, pass.overlap...)
	if c.lastTrimmed = l; l.Used() < before && len(pass.asked) > 0 {
		l.contention.noteTrim()
	}
	if l.Used() == before || !isOldest {
		c.trimmed = l
	} else {
		c.trimPasses++
	}
	return true
}

// pause lets others get on, and reports false once the claim has waited long enough.
func (c *claim) pause() bool {
	c.pauses++
	switch {
	case c.pauses <= mostYields:
		runtime.Gosched()
	case c.pauses <= mostYields+mostSleeps:
		time.Sleep(sleep)
	default:
		return false
	}
	return true
}
