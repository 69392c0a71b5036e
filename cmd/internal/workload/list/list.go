// Package list is the workload that builds, walks and frees a linked list of
// 16-byte nodes, ten times over. The variant "memyard" is an off-heap slot map and
// "arena" keeps Go pointers; both free the list at once. "malloc" frees each node,
// and "malloc.Local" does that through one goroutine's cache.
package list

import (
	"math"
	"runtime/metrics"

	"github.com/memyard/memyard/arena"
	"github.com/memyard/memyard/cmd/internal/workload"
	"github.com/memyard/memyard/malloc"
	"github.com/memyard/memyard/slotmap"
)

// GoHeapFigure is the name of the figure for the Go heap's size at its largest.
const GoHeapFigure = "Go heap"

const rounds = 10

// Workload returns the workload.
func Workload() workload.Workload { return ofLength(2_000_000) }

func ofLength(nodes int) workload.Workload {
	return workload.Workload{
		Name:    "list",
		Summary: "build, walk and free a linked list of small nodes",
		Variants: []workload.Variant{
			{Name: "go", Run: func(r *workload.Run) error { return run(r, nodes, goRound) }},
			{Name: "memyard", Packages: "slotmap, malloc", Run: func(r *workload.Run) error {
				h := malloc.NewHeap(malloc.Options{Name: "list"})
				defer h.Close()
				m := slotmap.NewMap[slotNode](slotmap.Options{Backing: h})
				defer m.Close()
				return run(r, nodes, func(nodes int, built func()) int64 { return slotRound(m, nodes, built) })
			}},
			{Name: "arena", Packages: "arena", Run: func(r *workload.Run) error {
				a := arena.NewArena(arena.Options{MaxRetained: math.MaxInt})
				defer a.Close()
				return run(r, nodes, func(nodes int, built func()) int64 { return arenaRound(a, nodes, built) })
			}},
			{Name: "malloc", Packages: "malloc", Run: func(r *workload.Run) error {
				h := malloc.NewHeap(malloc.Options{Name: "list"})
				defer h.Close()
				return run(r, nodes, func(nodes int, built func()) int64 { return mallocRound(h, nodes, built) })
			}},
			{Name: "malloc.Local", Packages: "malloc", Run: func(r *workload.Run) error {
				h := malloc.NewHeap(malloc.Options{Name: "list"})
				defer h.Close()
				l := h.NewLocal()
				defer l.Close()
				return run(r, nodes, func(nodes int, built func()) int64 { return localRound(l, nodes, built) })
			}},
		},
	}
}

// A round calls built while its list is whole, and returns the sum of the values.
type round func(nodes int, built func()) int64

func run(r *workload.Run, nodes int, do round) error {
	var sum int64
	var largest uint64
	goHeap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	for i := range rounds {
		sum += do(nodes, func() {
			metrics.Read(goHeap)
			largest = max(largest, goHeap[0].Value.Uint64())
		})
		r.Progress(i+1, rounds)
	}
	r.Finish()
	r.Result("sum", sum)
	r.Figure(GoHeapFigure, float64(largest)/(1<<20), "MiB")
	return nil
}

type goNode struct {
	next  *goNode
	value int64
}

func goRound(nodes int, built func()) int64 {
	var head *goNode
	for i := range nodes {
		head = &goNode{head, int64(i)}
	}
	built()
	return head.sum()
}

func (n *goNode) sum() (sum int64) {
	for ; n != nil; n = n.next {
		sum += n.value
	}
	return sum
}

func arenaRound(a *arena.Arena, nodes int, built func()) int64 {
	defer a.Reset()
	var head *goNode
	for i := range nodes {
		n := arena.New[goNode](a)
		n.next, n.value, head = head, int64(i), n
	}
	built()
	return head.sum()
}

type slotNode struct {
	next  slotmap.Handle[slotNode]
	value int64
}

func slotRound(m *slotmap.Map[slotNode], nodes int, built func()) (sum int64) {
	defer m.Reset()
	var head slotmap.Handle[slotNode]
	for i := range nodes {
		handle, n := m.New()
		n.next, n.value, head = head, int64(i), handle
	}
	built()
	for n := m.Get(head); n != nil; n = m.Get(n.next) {
		sum += n.value
	}
	return sum
}

type offHeapNode struct {
	next  malloc.Ptr[offHeapNode]
	value int64
}

func sumFrom(p malloc.Ptr[offHeapNode]) (sum int64) {
	for ; !p.IsNil(); p = p.Get().next {
		sum += p.Get().value
	}
	return sum
}

func mallocRound(h *malloc.Heap, nodes int, built func()) int64 {
	var head malloc.Ptr[offHeapNode]
	for i := range nodes {
		p := malloc.New[offHeapNode](h)
		*p.Get() = offHeapNode{head, int64(i)}
		head = p
	}
	built()
	sum := sumFrom(head)
	for !head.IsNil() {
		next := head.Get().next
		malloc.Delete(h, head)
		head = next
	}
	return sum
}

func localRound(l *malloc.Local, nodes int, built func()) int64 {
	var head malloc.Ptr[offHeapNode]
	for i := range nodes {
		p := malloc.LocalNew[offHeapNode](l)
		*p.Get() = offHeapNode{head, int64(i)}
		head = p
	}
	built()
	sum := sumFrom(head)
	for !head.IsNil() {
		next := head.Get().next
		malloc.LocalDelete(l, head)
		head = next
	}
	return sum
}
