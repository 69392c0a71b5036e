package memvet

import (
	"slices"

	"golang.org/x/tools/go/ssa"
)

// checkStart reports a free of a slice that cannot start where its block does.
func (f *function) checkStart(c *call) {
	if !c.does(wholeBlock) || c.isExamined() && !c.does(allocates) {
		return
	}
	for slice, ok := c.target().(*ssa.Slice); ok; slice, ok = slice.X.(*ssa.Slice) {
		if slice.Low != nil && integerOf(slice.Low) != nil && !isZero(slice.Low) {
			f.reportWithFix(c.instr.Pos(), f.wholeBlockFix(c, slice),
				"%s needs the start of a block, and this slice begins %s bytes in; keep the slice that was allocated, and pass that",
				c.callee.Name(), integerOf(slice.Low))
			return
		}
	}
}

// freesElsewhere reports a free of the subject to an owner that did not allocate it.
func (w *walk) freesElsewhere(free *call) bool {
	if w.allocation == nil || !free.does(frees) || free.isExamined() || !sourceOf(w.allocation).differsFrom(sourceOf(free)) {
		return false
	}
	w.report(free.instr.Pos(), "%s is called on another allocator than %s; give the memory back to the one that it came from",
		free.callee.Name(), w.where(w.allocation))
	return true
}

// A source is the heap or pool on which a call is made.
type source struct {
	origin origin
	place  place
}

type origin int

const (
	anywhere origin = iota
	theDefaultHeap
	constructed // by a call in this function
	passedIn
	inField
)

// separateOwners lists the types of which two values never share their blocks.
var separateOwners = []string{"malloc.Heap", "bytepool.Pool", "arena.Pool"}

func sourceOf(c *call) source {
	owner := c.owner()
	if owner == nil {
		if c.packagePath() == modulePath+"/malloc" {
			return source{origin: theDefaultHeap}
		}
		return source{}
	}
	if name := namedOf(owner.Type()); !slices.Contains(separateOwners, name.Pkg().Name()+"."+name.Name()) {
		return source{}
	}
	s := source{place: placeOf(owner)}
	switch owner := owner.(type) {
	case *ssa.Parameter:
		s.origin = passedIn
	case *ssa.Call:
		switch maker := newCall(owner); {
		case maker.callee == nil:
		case maker.callee.FullName() == defaultHeap:
			s.origin = theDefaultHeap
		case maker.packagePath() == packageOf(owner.Type()) && maker.isNamed("New", "NewHeap", "NewPool"), maker.packagePath() == modulePath+"/memtest":
			s.origin = constructed
		}
	case *ssa.UnOp:
		if field, ok := loadedFrom(owner).(*ssa.FieldAddr); ok && field.X == s.place.base {
			s.origin = inField
		}
	}
	return s
}

// differsFrom takes two parameters, or two fields of one struct, to be meant as two owners.
func (s source) differsFrom(other source) bool {
	switch {
	case s.origin == anywhere || other.origin == anywhere:
		return false
	case s.origin == inField || other.origin == inField:
		return s.origin == other.origin && s.place.base == other.place.base && s.place != other.place
	case s.origin == theDefaultHeap || other.origin == theDefaultHeap:
		return s.origin != other.origin
	}
	return s.place != other.place
}
