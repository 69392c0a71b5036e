package walk

import (
	"cmp"
	"maps"
	"slices"

	"github.com/memyard/memyard/internal/engine/layout"
)

// Findings are what only the end of a scan can tell, although references must be marked differently
// for it from the start. A value that has any is scanned again.
type findings struct {
	dropped    []ref            // the dropped fields that something refers into, in order
	mergedKeys map[key]bool     // the merged nodes that are keys of maps
	fields     map[uintptr]bool // the targets that lie inside something kept, and whether that might point back

	// The marks of a struct hide what its dropped fields lead to. A scan that revisits finds all of
	// that at once, where others would each get one step further along a chain.
	revisits bool
}

// learn adds what the scan has found to what it knew, and reports whether it has to be repeated.
func (g *Graph) learn() (again bool) {
	if g.found.count() == 0 && !g.revisits {
		return false
	}
	before := g.findings
	g.dropped = slices.Concat(g.dropped, g.found.dropped)
	slices.SortFunc(g.dropped, func(a, b ref) int { return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.size(), b.size())) })
	g.dropped = slices.CompactFunc(g.dropped, func(a, b ref) bool { return a.key == b.key && a.size() == b.size() })
	g.mergedKeys, g.fields = union(g.mergedKeys, g.found.mergedKeys), union(g.fields, g.found.fields)
	g.revisits = !before.revisits && len(g.dropped) > len(before.dropped)
	again = before.revisits || g.count() > before.count()
	if !again && len(g.found.dropped) > 0 {
		path := g.byID[g.found.dropped[0].layoutID()].Path
		g.Release()
		layout.Refuse(path, "lies in a dropped field and has one of its own, and the value points into both")
	}
	return again
}

func (f *findings) count() int { return len(f.dropped) + len(f.mergedKeys) + len(f.fields) }

// union may change more.
func union[K comparable](known, more map[K]bool) map[K]bool {
	if len(more) == 0 {
		return known
	}
	maps.Copy(more, known)
	return more
}
