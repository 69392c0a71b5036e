package extent

import "math/bits"

// A pair is ordered by key and then value, both taken as unsigned.
type pair struct{ key, value int64 }

// none fills the unused places of a page, where it compares above every pair. It is
// also the first pair of every list, where it is never compared, so that a search
// always has a result. As a range it holds no offset.
var none = pair{-1, -1}

// above returns 1 if p > q and otherwise 0, without a branch: the outcome cannot
// be predicted.
func (p *pair) above(q pair) int {
	_, borrow := bits.Sub64(uint64(q.value), uint64(p.value), 0)
	_, borrow = bits.Sub64(uint64(q.key), uint64(p.key), borrow)
	return int(borrow)
}

const (
	pageSize = 32

	// A page with fewer than sparse pairs joins a neighbour, if the joined page has
	// at least sparse places free.
	sparse = pageSize / 4
)

type page [pageSize]pair

// A list is sorted pairs in pages, each of which is one node of a search tree.
// With a node for each pair, a large tree would miss the cache at every level of
// its lower half; this way it stays in the cache, and a search misses once.
type list struct {
	tree
	pages    []page // by node; page 0 holds only none
	balancer balancer
}

// A balancer balances the tree of a list, and may keep records of its pairs.
type balancer interface {
	// link puts a node with its page into the tree after the node before, or as the
	// root if that is 0.
	link(l *list, id, before int32)
	// unlink takes a node out of the tree, after its pairs have moved to before.
	unlink(l *list, id, before int32)
	// changed is told that one pair of a page has changed. from is none for an
	// insertion, and to for a deletion.
	changed(l *list, id int32, from, to pair)
}

// A cursor is the place of a pair, until one is next inserted or deleted. The
// zero cursor is past the end.
type cursor struct {
	page  int32
	index int
}

func newList(k balancer) list {
	l := list{pages: make([]page, 0, 2), balancer: k}
	l.newPage()
	first := l.newPage()
	l.nodes[first].count = 1 // its lowest stays zero, which is at most any pair
	k.link(&l, first, 0)
	return l
}

func (l *list) newPage() int32 {
	id := l.newNode()
	if int(id) == len(l.pages) {
		l.pages = append(l.pages, page{})
	}
	fillWithNone(l.pages[id][:])
	return id
}

func fillWithNone(places []pair) {
	for i := range places {
		places[i] = none
	}
}

func (l *list) at(c cursor) pair { return l.pages[c.page][c.index&(pageSize-1)] }

// seekKey returns the last pair with at most the given key, which is not negative.
func (l *list) seekKey(key int64) cursor { return l.seek(pair{key, -1}) }

// seek returns the last pair that is at most target.
func (l *list) seek(target pair) cursor {
	var id int32
	nodes := l.nodes
	for at := l.root(); at != 0; {
		n := &nodes[at]
		goLeft := n.lowest.above(target)
		id, at = choose(goLeft, id, at), choose(goLeft, n.child[left], n.child[right])
	}
	p, cacheLine := &l.pages[id], 0
	if nodes[id].count > 4 {
		// One pair of each cache line, so that all the lines are fetched at once.
		cacheLine = 7 - (p[4].above(target) + p[8].above(target) + p[12].above(target) + p[16].above(target)) -
			(p[20].above(target) + p[24].above(target) + p[28].above(target))
	}
	i := cacheLine & 7 * 4
	return cursor{id, i + 3 - p[i+1].above(target) - p[i+2].above(target) - p[i+3].above(target)}
}

func (l *list) next(c cursor) cursor {
	if c.index+1 < l.nodes[c.page].count {
		return cursor{c.page, c.index + 1}
	}
	return cursor{page: l.neighbour(c.page, right)}
}

// set replaces a pair with one that has the same place in the order.
func (l *list) set(c cursor, to pair) {
	place := &l.pages[c.page][c.index]
	from := *place
	*place = to
	if c.index == 0 {
		l.nodes[c.page].lowest = to
	}
	l.balancer.changed(l, c.page, from, to)
}

func (l *list) insertAfter(c cursor, added pair) {
	if l.nodes[c.page].count == pageSize {
		if upper := l.split(c.page); c.index >= pageSize/2 {
			c = cursor{upper, c.index - pageSize/2}
		}
	}
	n, p := &l.nodes[c.page], &l.pages[c.page]
	if c.index+1 < n.count {
		copy(p[c.index+2:], p[c.index+1:n.count])
	}
	p[c.index+1] = added
	n.count++
	l.balancer.changed(l, c.page, none, added)
}

func (l *list) split(id int32) (upper int32) {
	upper = l.newPage()
	moved := l.pages[id][pageSize/2:]
	copy(l.pages[upper][:], moved)
	l.nodes[upper].lowest = moved[0]
	l.nodes[upper].count, l.nodes[id].count = pageSize/2, pageSize/2
	fillWithNone(moved)
	l.balancer.link(l, upper, id)
	return upper
}

func (l *list) delete(c cursor) {
	n, p := &l.nodes[c.page], &l.pages[c.page]
	from := p[c.index]
	if n.count--; c.index < n.count {
		copy(p[c.index:], p[c.index+1:n.count+1])
	}
	p[n.count] = none
	if c.index == 0 {
		n.lowest = p[0]
	}
	l.balancer.changed(l, c.page, from, none)
	if n.count < sparse && n.parent|n.child[left]|n.child[right] != 0 {
		_ = l.join(l.neighbour(c.page, left), c.page) || l.join(c.page, l.neighbour(c.page, right))
	}
}

// join makes one page of two neighbours, unless that would be nearly full.
func (l *list) join(lower, upper int32) bool {
	kept, moved := l.nodes[lower].count, l.nodes[upper].count
	if lower == 0 || upper == 0 || moved > 0 && kept+moved > pageSize-sparse {
		return false
	}
	l.nodes[lower].count += copy(l.pages[lower][kept:], l.pages[upper][:moved])
	l.balancer.unlink(l, upper, lower)
	l.release(upper)
	return true
}
