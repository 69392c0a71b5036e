package hashtable

import (
	"fmt"
	"math/bits"

	"github.com/memyard/memyard"
)

const (
	groupSlots = 7

	lowBits  = 0x0001010101010101 // the lowest bit of each slot's byte in a control word
	highBits = lowBits << 7

	overflowShift = 8 * groupSlots
	mostOverflow  = 0xff
)

var errDamaged = fmt.Errorf("%w: concurrent writes have damaged a map; give each write the map to itself", memyard.ErrCorruption)

// A group of 8-byte slots fills one cache line.
type group[S any] struct {
	control control
	slots   [groupSlots]S
}

// A control word has a byte for each slot: 0 if it is empty, or else a tag. The
// top byte counts the slots that found this group full and went on, so a search
// knows where to stop and a delete leaves no tombstone. A count that reaches
// mostOverflow is no longer exact, so it never falls again.
type control uint64

func tagOf(hash uint64) uint8 { return uint8(hash) | 0x80 }

// matching returns the slots with the tag. A borrow in the subtraction rarely adds
// a full slot with another tag, which the comparison of keys then rejects.
func (c control) matching(tag uint8) slotSet {
	x := uint64(c) ^ lowBits*uint64(tag)
	return slotSet((x - lowBits) &^ x & highBits)
}

func (c control) full() slotSet   { return slotSet(c & highBits) }
func (c control) empty() slotSet  { return slotSet(^c & highBits) }
func (c control) overflow() uint8 { return uint8(c >> overflowShift) }

func (c control) tag(slot int) uint8 { return uint8(c >> (8 * slot)) }
func (c *control) clear(slot int)    { *c &^= 0xff << (8 * slot) }

// A slotSet has the high bit of one byte for each member.
type slotSet uint64

func (s slotSet) first() int    { return bits.TrailingZeros64(uint64(s)) >> 3 }
func (s slotSet) rest() slotSet { return s & (s - 1) }

// fill tags the first empty slot and returns it.
func (g *group[S]) fill(tag uint8) *S {
	i := g.control.empty().first()
	g.control |= control(tag) << (8 * i)
	return &g.slots[i]
}

// search returns the index of the first slot that has the tag and matches, or -1.
func (g *group[S]) search(tag uint8, matches func(*S) bool) int {
	for set := g.control.matching(tag); set != 0; set = set.rest() {
		if i := set.first(); matches(&g.slots[i]) {
			return i
		}
	}
	return -1
}

// home returns the first group that a hash probes. groups is a power of two.
func home(hash uint64, groups int) int { return int(hash>>(64-groupBits)) & (groups - 1) }

// place takes a slot in a bucket that has room. Steps of 1, 2, 3 and so on
// reach every group. If all are full, racing writers have damaged the bucket's count.
func place[S any](groups []group[S], hash uint64, tag uint8) *S {
	for at, step := home(hash, len(groups)), 1; step <= len(groups); at, step = (at+step)&(len(groups)-1), step+1 {
		g := &groups[at]
		if g.control.empty() != 0 {
			return g.fill(tag)
		}
		if g.control.overflow() < mostOverflow {
			g.control += 1 << overflowShift
		}
	}
	panic(errDamaged)
}

// lowerOverflow lowers the counts that place raised for a slot which it put the given
// number of steps from its home group.
func lowerOverflow[S any](groups []group[S], hash uint64, steps int) {
	for at, step := home(hash, len(groups)), 1; step <= steps; at, step = (at+step)&(len(groups)-1), step+1 {
		if c := &groups[at].control; c.overflow() < mostOverflow {
			*c -= 1 << overflowShift
		}
	}
}
