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
	guessed    map[uintptr]*candidate // see mayBePart
	undecided  []*candidate
}

type candidate struct {
	target    unsafe.Pointer
	op        *layout.Op
	referrers []referrer
	pointers  int

	isStatic bool // it lies in a variable, or in a composite literal beside those
	isField  bool // it lies inside another that is kept
	isPart   bool // of the value, and so it is copied

	// Whether a variable that points to it belongs to the value itself, and whether another does not.
	isHeldByValue, isHeldElsewhere bool
}

func (c *candidate) size() uintptr { return c.op.Type.Elem().Size() }
func (c *candidate) start() key    { return key(uintptr(c.target)) }
func (c *candidate) end() key      { return c.start() + key(c.size()) }

// A referrer is a place that points to a candidate. They may see it as different types.
type referrer struct {
	site
	op *layout.Op
}

func (c *candidate) noteReferrer(r referrer) {
	if c.pointers++; !slices.Contains(c.referrers, r) {
		c.referrers = append(c.referrers, r)
	}
}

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
	if target != g.rootTarget && g.isKnownToProgram(target) && (!o.IsPlain || g.names[uintptr(target)] != nil) {
		if c := g.candidateAt(o, target); !c.isPart {
			c.noteReferrer(referrer{g.site, o})
			c.isHeldByValue = c.isHeldByValue || xunsafe.IsPackageVariable(slot)
			return true
		}
	}
	g.countPeers(o, 1)
	return false
}

func (g *Graph) countPeers(o *layout.Op, pointers int) {
	if int(o.Elem.ID) >= len(g.peers) {
		g.peers = append(g.peers, make([]int, int(o.Elem.ID)+16-len(g.peers))...)
	}
	g.peers[o.Elem.ID] += pointers
}

// mayBePart is for a pointer that is kept only because of its type's methods. Its target is data after
// all if it lies in an image or an arena, or inside something that is copied. It reports whether the
// pointer is dealt with.
func (g *Graph) mayBePart(o *layout.Op, target unsafe.Pointer) bool {
	if g.names[uintptr(target)] != nil || xunsafe.InProgram(uintptr(target)) {
		return false
	}
	c := g.guessed[uintptr(target)]
	if c == nil {
		k := key(uintptr(target))
		if c = (&candidate{target: target, op: o}); g.guessed == nil {
			g.guessed = map[uintptr]*candidate{}
		}
		g.guessed[uintptr(target)] = c
		if c.isPart = g.sheetAt(k).imageAround(k) != nil || xunsafe.InArena(target); !c.isPart {
			g.undecided = append(g.undecided, c)
		}
	}
	if followed := g.FollowedAfterAll(o, target); followed != nil {
		g.refer(followed.Elem, target, followed.Count)
	} else {
		c.noteReferrer(referrer{g.site, o})
	}
	return true
}

// FollowedAfterAll returns the op by which to copy a pointer that o would keep, or nil.
func (g *Graph) FollowedAfterAll(o *layout.Op, target unsafe.Pointer) *layout.Op {
	if !o.IsGuess {
		return nil
	}
	if c := g.guessed[uintptr(target)]; c == nil || !c.isPart {
		return nil
	}
	return g.Schema.Followed(o)
}

func (g *Graph) isKnownToProgram(target unsafe.Pointer) bool {
	if g.targets == nil && !xunsafe.IsPackageVariable(target) {
		// Thawing a part of an image never gets as far as reading the variables.
		if k := key(uintptr(target)); g.sheetAt(k).imageAround(k) != nil {
			return g.names[uintptr(target)] != nil
		}
		g.targets = singleton.Refresh() // variables may be set at any time
	}
	return g.targets != nil && g.targets.Has(uintptr(target)) || xunsafe.IsPackageVariable(target) || g.fields != nil && g.isField(target)
}

func (g *Graph) isField(target unsafe.Pointer) bool {
	_, ok := g.fields[uintptr(target)]
	return ok
}

func (g *Graph) candidateAt(o *layout.Op, target unsafe.Pointer) *candidate {
	c := g.candidates[uintptr(target)]
	if c != nil {
		if o.Type.Elem().Size() > c.size() { // a struct, after its first field
			c.op = o
		}
		return c
	}
	if c = (&candidate{target: target, op: o, isStatic: xunsafe.IsPackageVariable(target), isField: g.isField(target)}); g.candidates == nil {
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
			// Each referrer needs its reference, and two pointers from one must show as sharing.
			for i := 0; c.isPart && i < max(len(c.referrers), min(c.pointers, 2)); i++ {
				r := c.referrers[i%len(c.referrers)]
				if g.site = r.site; r.op.IsGuess {
					r.op = g.Schema.Followed(r.op)
				}
				g.refer(r.op.Elem, c.target, r.op.Count)
				g.finishTasks()
			}
		}
	}
	for _, c := range g.undecided {
		for _, r := range c.referrers {
			if g.site = r.site; r.op.IsGuess {
				g.noteKept(g.canPointBack(r.op, c.target), c.target, r.op.Path)
			} else {
				g.noteKept(!c.isStatic && c.op.TargetCanPointBack() || g.fields[uintptr(c.target)], c.target, c.op.Path)
			}
		}
	}
}

// findCovered finds the candidates that lie inside something that is copied, such as a slice.
func (g *Graph) findCovered() (found bool) {
	var covered []*candidate
	for _, c := range g.undecided {
		if g.isCovered(c.start()) {
			covered = append(covered, c)
		}
	}
	slices.SortFunc(covered, func(a, b *candidate) int { return cmp.Compare(a.start(), b.start()) })
	// The marks stand for whole words, so only the log can tell.
	for refs := range g.log.all() {
		for i := 0; i < len(refs) && len(covered) > 0; i++ {
			r := refs[i]
			at, _ := slices.BinarySearchFunc(covered, r.key, func(c *candidate, k key) int { return cmp.Compare(c.start(), k) })
			for ; at < len(covered) && covered[at].end() <= r.end(); at++ {
				covered[at].isPart, found = true, true
			}
		}
	}
	return found
}

// findPrivate finds the candidates to which no variable points but the value itself, when that
// lies in a variable. Of those in static memory, &Gold and a nested literal look alike. A frozen
// copy keeps both. What is thawed or saved has to stand alone, and a rehearsal has to see the stores
// into a test's fixture, so those copy both.
func (g *Graph) findPrivate() (found bool) {
	open := slices.DeleteFunc(slices.Clone(g.undecided), func(c *candidate) bool {
		return c.op.IsGuess || c.isField || c.isStatic && g.Schema.Job == layout.Freezing && !g.Schema.IsRehearsal
	})
	if len(open) == 0 {
		return false
	}
	lowest, highest := ^uintptr(0), uintptr(0)
	for _, c := range open {
		c.isHeldElsewhere, lowest, highest = false, min(lowest, uintptr(c.target)), max(highest, uintptr(c.target))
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
			c.isHeldByValue = true
		case looksLikeSlice(slot) && g.isCovered(key(target+c.size())): // the value points at its other elements too
			c.isHeldByValue = true
		default:
			c.isHeldElsewhere = true
		}
	}
	for _, c := range open {
		if !c.isHeldElsewhere && (c.isHeldByValue || !c.isStatic) { // or no variable points to it any more
			c.isPart, found = true, true
			g.countPeers(c.op, c.pointers)
		}
	}
	return found
}

// findFields finds the references into what is kept on the heap, such as &Gold.Limit beside Gold. A
// copy of the field would come apart from it. In static memory, each is a candidate anyway.
func (g *Graph) findFields() {
	var entered []*candidate
	for _, all := range []map[uintptr]*candidate{g.candidates, g.guessed} {
		for _, c := range all {
			if !c.isPart && !c.isStatic && !c.isField && g.isAnyCovered(key(uintptr(c.target)), c.size()) {
				entered = append(entered, c)
			}
		}
	}
	if len(entered) == 0 {
		return
	}
	// Those that lie inside another go, so that only the last before a reference can hold it.
	slices.SortFunc(entered, func(a, b *candidate) int {
		return cmp.Or(cmp.Compare(a.start(), b.start()), cmp.Compare(b.end(), a.end()))
	})
	end := key(0)
	entered = slices.DeleteFunc(entered, func(c *candidate) bool {
		isInside := c.end() <= end
		end = max(end, c.end())
		return isInside
	})
	g.found.fields = map[uintptr]bool{}
	for refs := range g.log.all() {
		for _, r := range refs {
			after, _ := slices.BinarySearchFunc(entered, r.key+1, func(c *candidate, k key) int { return cmp.Compare(c.start(), k) })
			if after > 0 && r.end() <= entered[after-1].end() {
				o := entered[after-1].op
				g.found.fields[r.key.address()] = o.IsGuess || o.TargetCanPointBack()
			}
		}
	}
}

// leastPeers is how many times more often a value must point to others of a candidate's type, for
// it to be one among many. A singleton may have a few that were made by copying it.
const leastPeers = 3

// findSharing finds the candidates on the heap that share a struct with the rest of the value.
// Keeping one would split that in two. It is a part if it is one among many of its type, as a
// featured product is. Otherwise there is no telling, and only Thaw, which cannot ask, goes on.
func (g *Graph) findSharing() (found bool) {
	var unclear *candidate
	for _, c := range g.undecided {
		effort := mostProbed
		switch {
		case c.isStatic || c.isField || c.op.IsGuess || !g.leadsIntoValue(c.op.Elem, c.target, c.op.Count, &effort):
		case g.fields == nil && g.isAnyCovered(c.start(), c.size()): // the next scan will not follow the pointers into it
		case g.Schema.Job == layout.Thawing, int(c.op.Elem.ID) < len(g.peers) && g.peers[c.op.Elem.ID] >= leastPeers*c.pointers:
			c.isPart, found = true, true
		default:
			unclear = c
		}
	}
	if unclear != nil && !found {
		layout.Refuse(unclear.op.Path, fmt.Sprintf("points to a %v that a package-level variable also points to, and that shares memory with "+
			"the rest of the value. If it is compared by address, or others use it too, add the rule %s or call frozen.RegisterSingleton for it. "+
			"If it is just a part, add the rule %s",
			unclear.op.Type.Elem(), layout.Keep.For(unclear.op.Name), layout.Plain.For(layout.TypeName(unclear.op.Type))))
	}
	return found
}

// mostProbed is how many values of a candidate are looked at.
const mostProbed = 256

// leadsIntoValue reports whether some values point to a struct that is copied. Their owner may be
// changing them, so it reads only single words, and follows nothing but plain pointers.
func (g *Graph) leadsIntoValue(l *layout.Layout, values unsafe.Pointer, count int, effort *int) bool {
	for ; count > 0 && *effort > 0; count-- {
		*effort--
		for i := range l.Ops {
			if g.partLeadsIntoValue(&l.Ops[i], l.Ops[i].At(unsafe.Add(values, uintptr(count-1)*l.Size)), effort) {
				return true
			}
		}
	}
	return false
}

func (g *Graph) partLeadsIntoValue(o *layout.Op, p unsafe.Pointer, effort *int) bool {
	switch o.Kind {
	case layout.Array:
		return g.leadsIntoValue(o.Elem, p, o.Count, effort)
	case layout.Interface: // a box has its marks elsewhere, so this finds only pointers and maps
		return g.isCovered(key(xunsafe.Peek(uintptr(p) + xunsafe.WordSize)))
	case layout.Pointer:
		target := xunsafe.PeekPointer(p)
		if target == nil || o.Elem.Type.Kind() != reflect.Struct {
			return false
		}
		return target == g.rootTarget || g.isCovered(key(uintptr(target))) ||
			!g.isKnownToProgram(target) && g.leadsIntoValue(o.Elem, target, o.Count, effort)
	}
	return false
}
