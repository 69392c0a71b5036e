package extent

import (
	"errors"
	"math"
)

// Sides of a node. Code indexes by side where it could branch, because the way
// down a balanced tree cannot be predicted.
const (
	left  = 0
	right = 1
)

func sideIf(isRight bool) int {
	if isRight {
		return right
	}
	return left
}

// choose returns ifSet if bit is 1 and otherwise ifClear, without a branch.
func choose(bit int, ifSet, ifClear int32) int32 { return ifClear ^ (ifSet^ifClear)&int32(-bit) }

type node struct {
	lowest pair // the first pair of its page
	child  [2]int32
	parent int32 // also chains unused nodes
	rank   int32 // a treap's priority, or an AVL tree's balance factor
	count  int   // of the pairs in its page
}

// A tree is a binary tree that leaves order and balance to its user. Node 0
// stands for none. The root is its left child, and its parent field may be written,
// which saves tests for 0.
type tree struct {
	nodes  []node
	unused int32
}

func (t *tree) root() int32 { return t.nodes[0].child[left] }

func (t *tree) newNode() int32 {
	if id := t.unused; id != 0 {
		t.unused, t.nodes[id] = t.nodes[id].parent, node{}
		return id
	}
	if len(t.nodes) == math.MaxInt32 {
		panic(errors.New("extent: more than 2^31 pages of ranges; split the space between allocators"))
	}
	t.nodes = append(t.nodes, node{})
	return int32(len(t.nodes) - 1)
}

func (t *tree) release(id int32) { t.nodes[id].parent, t.unused = t.unused, id }

// neighbour returns the node that is next in order on one side, or 0.
func (t *tree) neighbour(id int32, side int) int32 {
	if child := t.nodes[id].child[side]; child != 0 {
		return t.outermost(child, side^1)
	}
	for id != 0 {
		parent, from := t.place(id)
		if id = parent; from != side {
			break
		}
	}
	return id
}

func (t *tree) outermost(id int32, side int) int32 {
	for t.nodes[id].child[side] != 0 {
		id = t.nodes[id].child[side]
	}
	return id
}

// attach makes id the leaf that follows before, or the root if that is 0.
func (t *tree) attach(id, before int32) {
	switch above := t.nodes[before].child[right]; {
	case before == 0:
		t.setChild(0, left, id)
	case above == 0:
		t.setChild(before, right, id)
	default:
		t.setChild(t.outermost(above, left), left, id)
	}
}

func (t *tree) setChild(parent int32, side int, child int32) {
	t.nodes[parent].child[side&1] = child
	t.nodes[child].parent = parent
}

// place returns the parent of id, and the side of it that id is on.
func (t *tree) place(id int32) (parent int32, side int) {
	parent = t.nodes[id].parent
	return parent, sideIf(t.nodes[parent].child[right] == id)
}

// rotateUp swaps id with its parent, and returns where id was.
func (t *tree) rotateUp(id int32) (parent int32, side int) {
	parent, side = t.place(id)
	above, aboveSide := t.place(parent)
	t.setChild(parent, side, t.nodes[id].child[side^1])
	t.setChild(id, side^1, parent)
	t.setChild(above, aboveSide, id)
	return parent, side
}

// splice takes out a node with at most one child, and returns where it was.
func (t *tree) splice(id int32) (parent int32, side int) {
	parent, side = t.place(id)
	n := &t.nodes[id]
	t.setChild(parent, side, n.child[left]|n.child[right])
	return parent, side
}
