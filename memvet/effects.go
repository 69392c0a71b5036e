package memvet

import (
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// call applies a call, and reports whether the path goes on.
func (w *walk) call(s *state, c *call) bool {
	if c.endsTest() && !c.isDeferred() || w.racesWithGoroutine(s, c) {
		return false
	}
	var result alias
	switch {
	case c.effect != 0:
		if !w.applyEnd(s, c) {
			return false
		}
		result = w.resultOfKnown(s, c)
		if c.usesStream() {
			s.sharedBy = nil
		}
	case goroutineOf(c.instr) != nil:
		w.share(s, c)
	case c.cutsFirstOperand():
		result = s.aliasOf(c.operands[0]).as(view)
	case c.builtin() != "":
		result = w.callBuiltin(s, c)
	default:
		kept := s.keptBy(c)
		result = w.callUnknown(s, c)
		if kept.refers() && !c.isDeferred() {
			result = w.keep(s, c, kept, result)
		}
	}
	if v := c.instr.Value(); v != nil {
		s.define(v, s.applyRemarks(c, result))
	}
	return true
}

// keptBy returns the alias of an operand that c keeps in a standard container or an error, if any.
func (s *state) keptBy(c *call) alias {
	var kept []ssa.Value
	switch {
	case c.keepsOperands():
		kept = c.operands[1:]
	case c.wrapsErrors():
		kept = variadicErrors(c.operands[len(c.operands)-1])
	}
	for _, v := range kept {
		if a := s.contentsOf(v); a.refers() {
			return a
		}
	}
	return alias{}
}

// keep puts the subject in c's container or result, and returns the result's alias.
func (w *walk) keep(s *state, c *call, kept, result alias) alias {
	w.settle(s)
	if c.wrapsErrors() {
		return kept.as(holder)
	}
	if !slices.ContainsFunc(w.inOrder, (*call).emptiesContainer) {
		kept.storedBy = c.instr
		s.set(placeOf(c.operands[0]).then(anyElement), kept)
	}
	return result
}

// applyRemarks returns the alias of c's result, given what else is known of c.
func (s *state) applyRemarks(c *call, result alias) alias {
	if len(c.operands) == 0 {
		return result
	}
	first := s.aliasOf(c.operands[0])
	switch {
	case c.wrapsFirstOperand():
		return first.as(holder)
	case c.does(inArena):
		return s.decodedInto(c, result)
	case s.empty && first.role == whole && (c.does(fills) || c.isInReaders()): // as with io.Copy
		s.empty = false
		if c.does(allOrNone) { // the path on which it fails leaves the chain empty
			result.role, result.succeeded = max(result.role, failure), true
		}
	}
	return result
}

// decodedInto returns the alias of a value that c decodes into an arena.
func (s *state) decodedInto(c *call, otherwise alias) alias {
	into := s.aliasOf(c.operands[1])
	if into.role != whole {
		return otherwise
	}
	into.mark = s.mark
	switch c.instr.Common().Signature().Results().At(0).Type().Underlying().(type) {
	case *types.Slice, *types.Basic:
		return into.as(view)
	}
	return into.as(view).as(holder)
}

// applyEnd applies what one of memyard's functions gives back, if anything.
func (w *walk) applyEnd(s *state, c *call) bool {
	if c.does(frees | takesOver) {
		switch a := s.aliasOf(c.target()); {
		case a.role == grown:
			w.reportGrown(a, c)
			w.settle(s)
			return false
		case a.endedBy != nil || !a.refers():
			return true
		case a.isBlock() && w.freesElsewhere(c):
			w.settle(s)
			return false
		case !a.isBlock() || c.does(takesOver) || c.does(byLength) && a.role != whole:
			w.giveBack(s, c) // a part, and the rest is not followed
			return true
		case c.isExamined():
			w.giveBack(s, c) // perhaps
			return false
		}
	}
	if ended := c.ended(); ended == nil || !s.aliasOf(ended).isBlock() {
		return true
	}
	if c.isDeferred() {
		return w.deferEnd(s, c, nil)
	}
	return w.end(s, c)
}

func (w *walk) deferEnd(s *state, c *call, variable ssa.Value) bool {
	if c.does(frees | releases) {
		w.giveBack(s, c)
	}
	if s.deferred != nil && w.freesTwice(s.deferred, c) {
		return false
	}
	if s.deferred == nil || c.does(frees) {
		s.deferred, s.deferredFrom = c, variable
	}
	return true
}

func (w *walk) end(s *state, c *call) bool {
	if c.does(frees | releases) {
		w.giveBack(s, c)
	}
	if w.endsUnderGoroutine(s, c) {
		return false
	}
	if c.does(frees) {
		s.freedBy = c
	}
	s.end(c)
	return true
}

func (w *walk) runDefers(s *state) bool {
	for _, c := range w.inOrder {
		if c.isDeferred() && c.effect == 0 && !onlyEnds(c) {
			s.noteWaiting(c)
			s.forgetWhatMayChange(c)
		}
	}
	if s.deferred == nil {
		return true
	}
	if s.freedBy != nil && w.freesTwice(s.deferred, s.freedBy) {
		return false
	}
	return w.end(s, s.deferred)
}

func (w *walk) resultOfKnown(s *state, c *call) alias {
	if c.does(allocates | views) { // the items that are appended are kept
		for _, operand := range c.operands {
			if s.aliasOf(operand).role == holder {
				w.settle(s)
			}
		}
	}
	if len(c.operands) == 0 || c.isDeferred() {
		return alias{}
	}
	first := s.aliasOf(c.operands[0])
	if c.does(byHandle) && !first.refers() {
		first = s.aliasOf(c.target())
	}
	switch {
	case first.role < view:
	case c.does(returnsSelf):
		return first
	case c.does(holds):
		return first.as(holder)
	case c.does(marks):
		s.mark = c.instr.Value()
	case c.does(inspects) && isInteger(c.instr.Value().Type()):
		return alias{role: size}
	case c.does(views) || c.does(allocates) && c.owner() != nil && !isOwner(c.instr.Value().Type()):
		if first.role == whole {
			first.mark = s.mark
		}
		return first.as(view)
	}
	return alias{}
}

func (w *walk) callBuiltin(s *state, c *call) alias {
	switch c.builtin() {
	case "len", "cap":
		if s.aliasOf(c.operands[0]).isBlock() {
			return alias{role: size}
		}
	case "append":
		return w.append(s, c)
	case "copy", "clear", "delete":
		if c.builtin() == "copy" && s.contentsOf(c.operands[1]).role == holder {
			w.settle(s)
		}
		changed := c.operands[0]
		if slice, ok := changed.(*ssa.Slice); ok {
			changed = slice.X
		}
		s.forget(func(p place) bool {
			return p.isBehind(placeOf(changed)) || p == placeOf(changed) && s.aliases[p].role == holder
		})
	}
	return alias{}
}

func (w *walk) callUnknown(s *state, c *call) alias {
	var result alias
	for i, operand := range c.operands {
		if v := c.instr.Value(); s.aliasOf(operand).role == failure && v != nil && len(*v.Referrers()) > 0 {
			s.settled = true // as with errors.Is, a branch may now be one on which allocating failed
		}
		if !s.contentsOf(operand).refers() {
			continue
		}
		switch handling := c.handlingOf(i, map[ssa.Value]bool{}); {
		case handling == borrowed:
		case handling == taken || c.isDeferred():
			w.settle(s)
		case !s.settled:
			s.forget(func(p place) bool { return s.aliases[p].role == verdict })
			s.lentTo, s.loanWentWell = c.instr, len(*c.instr.Value().Referrers()) == 0
			result.role = verdict
		}
		if s.aliasOf(operand).role == holder && c.mayRefill(operand) {
			s.forget(func(p place) bool { return s.aliases[p].role == holder && (p == placeOf(operand) || p.base == operand) })
		}
	}
	if !c.isDeferred() {
		s.noteWaiting(c)
		s.forgetWhatMayChange(c)
	} else if end, variable := deferredEnd(c); end != nil && s.aliases[place{variable, "*"}].isBlock() {
		w.deferEnd(s, end, variable)
	}
	return result
}

// mayRefill reports whether c may replace what a slice, map or reader holds, as a
// helper does that clones each element.
func (c *call) mayRefill(container ssa.Value) bool {
	switch container.Type().Underlying().(type) {
	case *types.Slice, *types.Map:
		return !c.isInReaders() && !c.isDeferred()
	}
	return c.isNamed("Reset") && !isOwner(container.Type())
}

// forgetWhatMayChange drops the aliases in memory that c could overwrite.
func (s *state) forgetWhatMayChange(c *call) {
	runsClosure := c.callee == nil || slices.ContainsFunc(c.operands, func(operand ssa.Value) bool {
		_, ok := operand.Type().Underlying().(*types.Signature)
		return ok
	})
	for p := range s.aliases {
		changes := false
		switch _, isVariable := p.base.(*ssa.Alloc); {
		case p.path == "" || p.path[len(p.path)-1] != '*': // not a place in memory
		case isVariable && p.path == "*":
			changes = exposureOf(p.base) == writable
		case runsClosure:
			changes = p.path != "*" || exposureOf(p.base) == writable
		default:
			_, isGlobal := p.base.(*ssa.Global)
			changes = isGlobal && !c.isInReaders() && c.packagePath() != "sync" ||
				slices.ContainsFunc(c.operands, func(operand ssa.Value) bool { return p.isBehind(placeOf(operand)) })
		}
		if changes {
			delete(s.aliases, p)
		}
	}
}
