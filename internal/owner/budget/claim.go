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
	// mostAttempts bounds Retry. Once there is room for all that an attempt needs, it fails
	// again only if another goroutine of the same owner took that room.
	mostAttempts = 64

	// mostShortAttempts bounds the attempts that are made although all that they may need
	// cannot be had. They may need less.
	mostShortAttempts = 3

	// mostTrimPasses bounds how often one claim goes round owners that keep making
	// memory idle.
	mostTrimPasses = 8

	// A claim that others hold up yields its processor a few times and then sleeps.
	// It counts sleeps and not time, so that it is more patient on a loaded machine.
	mostYields = 16
	mostSleeps = 1000
	sleep      = 200 * time.Microsecond
)

// OneCharge is the need of an attempt that makes one charge, whose size its error tells.
const OneCharge = 0

// Retry answers err, the failure of attempt, by taking memory back and calling attempt
// again, until that succeeds or nothing more can be had. If the OS refused, every
// owner in the process gives up its idle memory, once.
//
// need is the most that one attempt charges in all. Room is first made only for the
// charge that failed, which is usually enough, and for need if the attempt fails again.
func Retry(err error, need int64, attempt func() error) error {
	if err == nil {
		return nil
	}
	if invariant.Enabled {
		defer invariant.EndCallOut(invariant.CallOut())
	}
	var c claim
	defer c.withdraw()
	hasTrimmedAll, shortAttempts := false, 0
	for attempts := range mostAttempts {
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
		if spent.asked > spent.node.limit || shortAttempts == mostShortAttempts {
			break
		}
		hasRoom := false
		if attempts > 0 && need > spent.asked {
			if hasRoom = c.makeRoom(spent, need); !hasRoom {
				shortAttempts++
			}
		}
		hasRoom = hasRoom || c.makeRoom(spent, spent.asked)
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

	trimmed     *Node // where another pass is pointless for now
	lastTrimmed *Node
	trimPasses  int
	hasFlushed  bool
	overlap     []trims // other askers' trims, which may yet free something
	pauses      int
}

// makeRoom takes memory back until the member whose charge failed could charge need
// bytes, and reports whether it got there.
func (c *claim) makeRoom(spent *spentError, need int64) bool {
	if !c.place(spent, need) {
		return false
	}
	for evicted, wasHeldUp, root := int64(0), false, c.root; ; {
		refunds := root.collection.refunds.Load()
		s := c.shortfall()
		if s.innermost == nil || evicted >= c.need {
			return true // if it evicted as much as it needs, it need not wait for older claims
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
		if c.collect(s.outermost) {
			continue
		}
		if root.collection.refunds.Load() != refunds && c.pause() {
			continue // another's round has ended since s was read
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
			return c.fits()
		}
		if !c.pause() {
			return false
		}
	}
}

// place enters the claim in the queue, or changes its size, unless the charge could never fit.
func (c *claim) place(spent *spentError, need int64) bool {
	next := request{asker: spent.asker, paid: spent.paid, need: need, wasBusy: c.wasBusy, hasCollected: c.hasCollected}
	if c.root != nil && (next.asker != c.asker || next.paid != c.paid) {
		c.withdraw()
	}
	c.trimmed = nil
	if next.impossibleAt() != nil {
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

func (c *claim) fits() bool { return c.shortfall().innermost == nil }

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
		isEnough: c.fits,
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
