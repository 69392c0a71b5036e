package memvet

import (
	"go/ast"
	"go/types"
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

// checkLostOnError reports b, err = h.TryRealloc(b, n).
func (f *function) checkLostOnError(c *call) {
	if !c.does(nilOnError) || !c.isTry() || c.instr.Value() == nil || !f.overwritesArgument(c) ||
		f.isKeptElsewhere(c) || f.closes(c.owner()) || f.failureIsFatal(c) {
		return
	}
	f.report(c.instr.Pos(), "leak: if %s fails it returns nil, which overwrites the block that is still allocated; "+
		"assign the result to another variable, and check the error first", c.callee.Name())
}

// overwritesArgument reports whether c's first result is assigned to its first argument.
func (f *function) overwritesArgument(c *call) bool {
	assignment, ok := enclosing[*ast.AssignStmt](f.reporter, c.instr.Pos())
	if !ok {
		return false
	}
	call, ok := ast.Unparen(assignment.Rhs[0]).(*ast.CallExpr)
	if !ok || call.Lparen != c.instr.Pos() || types.ExprString(assignment.Lhs[0]) != types.ExprString(call.Args[0]) {
		return false
	}
	name, ok := assignment.Lhs[0].(*ast.Ident)
	return !ok || f.pass.TypesInfo.Defs[name] == nil
}

// isKeptElsewhere reports whether something else may still refer to c's target after c.
func (f *function) isKeptElsewhere(c *call) bool {
	target := placeOf(c.target())
	isOldValue := func(v ssa.Value) bool {
		definition, ok := v.(ssa.Instruction)
		return placeOf(v) == target && (!ok || precedes(definition, c.instr))
	}
	for instr := range instructions(f.fn) {
		if !slices.ContainsFunc(operands(instr), isOldValue) {
			continue
		}
		switch instr := instr.(type) {
		case *ssa.Store, *ssa.MapUpdate, *ssa.Defer:
			return true
		case *ssa.Phi: // a merge with the path that did not resize
		default:
			if precedes(c.instr, instr) {
				return true
			}
		}
	}
	return false
}

// failureIsFatal reports whether the function cannot return once c has failed.
func (f *function) failureIsFatal(c *call) bool {
	return slices.ContainsFunc(failureBranches(c.instr.Value()), func(b *ssa.BasicBlock) bool {
		return slices.ContainsFunc(b.Instrs, func(instr ssa.Instruction) bool {
			_, panics := instr.(*ssa.Panic)
			return panics || f.calls[instr] != nil && f.calls[instr].endsTest()
		})
	})
}
