package memvet

import (
	"go/constant"
	"go/token"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// checkUpdate reports a write from inside the callback of Update that the container refuses with a panic.
func (f *function) checkUpdate(update *call) {
	if !update.does(holdsKey|holdsAll) || isInTest(f.fn) {
		return
	}
	callback := update.operands[len(update.operands)-1]
	body := functionOf(callback)
	if body == nil || body.Parent() != f.fn {
		return
	}
	// isSame reports whether the callback's value inner is the one that Update was given.
	isSame := func(inner, outer ssa.Value) bool {
		a, isConstant := inner.(*ssa.Const)
		if b, ok := outer.(*ssa.Const); ok && isConstant {
			return a.Value != nil && b.Value != nil && a.Value.Kind() == b.Value.Kind() && constant.Compare(a.Value, token.EQL, b.Value)
		}
		p := placeOf(inner)
		if captured, ok := p.base.(*ssa.FreeVar); ok && exposureOf(captured) != writable {
			p.base = callback.(*ssa.MakeClosure).Bindings[slices.Index(body.FreeVars, captured)]
		}
		return p == placeOf(outer)
	}
	for instr := range instructions(body) {
		inner, ok := instr.(*ssa.Call)
		if !ok {
			continue
		}
		c := newCall(inner)
		if !c.isNamed("Delete", "Set", "SetWithTTL", "Update") || len(c.operands) < 2 || c.packagePath() != update.packagePath() ||
			!isSame(c.operands[0], update.operands[0]) {
			continue
		}
		if isSame(c.operands[1], update.operands[1]) {
			f.report(inner.Pos(), "%s of the key that %s holds panics; change the callback's value, or return false to delete the entry", c, f.where(update))
		} else if update.does(holdsAll) {
			f.report(inner.Pos(), "%s inside the callback of %s panics; make it after Update has returned", c, f.where(update))
		}
	}
}
