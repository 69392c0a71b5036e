package memvet

import (
	"go/constant"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// checkRawBytes reports the bytes of a value with Go pointers that are copied off-heap.
func (f *function) checkRawBytes(c *call) {
	var sources []ssa.Value
	switch {
	case c.does(storesBytes):
		sources = c.operands
	case c.builtin() == "copy" && f.isFromMemyard(c.operands[0]):
		sources = c.operands[1:]
	}
	for _, source := range sources {
		if t := f.typeUnderBytes(source); t != nil {
			f.checkPlain(c.instr, t, "the collector may free what the copy refers to, so encode the value, "+
				"as offmap.Concurrent, offcache.Typed and records.TypedSorter do")
		}
	}
}

// isFromMemyard reports whether v is a slice of what one of memyard's functions returned.
func (f *function) isFromMemyard(v ssa.Value) bool {
	switch v := v.(type) {
	case *ssa.Slice:
		return f.isFromMemyard(v.X)
	case *ssa.Extract:
		return f.isFromMemyard(v.Tuple)
	case *ssa.Call:
		return f.calls[v].does(allocates | views)
	}
	return false
}

// typeUnderBytes returns the type of the value that was cast to the bytes v, here or
// in a helper of the same package. It is nil if v is no such cast of a whole value.
func (f *function) typeUnderBytes(v ssa.Value) types.Type {
	pointer, length := castToBytes(v)
	if helper, ok := v.(*ssa.Call); ok && pointer == nil {
		if fn := bodyOf(helper); fn != nil && len(fn.Blocks) == 1 {
			if ret, ok := fn.Blocks[0].Instrs[len(fn.Blocks[0].Instrs)-1].(*ssa.Return); ok && len(ret.Results) == 1 {
				pointer, length = castToBytes(ret.Results[0])
				if parameter, ok := pointer.(*ssa.Parameter); ok {
					pointer = helper.Call.Args[slices.Index(fn.Params, parameter)]
				}
			}
		}
	}
	if pointer == nil {
		return nil
	}
	target, ok := pointer.Type().Underlying().(*types.Pointer)
	if !ok || length >= 0 && (mentionsTypeParameter(target.Elem()) || length < f.pass.TypesSizes.Sizeof(target.Elem())) {
		return nil
	}
	return target.Elem()
}

// mentionsTypeParameter reports whether the size of t depends on a type parameter.
func mentionsTypeParameter(t types.Type) bool {
	switch u := t.Underlying().(type) {
	case *types.Array:
		return mentionsTypeParameter(u.Elem())
	case *types.Struct:
		return slices.ContainsFunc(slices.Collect(u.Fields()), func(field *types.Var) bool { return mentionsTypeParameter(field.Type()) })
	}
	_, ok := types.Unalias(t).(*types.TypeParam)
	return ok
}

// castToBytes recognises unsafe.Slice((*byte)(unsafe.Pointer(p)), n) and
// (*[n]byte)(unsafe.Pointer(p))[:]. It returns p, and n or else -1.
func castToBytes(v ssa.Value) (pointer ssa.Value, length int64) {
	var cast, size ssa.Value
	length = -1
	switch v := v.(type) {
	case *ssa.Slice:
		if array, ok := pointee(v.X.Type()).(*types.Array); ok && v.Low == nil && isInteger(array.Elem()) && (v.High == nil || integerOf(v.High) != nil) {
			cast, size, length = v.X, v.High, array.Len()
		}
	case *ssa.Call:
		if newCall(v).builtin() == "Slice" {
			if target := pointee(v.Call.Args[0].Type()); target != nil && isInteger(target) {
				cast, size = v.Call.Args[0], v.Call.Args[1]
			}
		}
	}
	if integerOf(size) != nil {
		length, _ = constant.Int64Val(integerOf(size))
	}
	if outer, ok := cast.(*ssa.Convert); ok {
		if inner, ok := outer.X.(*ssa.Convert); ok {
			return inner.X, length
		}
	}
	return nil, 0
}
