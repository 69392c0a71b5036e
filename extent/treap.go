package extent

import (
	"math/bits"
	"math/rand/v2"
)

// A treap balances a list of holes, and finds the lowest hole with enough room: the
// largest request that the hole can serve. Its priorities are random, so no order
// of calls can make the tree deep.
type treap struct {
	rooms   []room // by node; rooms[0].below[left] is the most of any node
	aligned bool   // whether a hole's room is its largest aligned block, not its size
}

type room struct {
	own   int64    // the most of any hole in the node's page
	below [2]int64 // the most in each subtree, kept here to spare a visit to it
}

func (r *room) most() int64 { return max(r.own, r.below[left], r.below[right]) }

func newTreap(aligned bool) treap { return treap{make([]room, 1, 2), aligned} }

func (t *treap) roomIn(hole pair) int64 {
	start, end := hole.key, hole.value
	if !t.aligned || start == end {
		return end - start
	}
	// roundest is the offset in (start, end] with the most trailing zeros. No aligned
	// block crosses it, and any power of two that ends or starts there is aligned.
	roundest := end &^ (1<<(uint(bits.Len64(uint64(start^end))-1)%64) - 1)
	return max(roundest-start, end-roundest)
}

func (t *treap) hasRoom(size int64) bool { return t.rooms[0].below[left] >= size }

// lowest returns the lowest hole with the given room. hasRoom must be true.
func (t *treap) lowest(l *list, size int64) cursor {
	id := l.root()
	for {
		r := &t.rooms[id]
		side := sideIf(r.below[left] < size)
		if side&sideIf(r.own >= size) != 0 {
			break
		}
		child := &l.nodes[id].child
		id = choose(side, child[right], child[left])
	}
	p, i := &l.pages[id], 0
	for t.roomIn(p[i]) < size {
		i++
	}
	return cursor{id, i}
}

func (t *treap) changed(l *list, id int32, from, to pair) {
	r := &t.rooms[id]
	if gained := t.roomIn(to); gained >= r.own {
		r.own = gained
		t.report(l, id)
	} else if t.roomIn(from) == r.own {
		t.measure(l, id)
	}
}

// measure finds the room of a page afresh.
func (t *treap) measure(l *list, id int32) {
	var most int64
	for _, hole := range l.pages[id][:l.nodes[id].count] {
		most = max(most, t.roomIn(hole))
	}
	t.rooms[id].own = most
	t.report(l, id)
}

// report updates the ancestors of id, and stops at the first that does not change.
func (t *treap) report(l *list, id int32) {
	for most := t.rooms[id].most(); id != 0; {
		parent, side := l.place(id)
		r := &t.rooms[parent]
		if r.below[side] == most {
			return
		}
		r.below[side] = most
		id, most = parent, max(most, r.own, r.below[side^1])
	}
}

// link and unlink move a node only while its own room is 0, because such a node
// can be added, rotated and removed without changing the room of its ancestors.

func (t *treap) link(l *list, id, before int32) {
	if int(id) == len(t.rooms) {
		t.rooms = append(t.rooms, room{})
	}
	t.rooms[id] = room{}
	l.attach(id, before)
	n := &l.nodes[id]
	n.rank = rand.Int32()
	for n.parent != 0 && n.rank > l.nodes[n.parent].rank {
		t.rotateUp(l, id)
	}
	t.measure(l, id)
	t.measure(l, before)
}

func (t *treap) unlink(l *list, id, before int32) {
	t.measure(l, before)
	t.rooms[id].own = 0
	t.report(l, id)
	for child := &l.nodes[id].child; min(child[left], child[right]) != 0; {
		t.rotateUp(l, child[sideIf(l.nodes[child[right]].rank > l.nodes[child[left]].rank)])
	}
	l.splice(id)
}

func (t *treap) rotateUp(l *list, id int32) {
	parent, side := l.rotateUp(id)
	r, p := &t.rooms[id], &t.rooms[parent]
	p.below[side] = r.below[side^1]
	r.below[side^1] = p.most()
}
