package walk

import (
	"fmt"
	"slices"
	"sync"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/frozen/internal/image"
	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/engine/liveimage"
	"github.com/memyard/memyard/internal/engine/singleton"
)

// A Graph is what a scan found out about a value.
type Graph struct {
	Schema *layout.Schema
	Root   unsafe.Pointer
	Types  layout.DynamicCache

	*workspace
	scanner
	singletons
	findings
	found     findings         // by this scan
	placement *image.Placement // nil unless the job is freezing
	rules     []layout.Rule    // set while the scan prepares the value

	isScanned bool
	byID      []*layout.Layout
	regions   []Region // in order of key
	boxes     map[boxKey]*Region
	orders    map[unsafe.Pointer]*order  // of large maps
	entries   map[unsafe.Pointer][]entry // see eachByReflection
	syncMaps  map[unsafe.Pointer][]any   // their keys and values in turn, as the scan saw them

	copier copier
}

// A workspace is the memory of a scan that the next one can use again.
type workspace struct {
	marks
	log   refLog
	peers []int // by ID: pointers to that layout that lead to no candidate for a singleton
}

// spareGraphs saves a small value most of the cost of its scan.
var spareGraphs = sync.Pool{New: func() any { return &Graph{workspace: new(workspace)} }}

func newGraph(s *layout.Schema, root unsafe.Pointer) *Graph {
	g := spareGraphs.Get().(*Graph)
	g.Schema, g.Root, g.images, g.names = s, root, liveimage.All(), singleton.ByAddress()
	if s.Job == layout.Freezing {
		g.placement = new(image.Placement)
	}
	return g
}

// Release ends the graph.
func (g *Graph) Release() {
	g.log.release()
	for _, order := range g.orders {
		order.rows.Release()
	}
	if g.reset() {
		g.peers = g.peers[:0]
		*g = Graph{workspace: g.workspace}
		spareGraphs.Put(g)
	}
}

// Scan finds what the value at root, which must be on the heap, refers to. It first lets the
// schema's rules prepare the value.
func Scan(s *layout.Schema, root unsafe.Pointer, rules []layout.Rule) *Graph {
	if slices.ContainsFunc(rules, func(r layout.Rule) bool { return r.Action == layout.Prepare }) {
		// A walk of its own, because a rule's function may change what has been scanned.
		scanWith(s, root, func(g *Graph) { g.rules = rules }).Release()
	}
	g := scanWith(s, root, func(*Graph) {})
	for g.learn() {
		known := g.findings
		g.Release()
		g = scanWith(s, root, func(g *Graph) { g.findings = known })
	}
	return g
}

func scanWith(s *layout.Schema, root unsafe.Pointer, setUp func(*Graph)) (scanned *Graph) {
	g := newGraph(s, root)
	defer func() {
		if scanned == nil {
			g.Release()
		}
	}()
	setUp(g)
	g.findRootTarget()
	g.scanValue(s.Root, root)
	g.finishTasks()
	g.settleSingletons()
	g.findFields()
	g.refuseHiddenKeys()
	g.followWeakPointers()
	g.findRegions()
	if g.placement != nil {
		g.placement.Settle()
	}
	g.isScanned = true
	return g
}

// errChanged is for a second walk that finds what the first did not.
var errChanged = fmt.Errorf("%w: the value changed during the call, or holds the same memory as two unrelated types", memyard.ErrInvalidArgument)

// FailChanged ends a second walk that disagrees with the scan.
func FailChanged() { layout.Fail(errChanged) }
