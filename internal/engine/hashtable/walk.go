package hashtable

// Walk visits every slot, until visit returns false. visit may change and remove
// slots. If it adds or moves any, Walk gives up, and returns false unless the table
// is now empty.
func (t *Table[S]) Walk(visit func(*S) bool) (undisturbed bool) {
	version, stopped := t.version, false
	guarded := func(slot *S) bool {
		stopped = !visit(slot)
		return !stopped && t.version == version
	}
	going := true
	for i := 0; going && i < len(t.directory); {
		b := t.directory[i]
		i += 1 << (t.depth - b.depth)
		going = visitSlots(t.groupsOf(b), guarded)
	}
	if going {
		t.visitStash(guarded)
	}
	return stopped || t.version == version || t.count == 0
}

// A Cursor is a place in the order of hashes, so it keeps its meaning however the
// table changes. The zero Cursor is both the start and the end.
type Cursor uint64

// Scan visits the slots from a cursor to the end of its bucket and returns the
// next cursor. A slot that stays in the table for a whole round is visited
// exactly once. visit must not change the table.
func (t *Table[S]) Scan(from Cursor, visit func(*S)) Cursor {
	if t.count == 0 {
		return 0
	}
	start, end := uint64(from), t.after(uint64(from))
	visitInRange := func(slot *S) bool {
		if at := position(t.hashOf(slot, 64)); at >= start && at <= end-1 {
			visit(slot)
		}
		return true
	}
	b := t.directory[t.entryAt(start)]
	if start<<b.depth != 0 { // a merge has added slots that this round has visited
		visitSlots(t.groupsOf(b), visitInRange)
	} else {
		visitSlots(t.groupsOf(b), func(slot *S) bool { visit(slot); return true })
	}
	t.visitStash(visitInRange)
	return Cursor(end)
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
		if !groups[i].visit(visit) {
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
