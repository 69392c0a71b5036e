package memvet

import (
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// goroutineOf returns the function that instr runs on a new goroutine, or nil.
func goroutineOf(instr ssa.CallInstruction) ssa.Value {
	if _, ok := instr.(*ssa.Go); ok {
		return instr.Common().Value
	}
	c := newCall(instr)
	if path := c.packagePath(); c.isNamed("Go") && (path == "sync" || path == "golang.org/x/sync/errgroup") {
		return c.operands[len(c.operands)-1]
	}
	return nil
}

// arenasGivenAway returns the places of the arenas that c gives to a new goroutine.
func arenasGivenAway(c *call) []place {
	body := goroutineOf(c.instr)
	if body == nil {
		return nil
	}
	values := slices.Clone(c.operands)
	if closure, ok := body.(*ssa.MakeClosure); ok {
		values = append(values, closure.Bindings...)
	}
	var places []place
	for _, v := range values {
		if isForOneGoroutine(v.Type()) {
			places = append(places, placeOf(v))
		} else if variable, ok := v.Type().(*types.Pointer); ok && isForOneGoroutine(variable.Elem()) {
			places = append(places, placeOf(v).then("*"))
		}
	}
	return places
}

func (s *state) givesArenaAway(c *call) bool {
	return slices.ContainsFunc(arenasGivenAway(c), func(p place) bool { return s.aliases[p].role == whole })
}

func (w *walk) share(s *state, c *call) {
	body := goroutineOf(c.instr)
	if s.givesArenaAway(c) || slices.ContainsFunc(operands(c.instr), func(v ssa.Value) bool { return s.contentsOf(v).refers() }) {
		w.settle(s)
		if s.sharedBy == nil || !s.sharedArena {
			s.sharedBy, s.sharedArena = c.instr, s.givesArenaAway(c) && !mayTakeTurns(functionOf(body))
		}
	}
}

func (w *walk) send(s *state, send *ssa.Send) {
	s.sharedBy = nil
	if s.contentsOf(send.X).refers() {
		w.settle(s)
		s.sharedBy, s.sharedArena = send, false
	}
}

// mayTakeTurns reports whether a goroutine might wait for its turn with an arena.
func mayTakeTurns(body *ssa.Function) bool {
	if body == nil {
		return true
	}
	for instr := range instructions(body) {
		if isWaiting(instr) {
			return true
		}
	}
	return false
}

// noteWaiting ends the sharing if an unknown call might wait for the goroutine.
func (s *state) noteWaiting(c *call) {
	_, isOurs := relativePath(c.packagePath())
	if c.usesStream() || !isOurs && !c.isInReaders() && (c.packagePath() != "sync" || !c.isNamed("Add", "Done")) {
		s.sharedBy = nil
	}
}

// usesStream reports whether c is given a reader, a writer or the like. That may be one
// end of a pipe, so c may wait for a goroutine at the other end.
func (c *call) usesStream() bool {
	return slices.ContainsFunc(c.operands, func(operand ssa.Value) bool {
		return !isOwner(operand.Type()) && slices.ContainsFunc([]string{"Read", "Write", "Decode", "Encode"}, func(name string) bool {
			method, _, _ := types.LookupFieldOrMethod(operand.Type(), true, nil, name)
			return method != nil
		})
	})
}

// isAwaitedInLoop reports whether a loop between two instructions receives or waits. A path
// that skips such a loop is no evidence, since its count may be that of the goroutines. A nil
// end is the function's return.
func (f *function) isAwaitedInLoop(start ssa.Instruction, end *call) bool {
	for instr := range instructions(f.fn) {
		if isWaiting(instr) && isInLoop(instr) && mayFollow(start, instr) && (end == nil || end.isDeferred() || mayFollow(instr, end.instr)) {
			return true
		}
	}
	return false
}

func isWaiting(instr ssa.Instruction) bool {
	switch instr := instr.(type) {
	case *ssa.Select:
		return true
	case *ssa.UnOp:
		return instr.Op == token.ARROW
	case *ssa.Call:
		return newCall(instr).isNamed("Lock", "Wait", "Acquire", "Do")
	}
	return false
}

// racesWithGoroutine reports a call that uses an arena which a goroutine also has.
func (w *walk) racesWithGoroutine(s *state, c *call) bool {
	if s.sharedBy == nil || !s.sharedArena || c.isDeferred() || c.ended() != nil || !goTogether(s.sharedBy, c.instr) {
		return false
	}
	isArena := func(v ssa.Value) bool { return isForOneGoroutine(v.Type()) && s.aliasOf(v).role == whole }
	if !s.givesArenaAway(c) && !slices.ContainsFunc(c.operands, isArena) || s.sharedBy != c.instr && w.isAwaitedInLoop(s.sharedBy, c) {
		return false
	}
	noun := "an arena"
	if packageOf(w.value.Type()) == modulePath+"/malloc" {
		noun = "a Local"
	}
	w.report(s.sharedBy.Pos(), "%s is for one goroutine at a time, but this one shares it with line %d; give each its own",
		noun, w.line(c.instr.Pos()))
	return true
}

// endsUnderGoroutine reports the end of memory that another goroutine may still use.
func (w *walk) endsUnderGoroutine(s *state, c *call) bool {
	if s.sharedBy == nil || c.does(byHandle|rewinds) {
		return false
	}
	deferredBefore := c.isDeferred() && goTogether(c.instr, s.sharedBy)
	if !deferredBefore && !goTogether(s.sharedBy, c.instr) || w.isAwaitedInLoop(s.sharedBy, c) {
		return false
	}
	w.report(s.sharedBy.Pos(), "another goroutine may still use this memory after %s; wait for it first, or give it a copy", w.where(c))
	return true
}
