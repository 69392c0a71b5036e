package memvet

import (
	"go/constant"
	"go/token"
	"go/types"
	"iter"
	"slices"

	"golang.org/x/tools/go/ssa"
)

func instructions(fn *ssa.Function) iter.Seq[ssa.Instruction] {
	return func(yield func(ssa.Instruction) bool) {
		for _, block := range fn.Blocks {
			for _, instr := range block.Instrs {
				if !yield(instr) {
					return
				}
			}
		}
	}
}

func operands(instr ssa.Instruction) []ssa.Value {
	var values []ssa.Value
	for _, operand := range instr.Operands(nil) {
		if *operand != nil {
			values = append(values, *operand)
		}
	}
	return values
}

// functionOf returns the function that v is, or is a closure of, or nil.
func functionOf(v ssa.Value) *ssa.Function {
	if closure, ok := v.(*ssa.MakeClosure); ok {
		v = closure.Fn
	}
	fn, _ := v.(*ssa.Function)
	return fn
}

// bodyOf returns the function that a call runs, if that is in the package under analysis.
func bodyOf(instr ssa.CallInstruction) *ssa.Function {
	fn := functionOf(instr.Common().Value)
	if fn != nil && fn.Origin() != nil {
		fn = fn.Origin()
	}
	if fn == nil || fn.Blocks == nil || len(fn.Params) != len(instr.Common().Args) {
		return nil
	}
	return fn
}

// pointee returns the underlying type of what t points to, or nil.
func pointee(t types.Type) types.Type {
	if pointer, ok := t.Underlying().(*types.Pointer); ok {
		return pointer.Elem().Underlying()
	}
	return nil
}

// loadedFrom returns the address that v was loaded from, or nil.
func loadedFrom(v ssa.Value) ssa.Value {
	if load, ok := v.(*ssa.UnOp); ok && load.Op == token.MUL {
		return load.X
	}
	return nil
}

// allocationOf returns the pointer, slice or map into whose memory v points.
func allocationOf(v ssa.Value) ssa.Value {
	switch v.(type) {
	case *ssa.FieldAddr, *ssa.IndexAddr, *ssa.Slice, *ssa.ChangeType, *ssa.MakeInterface:
		return allocationOf(operands(v.(ssa.Instruction))[0])
	}
	return v
}

func isResultUsed(call *ssa.Call, index int) bool {
	return slices.ContainsFunc(*call.Referrers(), func(user ssa.Instruction) bool {
		extract, ok := user.(*ssa.Extract)
		return !ok || extract.Index == index && len(*extract.Referrers()) > 0
	})
}

// variadicArray returns the array of a call's variadic arguments that addr is in, or nil.
func variadicArray(addr ssa.Value) ssa.Value {
	if element, ok := addr.(*ssa.IndexAddr); ok {
		addr = element.X
	}
	if array, ok := addr.(*ssa.Alloc); ok && array.Comment == "varargs" {
		return array
	}
	return nil
}

// variadicErrors returns the errors among a call's variadic arguments.
func variadicErrors(arguments ssa.Value) (found []ssa.Value) {
	array := variadicArray(allocationOf(arguments))
	if array == nil {
		return nil
	}
	for instr := range instructions(array.Parent()) {
		if store, ok := instr.(*ssa.Store); ok && variadicArray(store.Addr) == array {
			v := store.Val
			switch v.(type) {
			case *ssa.MakeInterface, *ssa.ChangeInterface:
				v = operands(v.(ssa.Instruction))[0]
			}
			if isAnError(v.Type()) {
				found = append(found, v)
			}
		}
	}
	return found
}

func fieldName(addr *ssa.FieldAddr) string {
	if pointer, ok := addr.X.Type().Underlying().(*types.Pointer); ok {
		if fields, ok := pointer.Elem().Underlying().(*types.Struct); ok {
			return fields.Field(addr.Field).Name()
		}
	}
	return "" // of a type parameter
}

// copies reports whether a conversion is between a string and a slice.
func copies(convert *ssa.Convert) bool {
	return isBasic(convert.Type(), types.IsString) || isBasic(convert.X.Type(), types.IsString)
}

// keepsStart reports whether a slice expression keeps the start and the capacity.
func keepsStart(slice *ssa.Slice) bool {
	return (slice.Low == nil || isZero(slice.Low)) && slice.Max == nil
}

func isNil(v ssa.Value) bool {
	c, ok := v.(*ssa.Const)
	return ok && c.IsNil()
}

// integerOf returns the value of an integer constant, or nil.
func integerOf(v ssa.Value) constant.Value {
	if c, ok := v.(*ssa.Const); ok && c.Value != nil && c.Value.Kind() == constant.Int {
		return c.Value
	}
	return nil
}

func isZero(v ssa.Value) bool { return integerOf(v) != nil && constant.Sign(integerOf(v)) == 0 }

func isBasic(t types.Type, info types.BasicInfo) bool {
	basic, ok := t.Underlying().(*types.Basic)
	return ok && basic.Info()&info != 0
}

func isInteger(t types.Type) bool { return isBasic(t, types.IsInteger) }

func isError(t types.Type) bool { return types.Identical(t, types.Universe.Lookup("error").Type()) }

// isAnError reports whether t implements error.
func isAnError(t types.Type) bool {
	return types.Implements(t, types.Universe.Lookup("error").Type().Underlying().(*types.Interface))
}

// namedOf returns the named type that t is or points to, or nil.
func namedOf(t types.Type) *types.TypeName {
	if pointer, ok := types.Unalias(t).(*types.Pointer); ok {
		t = pointer.Elem()
	}
	if named, ok := types.Unalias(t).(*types.Named); ok && named.Obj().Pkg() != nil {
		return named.Obj()
	}
	return nil
}

func packageOf(t types.Type) string {
	if name := namedOf(t); name != nil {
		return name.Pkg().Path()
	}
	return ""
}

// position returns where instr is in the source, or the nearest place that is known.
func position(instr ssa.Instruction) token.Pos {
	if _, ok := instr.(*ssa.Return); ok && !instr.Pos().IsValid() && instr.Parent().Syntax() != nil {
		return instr.Parent().Syntax().End() - 1
	}
	rest := instr.Block().Instrs[slices.Index(instr.Block().Instrs, instr):]
	for _, later := range rest {
		if later.Pos().IsValid() {
			return later.Pos()
		}
	}
	return instr.Parent().Pos()
}
