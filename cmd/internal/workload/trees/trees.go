// Package trees is the binary-trees benchmark on one goroutine: many perfect trees
// are built, counted and dropped while one large tree stays alive.
package trees

import (
	"github.com/memyard/memyard/arena"
	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/slotmap"
)

// Names of the variants.
const (
	Pointers     = "go"
	Indices      = workload.CarefulGo
	Checked      = "go-generations"
	Arena        = "memyard"
	SlotmapReset = "slotmap-reset"
	SlotmapFree  = "slotmap-free"
)

// Workload returns the job, at depth 18 when full.
func Workload() workload.Workload { return withDepths(17, 18) }

func withDepths(quick, full int) workload.Workload {
	variant := func(name, packages string, newForest func() forest) workload.Variant {
		return workload.Variant{Name: name, Packages: packages, Run: func(r *workload.Run) error {
			run(r, r.Size(quick, full), newForest(), newForest())
			return nil
		}}
	}
	return workload.Workload{
		Name:    "trees",
		Summary: "build, walk and drop binary trees: pointers, indices, an arena and a slot map",
		Variants: []workload.Variant{
			variant(Pointers, "", func() forest { return new(heapForest) }),
			variant(Indices, "", func() forest { return new(indexForest) }),
			variant(Checked, "", func() forest { return new(checkedForest) }),
			variant(Arena, "arena", func() forest {
				return &arenaForest{nodes: arena.NewArena(arena.Options{Name: "trees", MaxRetained: 32 << 20})}
			}),
			variant(SlotmapReset, "slotmap", func() forest { return new(slotForest) }),
			variant(SlotmapFree, "slotmap", func() forest { return &slotForest{freeEachNode: true} }),
		},
	}
}

// A forest holds one tree at a time.
type forest interface {
	plant(depth int)
	count() int
	fell()
}

func run(r *workload.Run, maxDepth int, shortLived, longLived forest) {
	const minDepth = 4
	nodes := 0
	cycle := func(depth int) {
		shortLived.plant(depth)
		nodes += shortLived.count()
		shortLived.fell()
	}
	cycle(maxDepth + 1)
	longLived.plant(maxDepth)
	for depth := minDepth; depth <= maxDepth; depth += 2 {
		for range 1 << (maxDepth - depth + minDepth) {
			cycle(depth)
		}
		r.Progress(depth-minDepth+2, maxDepth-minDepth+2)
	}
	r.Result("nodes", int64(nodes+longLived.count()))
}

type node struct{ left, right *node }

func (n *node) count() int {
	if n.left == nil {
		return 1
	}
	return 1 + n.left.count() + n.right.count()
}

type heapForest struct{ root *node }

func (f *heapForest) plant(depth int) { f.root = buildOnHeap(depth) }
func (f *heapForest) count() int      { return f.root.count() }
func (f *heapForest) fell()           { f.root = nil }

func buildOnHeap(depth int) *node {
	if depth == 0 {
		return new(node)
	}
	return &node{buildOnHeap(depth - 1), buildOnHeap(depth - 1)}
}

type arenaForest struct {
	nodes *arena.Arena
	root  *node
}

func (f *arenaForest) plant(depth int) { f.root = buildInArena(f.nodes, depth) }
func (f *arenaForest) count() int      { return f.root.count() }
func (f *arenaForest) fell()           { f.nodes.Reset() }

func buildInArena(a *arena.Arena, depth int) *node {
	n := arena.New[node](a)
	if depth > 0 {
		n.left, n.right = buildInArena(a, depth-1), buildInArena(a, depth-1)
	}
	return n
}

type handle = slotmap.Handle[slotNode]

type slotNode struct{ left, right slotmap.Handle[slotNode] }

type slotForest struct {
	nodes        slotmap.Map[slotNode]
	root         handle
	freeEachNode bool
}

func (f *slotForest) plant(depth int) { f.root = f.build(depth) }
func (f *slotForest) count() int      { return f.countFrom(f.root) }

func (f *slotForest) fell() {
	if f.freeEachNode {
		f.free(f.root)
	} else {
		f.nodes.Reset()
	}
}

func (f *slotForest) build(depth int) handle {
	h, n := f.nodes.New()
	if depth > 0 {
		n.left, n.right = f.build(depth-1), f.build(depth-1)
	}
	return h
}

func (f *slotForest) countFrom(h handle) int {
	n := f.nodes.Get(h)
	if n.left.IsZero() {
		return 1
	}
	return 1 + f.countFrom(n.left) + f.countFrom(n.right)
}

func (f *slotForest) free(h handle) {
	if n := f.nodes.Get(h); !n.left.IsZero() {
		f.free(n.right)
		f.free(n.left)
	}
	f.nodes.Free(h)
}
