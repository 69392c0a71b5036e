package memvet

import (
	"go/types"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"
)

// A provenance is the call of frozen.Copy or Load, or of package intern, that a value comes from.
type provenance struct {
	by                     *call
	isWritable, isInterned bool
}

// provenanceOf reports false for other calls, and if rules may leave any part of the value writable.
func provenanceOf(c *call) (o provenance, ok bool) {
	if c.instr.Value() == nil || !c.does(freezes|interns) || c.does(freezes) && maySet(c.operands[1], rulesField) {
		return o, false
	}
	return provenance{by: c, isInterned: c.does(interns), isWritable: c.does(freezes) && maySet(c.operands[1], writableField)}, true
}

func (o provenance) isLike(other provenance) bool {
	return o.isWritable == other.isWritable && o.isInterned == other.isInterned
}

// maySet reports false for options that are seen to leave a field unset.
func maySet(options ssa.Value, field string) bool {
	if _, isZeroValue := options.(*ssa.Const); isZeroValue {
		return false
	}
	variable, ok := loadedFrom(options).(*ssa.Alloc)
	return !ok || slices.ContainsFunc(*variable.Referrers(), func(user ssa.Instruction) bool {
		switch user := user.(type) {
		case *ssa.FieldAddr:
			return fieldName(user) == field
		case *ssa.UnOp:
			return false
		}
		return true
	})
}

// A freeze follows frozen or interned values through one function. A value is frozen if all
// that it refers to is in the copy; a struct that is frozen may itself lie anywhere.
type freeze struct {
	*function
	provenance
	roots []ssa.Value
	known map[ssa.Value]bool
}

func newFreeze(f *function, o provenance, roots ...ssa.Value) *freeze {
	return &freeze{function: f, provenance: o, roots: roots, known: map[ssa.Value]bool{}}
}

func (z *freeze) check() {
	failed := z.failureBranches()
	for instr := range instructions(z.fn) {
		if (z.changes(instr) || z.callsWriter(instr)) && !liesUnder(instr, failed) {
			z.reportStore(instr)
		}
	}
}

// failureBranches returns the blocks in which a root is the original, since Copy has failed.
func (z *freeze) failureBranches() (failed []*ssa.BasicBlock) {
	for _, v := range z.roots {
		if c, ok := v.(*ssa.Call); ok {
			failed = append(failed, failureBranches(c)...)
		}
	}
	return failed
}

func (z *freeze) reportStore(instr ssa.Instruction) {
	from := z.where(z.by)
	if at := z.pass.Fset.Position(z.by.instr.Pos()); at.Filename != z.pass.Fset.Position(position(instr)).Filename {
		from += " of " + filepath.Base(at.Filename)
	}
	if z.isInterned {
		z.report(position(instr), "store into the interned result of %s, which other values may share; change the value before interning it, "+
			"or a copy from intern.Clone", from)
		return
	}
	what := "which is read-only"
	if z.isWritable {
		what = "where even Writable lets only numbers change"
	}
	z.report(position(instr), "store into the frozen result of %s, %s; change the value before freezing it, or a copy from frozen.Thaw", from, what)
}

// changes reports whether instr writes to frozen memory in a way that is never allowed.
func (z *freeze) changes(instr ssa.Instruction) bool {
	switch instr := instr.(type) {
	case *ssa.Store:
		_, isConstant := instr.Val.(*ssa.Const) // which hides nothing from the collector
		return z.isReadOnly(instr.Addr) && (!z.isWritable || isReference(instr.Val.Type()) && !isConstant && !z.isFrozen(instr.Val))
	case *ssa.MapUpdate:
		_, mayHoldCounter := instr.Value.Type().Underlying().(*types.Struct)
		return z.isReadOnly(instr.Map) && (!z.isWritable || !mayHoldCounter)
	case *ssa.Call:
		target := z.calls[instr].written()
		return target != nil && !z.isWritable && z.isReadOnly(target)
	}
	return false
}

func (z *freeze) isReadOnly(target ssa.Value) bool {
	return z.isFrozen(target) && (z.isInterned || !z.staysOrdinary(target))
}

// callsWriter reports whether instr passes a frozen value to a function of this package
// that stores into it on every path.
func (z *freeze) callsWriter(instr ssa.Instruction) bool {
	c, ok := instr.(*ssa.Call)
	if !ok || bodyOf(c) == nil {
		return false
	}
	body := bodyOf(c)
	for i, argument := range c.Call.Args {
		if !z.isFrozen(argument) {
			continue
		}
		inner := newFreeze(newFunction(z.reporter, body), z.provenance, body.Params[i])
		for instr := range instructions(body) {
			// With Writable, a store may be of another frozen argument.
			if _, isStore := instr.(*ssa.Store); (!isStore || !z.isWritable) && inner.changes(instr) && leadsOnlyTo(body.Blocks[0], instr.Block()) {
				return true
			}
		}
	}
	return false
}

func (z *freeze) isFrozen(v ssa.Value) bool {
	frozen, ok := z.known[v]
	if !ok {
		z.known[v] = false // for a value that depends on itself
		frozen = (slices.Contains(z.roots, v) || z.derivesFromFrozen(v)) && (!z.isInterned || !isLeftByIntern(v.Type()))
		z.known[v] = frozen
	}
	return frozen
}

func (z *freeze) derivesFromFrozen(v ssa.Value) bool {
	switch v := v.(type) {
	case *ssa.FieldAddr:
		return z.isFrozen(v.X) && !z.guardsItsFields(v.X.Type())
	case *ssa.IndexAddr:
		return z.isFrozen(v.X)
	case *ssa.Slice, *ssa.ChangeType, *ssa.MakeInterface, *ssa.Range, *ssa.Next:
		return z.isFrozen(operands(v.(ssa.Instruction))[0])
	case *ssa.Extract:
		if slices.Contains(z.roots, v.Tuple) {
			return v.Index == 0
		}
		return z.isCopied(v.Type()) && z.isFrozen(v.Tuple)
	case *ssa.Index, *ssa.Lookup, *ssa.TypeAssert:
		return z.isCopied(v.Type()) && z.isFrozen(operands(v.(ssa.Instruction))[0])
	case *ssa.Field:
		return z.isCopied(v.Type()) && !isTagged(v.X.Type().Underlying(), v.Field) && !z.guardsItsFields(v.X.Type()) && z.isFrozen(v.X)
	case *ssa.Phi:
		return !slices.ContainsFunc(v.Edges, func(edge ssa.Value) bool { return !z.isFrozen(edge) })
	case *ssa.UnOp:
		addr := loadedFrom(v)
		return addr != nil && z.isCopied(v.Type()) && !isInTaggedField(addr) && (z.isFrozen(addr) || z.wasSetToFrozen(v))
	}
	return false
}

// wasSetToFrozen reports whether a load from a variable or field gets a frozen value
// that the function has stored there.
func (z *freeze) wasSetToFrozen(load *ssa.UnOp) bool {
	from := placeOf(load.X)
	var set *ssa.Store
	for instr := range instructions(z.fn) {
		if store, ok := instr.(*ssa.Store); ok && precedes(store, load) && from.isWithin(placeOf(store.Addr)) && z.isFrozen(store.Val) {
			set = store
		}
	}
	if set == nil {
		return false
	}
	variable, isLocal := from.base.(*ssa.Alloc)
	isPrivate := isLocal && !strings.Contains(from.path, "*") && (!variable.Heap || exposureOf(variable) != writable)
	for instr := range instructions(z.fn) {
		mayReplace := false
		switch instr := instr.(type) {
		case *ssa.Store:
			to := placeOf(instr.Addr)
			mayReplace = instr != set && (from == to || from.isBehind(to) || to.isWithin(from))
		case *ssa.Call:
			mayReplace = !isPrivate && z.calls[instr].builtin() == "" && !z.calls[instr].isInReaders()
		}
		if mayReplace && mayFollow(set, instr) && mayFollow(instr, load) {
			return false
		}
	}
	return true
}

// isReference reports whether a value of type t is a pointer, string, slice or the like.
func isReference(t types.Type) bool {
	path, leaf := findPointer(t)
	return leaf != nil && path == ""
}
