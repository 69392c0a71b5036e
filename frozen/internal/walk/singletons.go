package walk

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"unsafe"

	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/engine/singleton"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A program compares a singleton by its address, so a copy of one would be wrong. A candidate
// is a pointer's target that lies in a package-level variable, or that one points to. The scan
// sets candidates aside until it has seen the rest, since a variable may also just point at a
// part of the value, such as a featured product.
type singletons struct {
	names      map[uintptr]*singleton.Named
	rootTarget unsafe.Pointer     // the caller's own argument, which is copied wherever it lies
	targets    *singleton.Targets // nil until they are needed
	candidates map[uintptr]*candidate
	undecided  []*candidate
	probe      *probe // set in a graph that only looks for sharing
}

type candidate struct {
	target   unsafe.Pointer
	op       *layout.Op
	sites    []site
	pointers int

	isStatic bool // it lies in a variable, or in a composite literal beside those
	isPart   bool // of the value, and so it is copied

	// How many of the variables' pointers to it belong to the value itself, and how many do not.
	inside, outside int
}

func (c *candidate) size() uintptr { return uintptr(c.op.Count) * c.op.Elem.Size }

func (g *Graph) findRootTarget() {
	switch t := g.Schema.Root.Type; t.Kind() {
	case reflect.Pointer:
		g.rootTarget = *(*unsafe.Pointer)(g.Root)
	case reflect.Interface:
		g.rootTarget = (*xunsafe.Interface)(g.Root).Data
	}
}

// mayBeSingleton reports whether the pointer in a slot is set aside.
func (g *Graph) mayBeSingleton(o *layout.Op, slot, target unsafe.Pointer) bool {
	if g.isKnownToProgram(target) && target != g.rootTarget && (!o.IsPlain || g.names[uintptr(target)] != nil) {
		if c := g.candidateAt(o, target); !c.isPart {
			if c.pointers++; !slices.Contains(c.sites, g.site) {
				c.sites = append(c.sites, g.site)
			}
			if xunsafe.IsPackageVariable(slot) {
				c.inside++
			}
			return true
		}
	}
	if int(o.Elem.ID) >= len(g.peers) {
		g.peers = append(g.peers, make([]int, int(o.Elem.ID)+16-len(g.peers))...)
	}
	g.peers[o.Elem.ID]++
	return false
}

func (g *Graph) isKnownToProgram(target unsafe.Pointer) bool {
	if g.targets == nil && !xunsafe.IsPackageVariable(target) {
		// Thawing a part of an image never gets as far as reading the variables.
		if k := key(uintptr(target)); g.sheetAt(k).imageAround(k) != nil {
			return g.names[uintptr(target)] != nil
		}
		g.targets = singleton.Refresh() // variables may be set at any time
	}
	return g.targets != nil && g.targets.Has(uintptr(target)) || xunsafe.IsPackageVariable(target)
}

func (g *Graph) candidateAt(o *layout.Op, target unsafe.Pointer) *candidate {
	c := g.candidates[uintptr(target)]
	if c != nil {
		if uintptr(o.Count)*o.Elem.Size > c.size() { // a struct, after its first field
			c.op = o
		}
		return c
	}
	if c = (&candidate{target: target, op: o, isStatic: xunsafe.IsPackageVariable(target)}); g.candidates == nil {
		g.candidates = map[uintptr]*candidate{}
	}
	g.candidates[uintptr(target)] = c
	switch k := key(uintptr(target)); {
	case g.names[uintptr(target)] != nil:
	case !c.isStatic && (g.sheetAt(k).imageAround(k) != nil || xunsafe.InArena(target) || !xunsafe.IsGoHeap(target)):
		c.isPart = true // such memory ends with its owner, so a pointer to it must not be kept
	default:
		g.undecided = append(g.undecided, c)
	}
	return c
}

// SingletonAt reports whether a pointer's target stays where it is, and returns its name if it has one.
func (g *Graph) SingletonAt(o *layout.Op, target unsafe.Pointer) (name *singleton.Named, stays bool) {
	if g.candidates == nil || target == g.rootTarget || !g.isKnownToProgram(target) {
		return nil, false
	}
	c, name := g.candidates[uintptr(target)], g.names[uintptr(target)]
	return name, c != nil && !c.isPart && (!o.IsPlain || name != nil)
}

// NameOf returns nil unless target is a named singleton.
func (g *Graph) NameOf(target unsafe.Pointer) *singleton.Named { return g.names[uintptr(target)] }

// settleSingletons scans each candidate that turns out to be a part, which may bring more.
func (g *Graph) settleSingletons() {
	for len(g.undecided) > 0 && (g.findCovered() || g.findPrivate() || g.findSharing()) {
		all := g.undecided
		g.undecided = slices.DeleteFunc(slices.Clone(all), func(c *candidate) bool { return c.isPart })
		for _, c := range all {
			for i := 0; c.isPart && i < max(len(c.sites), min(c.pointers, 2)); i++ {
				g.site = c.sites[i%len(c.sites)]
				g.refer(c.op.Elem, c.target, c.op.Count)
				g.finishTasks()
			}
		}
	}
	for _, c := range g.undecided {
		for _, g.site = range c.sites {
			g.noteKept(!c.isStatic && c.op.TargetCanPointBack(), c.target, c.op.Path)
		}
	}
}

// findCovered finds the candidates that lie inside something that is copied, such as a slice.
func (g *Graph) findCovered() (found bool) {
	var covered []*candidate
	for _, c := range g.undecided {
		if g.isCovered(key(uintptr(c.target))) {
			covered = append(covered, c)
		}
	}
	slices.SortFunc(covered, func(a, b *candidate) int { return cmp.Compare(uintptr(a.target), uintptr(b.target)) })
	// The marks stand for whole words, so only the log can tell.
	for refs := range g.log.all() {
		for i := 0; i < len(refs) && len(covered) > 0; i++ {
			r := refs[i]
			at, _ := slices.BinarySearchFunc(covered, r.key, func(c *candidate, k key) int { return cmp.Compare(key(uintptr(c.target)), k) })
			for ; at < len(covered) && key(uintptr(covered[at].target)+covered[at].size()) <= r.end(); at++ {
				covered[at].isPart, found = true, true
			}
		}
	}
	return found
}

// findPrivate finds the candidates to which no variable points but the value itself, when that
// lies in a variable. Of those in static memory, &Gold and a nested literal look alike. A frozen
// copy keeps both. What is thawed or saved has to stand alone, so it copies both.
func (g *Graph) findPrivate() (found bool) {
	open := slices.DeleteFunc(slices.Clone(g.undecided), func(c *candidate) bool { return c.isStatic && g.Schema.Job == layout.Freezing })
	if len(open) == 0 {
		return false
	}
	lowest, highest := ^uintptr(0), uintptr(0)
	for _, c := range open {
		c.outside, lowest, highest = 0, min(lowest, uintptr(c.target)), max(highest, uintptr(c.target))
	}
	root := g.Schema.Root
	rootVariable := variableCopiedTo(root, g.Root)
	for _, slot := range xunsafe.VariableSlots() {
		target := xunsafe.Peek(slot)
		if target < lowest || target > highest || g.candidates[target] == nil {
			continue
		}
		switch c := g.candidates[target]; {
		case rootVariable != 0 && slot-rootVariable < root.Size, g.isCovered(key(slot)):
			c.inside++
		case looksLikeSlice(slot) && g.isCovered(key(target+c.size())): // the value points at its other elements too
			c.inside++
		default:
			c.outside++
		}
	}
	for _, c := range open {
		if c.outside == 0 && (c.inside > 0 || !c.isStatic) { // or no variable points to it any more
			c.isPart, found = true, true
		}
	}
	return found
}

// findSharing finds the candidates on the heap that share something with the rest of the value.
// Keeping one would split that in two. It is a part if it is one among many of its type, as a
// featured product is. Otherwise there is no telling, and only Thaw, which cannot ask, goes on.
func (g *Graph) findSharing() (found bool) {
	var unclear *candidate
	prober := newGraph(g.Schema, g.Root)
	defer prober.Release()
	prober.placement, prober.probe = nil, &probe{value: g}
	for _, c := range g.undecided {
		if c.isStatic {
			continue
		}
		hasPeers := int(c.op.Elem.ID) < len(g.peers) && g.peers[c.op.Elem.ID] >= c.pointers
		switch shared := prober.sharedBy(c, hasPeers); {
		case shared == sharesNothing:
		case hasPeers, shared == sharesTarget && g.Schema.Job == layout.Thawing:
			c.isPart, found = true, true
		case shared == sharesTarget:
			unclear = c
		}
	}
	if unclear != nil && !found {
		layout.Refuse(unclear.op.Path, fmt.Sprintf("points to a %v that a package-level variable also points to, and that shares memory with "+
			"the rest of the value. If it is compared by address, call frozen.RegisterSingleton for it. If it is just a part, add the rule %s",
			unclear.op.Type.Elem(), layout.Plain.For(layout.TypeName(unclear.op.Type))))
	}
	return found
}

// A probe follows a candidate's references, to see whether they reach what the scan has covered.
type probe struct {
	value     *Graph
	shared    sharing
	effort    int  // what is left; a singleton may lead to far more than the value holds
	readsLock bool // it may read what holds a lock, which other goroutines may be changing
}

type sharing uint8

const (
	sharesNothing  sharing = iota
	sharesContents         // a map, or a slice whose elements nobody tells apart by address
	sharesTarget
)

func (g *Graph) sharedBy(c *candidate, hasPeers bool) sharing {
	p := g.probe
	p.shared, p.effort, p.readsLock = sharesNothing, 1000+p.value.log.count, hasPeers
	g.rootTarget = p.value.rootTarget
	g.visit(c.op.Elem, c.target, c.op.Count)
	g.finishTasks()
	for _, met := range g.undecided {
		if known := p.value.candidates[uintptr(met.target)]; known != nil && known.isPart {
			p.shared = sharesTarget
		}
		delete(g.candidates, uintptr(met.target))
	}
	g.undecided = nil
	return p.shared
}

func (p *probe) mayRead(l *layout.Layout) bool {
	p.effort--
	return p.effort >= 0 && (p.readsLock || l.Writes != layout.WritesPointers)
}

func (p *probe) mayEnter(k key, l *layout.Layout) bool {
	if !p.value.isCovered(k) {
		return p.effort >= 0
	}
	if l.Role != layout.OfMap && l.Type.Kind() == reflect.Struct {
		p.shared = sharesTarget
	}
	p.shared = max(p.shared, sharesContents)
	return false
}
