package memvet

import (
	"fmt"
	"go/types"
	"slices"
	"strings"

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
			w.report(position(instr), "use of %s after %s; %s", noun(operand), w.where(a.endedBy), insteadOfUsing(operand, a.endedBy))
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
	if c.callee != nil && strings.HasPrefix(c.callee.Name(), "Try") { // as through the user's own interface
		return c.isExamined()
	}
	return len(c.operands) > 1 && packageOf(c.operands[0].Type()) == "testing" && isOwner(c.operands[1].Type())
}

// freesTwice reports two frees of one subject.
func (w *walk) freesTwice(first, second *call) bool {
	if !first.does(frees) || !second.does(frees) || second.does(byHandle) || !goTogether(first.instr, second.instr) {
		return false
	}
	if first.isDeferred() {
		w.report(second.instr.Pos(), "double free: %s will give this back again; remove one of the two, or defer a closure that frees the latest block", w.where(first))
	} else {
		w.report(second.instr.Pos(), "double free: %s has given this back; remove one of the two", w.where(first))
	}
	return true
}

// leave checks a return for stale memory that the caller can reach, and for a leak.
func (w *walk) leave(s *state, ret *ssa.Return) {
	for i, result := range ret.Results {
		a := s.contentsOf(result)
		if !a.refers() {
			continue
		}
		w.settle(s)
		// What a caller's own struct holds is judged by the rule for stores below.
		if a.endedBy == nil || !goTogether(a.endedBy.instr, ret) || a.role == holder && (placeOf(result).then("*").outlivesCall() || w.clonesElements()) {
			continue
		}
		if isOwner(result.Type()) {
			w.report(position(ret), "%s is returned past %s; leave that call to the caller", noun(result), w.where(a.endedBy))
		} else {
			w.reportWithFix(position(ret), w.cloneResultFix(ret, i, a.endedBy), "memory is returned past %s; return a copy that is made before then, as by %s",
				w.where(a.endedBy), cloners)
		}
	}
	for p, a := range s.aliases {
		// A struct may keep its scratch memory, or the arena itself, to use again later.
		keptForReuse := p.base == placeOf(w.value).base || a.role != view && !a.hasView && isOwner(w.value.Type())
		if a.storedBy != nil && a.endedBy != nil && a.endedBy.isDeferred() && p.outlivesCall() && !keptForReuse &&
			goTogether(a.endedBy.instr, ret) && !w.clonesElements() {
			w.reportWithFix(position(a.storedBy), w.cloneStoredFix(a.storedBy), "memory is stored past %s; store a copy, as by %s", w.where(a.endedBy), cloners)
		}
	}
	if w.loan != nil {
		w.checkKept(s, ret)
	}
	w.noteExit(s, position(ret))
}

const cloners = "bytes.Clone or strings.Clone"

func insteadOfUsing(v ssa.Value, end *call) string {
	switch {
	case isOwner(v.Type()):
		return "move the use up, or get another"
	case end.does(allocates):
		return "use the result of that call"
	}
	return "move the use up, or copy the data before then"
}

// clonesElements reports whether a loop replaces the elements of a slice or map with
// something that it makes from them. What the container then holds is not followed.
func (f *function) clonesElements() bool {
	for instr := range instructions(f.fn) {
		var container, value ssa.Value
		switch instr := instr.(type) {
		case *ssa.Store:
			container, value = containerOf(instr.Addr), instr.Val
		case *ssa.MapUpdate:
			container, value = instr.Map, instr.Value
		}
		if container != nil && isMadeFrom(value, placeOf(container), 0) && isInLoop(instr) {
			return true
		}
	}
	return false
}

// containerOf returns the slice or array in one of whose elements addr lies, or nil.
func containerOf(addr ssa.Value) ssa.Value {
	switch addr := addr.(type) {
	case *ssa.FieldAddr:
		return containerOf(addr.X)
	case *ssa.IndexAddr:
		if variadicArray(addr) == nil {
			return addr.X
		}
	}
	return nil
}

// isMadeFrom reports whether v is computed from a container in a few steps.
func isMadeFrom(v ssa.Value, container place, steps int) bool {
	const mostSteps = 8
	if placeOf(v) == container {
		return true
	}
	instr, ok := v.(ssa.Instruction)
	if _, isPhi := v.(*ssa.Phi); !ok || isPhi || steps == mostSteps {
		return false
	}
	inputs := operands(instr)
	if variable, ok := v.(*ssa.Alloc); ok { // such as the copy of an element that a range loop makes
		for _, user := range *variable.Referrers() {
			if store, ok := user.(*ssa.Store); ok && store.Addr == variable {
				inputs = append(inputs, store.Val)
			}
		}
	}
	return slices.ContainsFunc(inputs, func(input ssa.Value) bool { return isMadeFrom(input, container, steps+1) })
}

func (r *reporter) where(c *call) string {
	return fmt.Sprintf("%s at line %d", c, r.line(c.instr.Pos()))
}

func noun(v ssa.Value) string {
	if isOwner(v.Type()) {
		return "the " + namedOf(v.Type()).Name()
	}
	return "memory"
}
