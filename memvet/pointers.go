package memvet

import (
	"go/types"

	"golang.org/x/tools/go/ssa"
)

// checkTypeArguments reports types with Go pointers in calls that refuse them.
func (f *function) checkTypeArguments() {
	for _, c := range f.inOrder {
		if !c.does(plainTypes) || c.isExamined() || c.does(ifBacked) && !hasBacking(c.operands[0]) {
			continue
		}
		for _, t := range functionOf(c.instr.Common().Value).TypeArgs() {
			f.checkPlain(c.instr, t, otherwiseThan(c))
		}
	}
}

// hasBacking reports whether the function sets the Backing of an options struct.
func hasBacking(options ssa.Value) bool {
	variable, ok := loadedFrom(options).(*ssa.Alloc)
	if !ok {
		return false
	}
	for _, user := range *variable.Referrers() {
		if field, ok := user.(*ssa.FieldAddr); ok && fieldName(field) == backingField {
			for _, user := range *field.Referrers() {
				if store, ok := user.(*ssa.Store); ok && !isNil(store.Val) {
					return true
				}
			}
		}
	}
	return false
}

// checkCast reports a cast of an allocated block to a type with Go pointers.
func (w *walk) checkCast(from alias, cast *ssa.Convert) {
	pointer, ok := cast.Type().Underlying().(*types.Pointer)
	if ok && from.role >= view && w.allocation != nil && !isOwner(w.value.Type()) {
		w.checkPlain(cast, pointer.Elem(), otherwiseThan(w.allocation))
	}
}

func (f *function) checkPlain(instr ssa.Instruction, t types.Type, advice string) {
	path, leaf := findPointer(t)
	if leaf == nil {
		return
	}
	f.report(position(instr), "off-heap memory cannot hold Go pointers, and %s; %s", f.describePointer(t, path, leaf), advice)
}

func (f *function) describePointer(t types.Type, path string, leaf types.Type) string {
	name := func(t types.Type) string { return types.TypeString(t, types.RelativeTo(f.pass.Pkg)) }
	if path == "" {
		return name(t) + " has one"
	}
	return name(t) + path + " is a " + name(leaf)
}

// otherwiseThan says what to use for a type with pointers, in place of c's package.
func otherwiseThan(c *call) string {
	switch c.packagePath() {
	case modulePath + "/offmap":
		return "use offmap.NewConcurrent, which encodes such keys and values"
	case modulePath + "/slotmap":
		return "leave out the Backing"
	}
	return "use an array, malloc.Ptr or malloc.Slice there, or put the value in an arena with arena.New"
}

// findPointer returns the first part of t that holds a Go pointer, or nil. A type
// parameter is given the benefit of the doubt.
func findPointer(t types.Type) (path string, leaf types.Type) {
	if _, ok := types.Unalias(t).(*types.TypeParam); ok {
		return "", nil
	}
	switch u := t.Underlying().(type) {
	case *types.Basic:
		if u.Info()&types.IsString == 0 && u.Kind() != types.UnsafePointer {
			return "", nil
		}
	case *types.Array:
		if u.Len() > 0 {
			path, leaf = findPointer(u.Elem())
		}
		return "[0]" + path, leaf
	case *types.Struct:
		for field := range u.Fields() {
			if path, leaf = findPointer(field.Type()); leaf != nil {
				return "." + field.Name() + path, leaf
			}
		}
		return "", nil
	}
	return "", t
}

func hasPointers(t types.Type) bool {
	_, leaf := findPointer(t)
	return leaf != nil
}

// mayRefer reports whether a value of type t can point into the subject.
func mayRefer(t types.Type) bool {
	_, isParameter := types.Unalias(t).(*types.TypeParam)
	return isParameter || packageOf(t) == modulePath+"/malloc" || hasPointers(t) && !isError(t)
}
