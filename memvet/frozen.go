package memvet

import (
	"go/types"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"
)

// A freeze follows the result of one call of frozen.Copy or Load, or of package intern. A value is
// frozen if all that it refers to is in the copy; a struct that is frozen may itself lie anywhere.
type freeze struct {
	*function
	by         *call
	root       ssa.Value
	isWritable bool // or the options cannot be seen
	isInterned bool
	known      map[ssa.Value]bool
}

func (f *function) checkFrozen() {
	for _, c := range f.inOrder {
		if !c.does(freezes|interns) || c.instr.Value() == nil {
			continue
		}
		z := &freeze{function: f, by: c, root: c.instr.Value(), isInterned: c.does(interns), known: map[ssa.Value]bool{}}
		z.isWritable = c.does(freezes) && mayBeWritable(c.operands[1])
		failed := failureBranches(c.instr.Value()) // where Copy has returned its argument
		for instr := range instructions(f.fn) {
			if (z.changes(instr) || z.callsWriter(instr)) && !slices.ContainsFunc(failed, func(b *ssa.BasicBlock) bool { return b.Dominates(instr.Block()) }) {
				z.reportStore(instr)
			}
		}
	}
}

func (z *freeze) reportStore(instr ssa.Instruction) {
	if z.isInterned {
		z.report(position(instr), "store into the interned result of %s, which other values may share; change the value before interning it, "+
			"or a copy from intern.Clone", z.where(z.by))
		return
	}
	what := "which is read-only"
	if z.isWritable {
		what = "where even Writable lets only numbers and locks change"
	}
	z.report(position(instr), "store into the frozen result of %s, %s; change the value before freezing it, or a copy from frozen.Thaw",
		z.where(z.by), what)
}

// mayBeWritable reports false for options that are seen to leave Writable unset.
func mayBeWritable(options ssa.Value) bool {
	if _, isZeroValue := options.(*ssa.Const); isZeroValue {
		return false
	}
	variable, ok := loadedFrom(options).(*ssa.Alloc)
	return !ok || slices.ContainsFunc(*variable.Referrers(), func(user ssa.Instruction) bool {
		switch user := user.(type) {
		case *ssa.FieldAddr:
			return fieldName(user) == writableField
		case *ssa.UnOp:
			return false
		}
		return true
	})
}

// changes reports whether instr writes to frozen memory in a way that is never allowed.
func (z *freeze) changes(instr ssa.Instruction) bool {
	switch instr := instr.(type) {
	case *ssa.Store:
		_, isConstant := instr.Val.(*ssa.Const) // which hides nothing from the collector
		return z.isFrozen(instr.Addr) && (!z.isWritable || isReference(instr.Val.Type()) && !isConstant && !z.isFrozen(instr.Val))
	case *ssa.MapUpdate:
		_, mayHoldLock := instr.Value.Type().Underlying().(*types.Struct)
		return z.isFrozen(instr.Map) && (!z.isWritable || !mayHoldLock)
	case *ssa.Call:
		c := z.calls[instr]
		if z.isWritable || !c.rewritesFirstOperand() {
			return false
		}
		return z.isFrozen(c.operands[0])
	}
	return false
}

func (c *call) rewritesFirstOperand() bool {
	switch c.packagePath() {
	case "slices":
		return c.isNamed("Sort", "SortFunc", "SortStableFunc", "Reverse", "Delete")
	case "maps":
		return c.isNamed("Copy", "Insert")
	case "sort":
		return c.isNamed("Slice", "SliceStable", "Ints", "Strings", "Float64s")
	}
	return slices.Contains([]string{"copy", "clear", "delete"}, c.builtin())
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
		inner := &freeze{function: newFunction(z.reporter, body), root: body.Params[i], known: map[ssa.Value]bool{}}
		inner.isWritable, inner.isInterned = z.isWritable, z.isInterned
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
		frozen = (v == z.root || z.derivesFromFrozen(v)) && !(z.isInterned && isLeftByIntern(v.Type()))
		z.known[v] = frozen
	}
	return frozen
}

func (z *freeze) derivesFromFrozen(v ssa.Value) bool {
	switch v := v.(type) {
	case *ssa.FieldAddr:
		return z.isFrozen(v.X)
	case *ssa.IndexAddr:
		return z.isFrozen(v.X)
	case *ssa.Slice, *ssa.ChangeType, *ssa.MakeInterface, *ssa.Range, *ssa.Next:
		return z.isFrozen(operands(v.(ssa.Instruction))[0])
	case *ssa.Extract, *ssa.Index, *ssa.Lookup, *ssa.TypeAssert:
		return z.isCopied(v.Type()) && z.isFrozen(operands(v.(ssa.Instruction))[0])
	case *ssa.Field:
		return z.isCopied(v.Type()) && !isTagged(v.X.Type().Underlying(), v.Field) && z.isFrozen(v.X)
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

// isCopied reports whether frozen is sure to copy what a value of type t refers to. It
// may keep errors, *byte, and the structs of memyard and the standard library.
func (z *freeze) isCopied(t types.Type) bool {
	pointer, ok := t.Underlying().(*types.Pointer)
	if !ok {
		return !isError(t) && !z.isKeptStruct(t)
	}
	hasErrorMethod, _, _ := types.LookupFieldOrMethod(t, false, nil, "Error")
	return hasErrorMethod == nil && !z.isKeptStruct(pointer.Elem()) && !types.Identical(pointer.Elem().Underlying(), types.Typ[types.Byte])
}

// isLeftByIntern reports whether t refers to what intern does not share, and a program may thus go
// on changing: an owner of a resource, or a value with a lock, an atomic or a function in its own bytes.
func isLeftByIntern(t types.Type) bool {
	switch reference := t.Underlying().(type) {
	case *types.Pointer:
		return hasIdentity(reference.Elem()) || slices.ContainsFunc(endingMethods, func(name string) bool {
			method, _, _ := types.LookupFieldOrMethod(t, false, nil, name)
			return method != nil
		})
	case *types.Slice:
		return hasIdentity(reference.Elem())
	case *types.Map:
		return hasIdentity(reference.Elem())
	}
	return false
}

var endingMethods = []string{"Close", "Free", "Release", "Destroy"}

func hasIdentity(t types.Type) bool {
	if path := packageOf(t); path == "sync" || path == "sync/atomic" { // or a pointer to one
		return true
	}
	switch t := t.Underlying().(type) {
	case *types.Signature:
		return true
	case *types.Array:
		return hasIdentity(t.Elem())
	case *types.Struct:
		return slices.ContainsFunc(slices.Collect(t.Fields()), func(field *types.Var) bool { return hasIdentity(field.Type()) })
	}
	return false
}

// isKeptStruct takes a package whose path has no dot to be standard, unless it is in the user's module.
func (z *freeze) isKeptStruct(t types.Type) bool {
	if _, isStruct := t.Underlying().(*types.Struct); !isStruct || namedOf(t) == nil {
		return false
	}
	path := packageOf(t)
	_, isOurs := relativePath(path)
	top, _, _ := strings.Cut(path, "/")
	ownTop, _, _ := strings.Cut(z.pass.Pkg.Path(), "/")
	return isOurs || !strings.Contains(top, ".") && top != ownTop
}

func isTagged(t types.Type, field int) bool {
	fields, ok := t.(*types.Struct)
	return !ok || reflect.StructTag(fields.Tag(field)).Get("memyard") != ""
}

// isInTaggedField reports whether addr lies in a field that frozen keeps or drops.
func isInTaggedField(addr ssa.Value) bool {
	switch addr := addr.(type) {
	case *ssa.FieldAddr:
		return isTagged(pointee(addr.X.Type()), addr.Field) || isInTaggedField(addr.X)
	case *ssa.IndexAddr:
		return isInTaggedField(addr.X)
	}
	return false
}

// isReference reports whether a value of type t is a pointer, string, slice or the like.
func isReference(t types.Type) bool {
	path, leaf := findPointer(t)
	return leaf != nil && path == ""
}
