package memvet

import (
	"go/token"

	"golang.org/x/tools/go/ssa"
)

// A handling is what a function does with a parameter. Later values are less certain.
type handling int

const (
	borrowed handling = iota
	unknown
	taken // stored, sent, returned or freed
)

// handlingOf reads the callee's body, if that is in the package under analysis.
func (c *call) handlingOf(operand int, seen map[ssa.Value]bool) handling {
	switch {
	case c.does(frees|takesOver|releases) && c.target() == c.operands[operand]:
		return taken
	case c.onlyBorrows(c.operands[operand]):
		return borrowed
	}
	fn := bodyOf(c.instr)
	if fn == nil {
		return unknown
	}
	return handlingOfValue(fn.Params[operand], seen)
}

func handlingOfValue(v ssa.Value, seen map[ssa.Value]bool) handling {
	if seen[v] || !mayRefer(v.Type()) {
		return borrowed
	}
	seen[v] = true
	worst := borrowed
	for _, user := range *v.Referrers() {
		worst = max(worst, handlingByInstruction(user, v, seen))
	}
	return worst
}

func handlingByInstruction(user ssa.Instruction, v ssa.Value, seen map[ssa.Value]bool) handling {
	switch user := user.(type) {
	case *ssa.Slice, *ssa.IndexAddr, *ssa.FieldAddr, *ssa.Phi, *ssa.Extract, *ssa.ChangeType, *ssa.MakeInterface:
		return handlingOfValue(user.(ssa.Value), seen)
	case *ssa.BinOp, *ssa.Index, *ssa.Range:
		return borrowed
	case *ssa.UnOp:
		if user.Op == token.MUL {
			return borrowed
		}
	case *ssa.Convert:
		if copies(user) {
			return borrowed
		}
	case *ssa.Store:
		if user.Val != v {
			return borrowed
		}
		if array := variadicArray(user.Addr); array != nil {
			return handlingOfValue(array, seen)
		}
	case *ssa.Call, *ssa.Defer:
		c, worst := newCall(user.(ssa.CallInstruction)), borrowed
		for i, operand := range c.operands {
			if operand == v {
				worst = max(worst, c.handlingOf(i, seen))
			}
		}
		passesThrough := c.does(views|holds|returnsSelf) || c.cutsFirstOperand() || c.builtin() == "append"
		if result := c.instr.Value(); result != nil && passesThrough {
			worst = max(worst, handlingOfValue(result, seen))
		}
		return worst
	}
	return taken
}
