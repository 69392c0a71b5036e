package extent

// avl implements balancer with AVL balancing. A node's rank holds its balance
// factor: the height of its right subtree less that of its left, from -1 to 1.
type avl struct{}

func (avl) link(l *list, id, before int32)   { l.insertAVL(id, before) }
func (avl) unlink(l *list, id, _ int32)      { l.removeAVL(id) }
func (avl) changed(*list, int32, pair, pair) {}

// tiltTo returns the balance factor of a node whose given side is the taller.
func tiltTo(side int) int32 { return int32(2*side - 1) }

func (t *tree) insertAVL(id, before int32) {
	t.attach(id, before)
	for parent, side := t.place(id); parent != 0; parent, side = t.place(parent) {
		p := &t.nodes[parent]
		p.rank += tiltTo(side)
		if p.rank&1 == 0 {
			if p.rank != 0 {
				t.rebalance(parent)
			}
			return
		}
	}
}

func (t *tree) removeAVL(id int32) {
	for parent, side := t.cutOut(id); parent != 0; parent, side = t.place(parent) {
		p := &t.nodes[parent]
		p.rank -= tiltTo(side)
		if p.rank == 2 || p.rank == -2 {
			parent = t.rebalance(parent)
		}
		if t.nodes[parent].rank != 0 {
			return
		}
	}
}

// cutOut unlinks a node, and returns the node and side whose subtree became shorter.
func (t *tree) cutOut(id int32) (parent int32, side int) {
	n := &t.nodes[id]
	if min(n.child[left], n.child[right]) == 0 {
		return t.splice(id)
	}
	heir := t.outermost(n.child[right], left)
	if parent, side = t.splice(heir); parent == id {
		parent = heir
	}
	above, aboveSide := t.place(id)
	t.setChild(above, aboveSide, heir)
	t.setChild(heir, left, n.child[left])
	t.setChild(heir, right, n.child[right])
	t.nodes[heir].rank = n.rank
	return parent, side
}

// rebalance rotates at a node whose balance factor is 2 or -2, and returns the node
// that takes its place.
func (t *tree) rebalance(id int32) int32 {
	heavy := sideIf(t.nodes[id].rank > 0)
	top := t.nodes[id].child[heavy]
	if t.nodes[top].rank == -tiltTo(heavy) {
		top = t.nodes[top].child[heavy^1]
		t.rotateAVL(top)
	}
	t.rotateAVL(top)
	return top
}

func (t *tree) rotateAVL(id int32) {
	parent, side := t.rotateUp(id)
	n, p, tilt := &t.nodes[id], &t.nodes[parent], tiltTo(side)
	p.rank -= tilt * (1 + max(tilt*n.rank, 0))
	n.rank -= tilt * (1 - min(tilt*p.rank, 0))
}
