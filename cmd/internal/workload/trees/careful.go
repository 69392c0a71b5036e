package trees

import "slices"

// An indexForest is what a careful programmer writes in plain Go: one presized slice that
// is reused, and nodes that link by index. Nothing notices an index from an earlier tree.
type indexForest struct{ nodes []indexNode }

// The root has the index 0, so as a child that means none.
type indexNode struct{ left, right uint32 }

func nodesAt(depth int) int { return 2<<depth - 1 }

func (f *indexForest) plant(depth int) {
	f.nodes = slices.Grow(f.nodes, nodesAt(depth))
	f.build(depth)
}

func (f *indexForest) count() int { return f.countFrom(0) }
func (f *indexForest) fell()      { f.nodes = f.nodes[:0] }

func (f *indexForest) build(depth int) uint32 {
	i := len(f.nodes)
	f.nodes = append(f.nodes, indexNode{})
	if depth > 0 {
		left, right := f.build(depth-1), f.build(depth-1)
		f.nodes[i] = indexNode{left, right}
	}
	return uint32(i)
}

func (f *indexForest) countFrom(i uint32) int {
	n := &f.nodes[i]
	if n.left == 0 {
		return 1
	}
	return 1 + f.countFrom(n.left) + f.countFrom(n.right)
}

// A checkedForest is the floor for a slot map. It is an indexForest with the least that
// catches a stale link: a generation in each slot and in each link. Its nodes move as it
// grows, it cannot free one of them, and it takes another forest's links for its own.
type checkedForest struct {
	slots      []checkedSlot
	generation uint32
	root       checkedLink
}

type checkedLink uint64 // the generation, and below it the index

type checkedSlot struct {
	generation  uint32
	left, right checkedLink
}

func (f *checkedForest) plant(depth int) {
	f.slots = slices.Grow(f.slots, nodesAt(depth))
	f.generation++
	f.root = f.build(depth)
}

func (f *checkedForest) count() int { return f.countFrom(f.root) }
func (f *checkedForest) fell()      { f.slots = f.slots[:0] }

func (f *checkedForest) build(depth int) checkedLink {
	i := len(f.slots)
	f.slots = append(f.slots, checkedSlot{generation: f.generation})
	if depth > 0 {
		left, right := f.build(depth-1), f.build(depth-1)
		s := &f.slots[i]
		s.left, s.right = left, right
	}
	return checkedLink(f.generation)<<32 | checkedLink(i)
}

func (f *checkedForest) countFrom(link checkedLink) int {
	s := &f.slots[uint32(link)]
	if s.generation != uint32(link>>32) {
		panic("trees: a link is stale")
	}
	if s.left == 0 {
		return 1
	}
	return 1 + f.countFrom(s.left) + f.countFrom(s.right)
}
