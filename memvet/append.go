package memvet

import (
	"go/constant"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// append returns the alias of what the built-in append returns.
func (w *walk) append(s *state, c *call) alias {
	to, items := s.contentsOf(c.operands[0]), s.contentsOf(c.operands[1])
	switch {
	case items.role == holder:
		w.settle(s)
		return items
	case to.isBlock() && w.mayOutgrow(to, c.operands[1]):
		return alias{role: grown, grownBy: c.instr}
	case to.role == prefix, to.role == grown, to.role == holder:
		return to
	case to.refers():
		w.settle(s)
	}
	return alias{}
}

// mayOutgrow reports whether appending items may move the slice out of its block:
// the block is full, or has a constant size while the code never checks their length.
func (w *walk) mayOutgrow(block alias, items ssa.Value) bool {
	if w.allocation == nil || isNil(items) {
		return false
	}
	if block.role == whole {
		return true
	}
	if slice, ok := items.(*ssa.Slice); ok && (slice.High != nil || w.isArrayThatFits(slice)) || items.Referrers() == nil {
		return false
	}
	return len(w.allocation.variableSizes()) == 0 && !slices.ContainsFunc(w.inOrder, func(c *call) bool {
		return c.builtin() == "cap" || c.builtin() == "len" && placeOf(c.operands[0]) == placeOf(items)
	})
}

// isArrayThatFits reports whether a slice is of an array, unless that is known to be
// longer than the block.
func (w *walk) isArrayThatFits(slice *ssa.Slice) bool {
	array, ok := pointee(slice.X.Type()).(*types.Array)
	if !ok || slice.Low != nil {
		return ok
	}
	i := slices.IndexFunc(w.allocation.operands, func(v ssa.Value) bool { return integerOf(v) != nil })
	return i < 0 || constant.Compare(constant.MakeInt64(array.Len()), token.LEQ, integerOf(w.allocation.operands[i]))
}

func (w *walk) reportGrown(a alias, free *call) {
	w.report(a.grownBy.Pos(), "append may move this block to the Go heap, and %s frees the result; grow it with Realloc, or free the original", w.where(free))
}
