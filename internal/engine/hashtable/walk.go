package hashtable

import "math/bits"

// golden is 2⁶⁴ divided by the golden ratio. Its multiples spread evenly over all
// positions, however many of them are taken.
const golden = 0x9e3779b97f4a7c15

// Walk visits every slot, until visit returns false. visit may change and remove
// slots. If it adds or moves any, Walk gives up, and returns false unless the table
// is now empty.
//
// Each removal moves the place where a walk starts. From a fixed start, a caller
// that keeps removing the first slot would cross ever more empty buckets, and would
// leave the remaining hashes crowded into an ever deeper end of the directory.
func (t *Table[S]) Walk(visit func(*S) bool) (undisturbed bool) {
	if t.count == 0 {
		return true
	}
	version, stopped := t.version, false
	guarded := func(slot *S) bool {
		stopped = !visit(slot)
		return !stopped && t.version == version
	}
	start := t.walkStart()
	firstGroup := int(start>>24) & (t.groups - 1)
	at, _ := t.entriesOf(start)
	going := true
	for left := len(t.directory); going && left > 0; {
		b := t.directory[at]
		length := 1 << (t.depth - b.depth)
		at, left = (at+length)&(len(t.directory)-1), left-length
		if b.count > 0 {
			groups := t.groupsOf(b)
			going = visitSlots(groups[firstGroup:], guarded) && visitSlots(groups[:firstGroup], guarded)
		}
	}
	if going {
		t.visitStash(guarded)
	}
	return stopped || t.version == version || t.count == 0
}

func (t *Table[S]) walkStart() uint64 { return t.removals * golden }

// A Round visits a table in steps, between which the table may change. It goes in the order
// of hashes, so it visits a slot that stays throughout exactly once. Its first steps are
// short, so that a caller who wants only a few slots pays for only a few. The zero Round
// starts at the first hash.
type Round struct {
	at, end uint64 // positions
	steps   int
}

// NewRound returns a round whose start is chosen by a random number, for the reason that
// Walk moves its start.
func NewRound(random uint64) Round {
	// With no more bits than a Link has of its position, no step needs to read a key.
	start := random &^ (^uint64(0) >> (LinkHashBits - groupBits))
	return Round{at: start, end: start}
}

// Step visits the next slots of a round, all in one bucket, and reports whether the
// round goes on. visit must not change the table.
func (t *Table[S]) Step(r *Round, visit func(*S)) (more bool) {
	if t.count == 0 {
		return false
	}
	// These are lengths less one, so that the whole range of positions fits. The
	// first step covers about four slots, and each covers eight times the last.
	stride := ^uint64(0) >> min(max(bits.Len(uint(t.count))-3-3*min(r.steps, 32), 0), LinkHashBits-groupBits)
	end := r.at + min(stride, r.end-r.at-1, t.after(r.at)-r.at-1) + 1
	t.scanRange(r.at, end, visit)
	r.at = end
	r.steps++
	return r.at != r.end
}

// scanRange visits the slots from position start to just before end, which must be
// a part of one bucket. An end of 0 stands for 2⁶⁴.
func (t *Table[S]) scanRange(start, end uint64, visit func(*S)) {
	neededBits := groupBits + 64 - bits.TrailingZeros64(start|end)
	visitInRange := func(slot *S) bool {
		if at := position(t.hashOf(slot, neededBits)); at >= start && at <= end-1 {
			visit(slot)
		}
		return true
	}
	b := t.directory[t.entryAt(start)]
	if isWholeBucket := (start|end)<<b.depth == 0; isWholeBucket {
		visitSlots(t.groupsOf(b), func(slot *S) bool { visit(slot); return true })
	} else {
		visitSlots(t.groupsOf(b), visitInRange)
	}
	t.visitStash(visitInRange)
}

func (t *Table[S]) visitStash(visit func(*S) bool) {
	for _, g := range t.stash {
		if !g.visit(visit) {
			return
		}
	}
}

func visitSlots[S any](groups []group[S], visit func(*S) bool) bool {
	for i := range groups {
		if groups[i].control.full() != 0 && !groups[i].visit(visit) {
			return false
		}
	}
	return true
}

// visit reads the control word anew after each call, which may have removed a slot.
func (g *group[S]) visit(visit func(*S) bool) bool {
	for set := g.control.full(); set != 0; set = set.rest() & g.control.full() {
		if !visit(&g.slots[set.first()]) {
			return false
		}
	}
	return true
}
