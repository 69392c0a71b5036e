package memvet

import (
	"fmt"
	"go/types"

	"golang.org/x/tools/go/ssa"
)

// usesStale reports an instruction that uses memory after its end.
func (w *walk) usesStale(s *state, instr ssa.Instruction) bool {
	for _, operand := range w.usedBy(instr) {
		a := s.aliasOf(operand)
		if a.endedBy == nil || a.role == holder || !goTogether(a.endedBy.instr, instr) {
			continue
		}
		if c := w.calls[instr]; c == nil || !a.isBlock() || operand != c.ended() || !w.freesTwice(a.endedBy, c) {
			w.report(position(instr), "use of %s after %s", noun(operand), w.where(a.endedBy))
		}
		return true
	}
	return false
}

// usedBy returns the operands whose memory instr touches or passes on. Lengths,
// addresses and comparisons of those are fine with stale memory.
func (w *walk) usedBy(instr ssa.Instruction) []ssa.Value {
	switch instr := instr.(type) {
	case *ssa.UnOp, *ssa.Index, *ssa.Lookup, *ssa.Range, *ssa.Send, *ssa.MapUpdate:
		return operands(instr)
	case *ssa.Store:
		if !isScratch(instr.Addr) {
			return operands(instr)
		}
	case *ssa.BinOp:
		if isBasic(instr.X.Type(), types.IsString) {
			return operands(instr)
		}
	case *ssa.Convert:
		if copies(instr) {
			return operands(instr)
		}
	case ssa.CallInstruction:
		c := w.calls[instr]
		switch c.builtin() {
		case "len", "cap", "SliceData", "StringData":
		default:
			if !c.does(inspects) && !c.expectsFailure() {
				return c.operands
			}
		}
	}
	return nil
}

// expectsFailure reports whether c may be given stale operands on purpose: the caller
// checks its result, or it passes an owner to a test's helper.
func (c *call) expectsFailure() bool {
	if c.effect != 0 {
		return c.isExamined() && (c.isTry() || c.does(frees))
	}
	return len(c.operands) > 1 && packageOf(c.operands[0].Type()) == "testing" && isOwner(c.operands[1].Type())
}

// freesTwice reports two frees of one subject.
func (w *walk) freesTwice(first, second *call) bool {
	if !first.does(frees) || !second.does(frees) || second.does(byHandle) || !goTogether(first.instr, second.instr) {
		return false
	}
	if first.isDeferred() {
		w.report(second.instr.Pos(), "double free: %s will give this back again", w.where(first))
	} else {
		w.report(second.instr.Pos(), "double free: %s has given this back", w.where(first))
	}
	return true
}

// leave checks a return for stale memory that the caller can reach, and for a leak.
func (w *walk) leave(s *state, ret *ssa.Return) {
	for _, result := range ret.Results {
		a := s.contentsOf(result)
		if !a.refers() {
			continue
		}
		w.settle(s)
		// What a caller's own struct holds is judged by the rule for stores below.
		if a.endedBy != nil && goTogether(a.endedBy.instr, ret) && (a.role != holder || !placeOf(result).then("*").outlivesCall()) {
			w.report(position(ret), "%s is returned past %s", noun(result), w.where(a.endedBy))
		}
	}
	for p, a := range s.aliases {
		// A struct may keep its scratch memory, or the arena itself, to use again later.
		keptForReuse := p.base == placeOf(w.value).base || a.role != view && !a.hasView && isOwner(w.value.Type())
		if a.storedBy != nil && a.endedBy != nil && a.endedBy.isDeferred() && p.outlivesCall() && !keptForReuse &&
			goTogether(a.endedBy.instr, ret) {
			w.report(position(a.storedBy), "memory is stored past %s", w.where(a.endedBy))
		}
	}
	w.noteExit(s, position(ret))
}

func (w *walk) where(c *call) string { return fmt.Sprintf("%s at line %d", c, w.line(c.instr.Pos())) }

func noun(v ssa.Value) string {
	if isOwner(v.Type()) {
		return "the " + namedOf(v.Type()).Name()
	}
	return "memory"
}
