package memvet

import (
	"go/token"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// A leakLog gathers what all paths did with an allocation, since whether one of
// them leaks depends on the others.
type leakLog struct {
	exits       []exit
	everSettled bool    // given back or handed on
	everResized bool    // which only passes the duty to the result
	endings     []*call // the calls that gave it back for good

	// borrowers are the unknown calls after which some path still frees it.
	borrowers []ssa.Instruction
}

// An exit is a path that ends without having given the allocation back.
type exit struct {
	pos    token.Pos // of the return; none if the last reference was lost before
	lentTo ssa.Instruction
	merged bool
}

func (w *walk) settle(s *state) {
	s.settled, s.lentTo, w.everSettled = true, nil, true
}

func (w *walk) giveBack(s *state, by *call) {
	if s.lentTo != nil && s.loanWentWell {
		w.borrowers = append(w.borrowers, s.lentTo)
	}
	if by.does(allocates) {
		s.settled, s.lentTo, w.everResized = true, nil, true
		return
	}
	w.settle(s)
	if by.does(frees|releases) && !slices.Contains(w.endings, by) {
		w.endings = append(w.endings, by)
	}
}

func (w *walk) noteExit(s *state, pos token.Pos) {
	if !s.settled && !s.empty {
		w.exits = append(w.exits, exit{pos, s.lentTo, s.merged})
	}
}

func (w *walk) reportLeak() {
	if len(w.exits) == 0 || w.closes(w.allocation.owner()) {
		return
	}
	if w.allocation.does(mustClose) && mayEndWithProcess(w.fn) {
		return
	}
	// If nothing frees it, the author probably relies on closing a short-lived owner.
	if !w.everSettled && (w.allocation.does(collected) || w.mayBeShortLived(w.allocation.owner())) {
		return
	}
	everPassed := w.everSettled || w.everResized || slices.ContainsFunc(w.exits, func(e exit) bool { return e.lentTo != nil })
	for _, e := range w.exits {
		// After two paths merge, the code may tell them apart by a test that we do not follow.
		if e.lentTo != nil && !slices.Contains(w.borrowers, e.lentTo) || e.merged && everPassed {
			continue
		}
		pos, name := w.allocation.instr.Pos(), w.allocation.callee.Name()
		remedy := w.remedy()
		switch {
		case !everPassed:
			w.report(pos, "leak: the result of %s is never given back; %s when it is no longer needed", name, remedy)
		case e.pos.IsValid():
			w.reportWithFix(pos, w.deferFix(), "leak: the result of %s is not given back before the return at line %d; %s there, or defer that",
				name, w.line(e.pos), remedy)
		default:
			w.report(pos, "leak: the result of %s is not given back on every path; %s before its variable is reused or left", name, remedy)
		}
		return
	}
}

// mayEndWithProcess reports whether fn is main or a test, whose owners the system frees soon enough.
func mayEndWithProcess(fn *ssa.Function) bool {
	return isInTest(fn) || fn.Name() == "main" && fn.Pkg != nil && fn.Pkg.Pkg.Name() == "main"
}

// remedy names the call that gives the allocation back.
func (w *walk) remedy() string {
	if len(w.endings) > 0 {
		return "call " + w.endings[0].callee.Name()
	}
	if w.allocation.does(mustClose) {
		return "call Close"
	}
	if isOwner(w.value.Type()) {
		return "release it or put it back"
	}
	return "free it"
}

// allocatesNothing reports whether the call is there for its error alone, every size
// in it is the constant 0, or its allocator is the Go heap.
func (w *walk) allocatesNothing() bool {
	if w.allocation.does(startsEmpty) {
		return !w.allocation.does(mustClose) && isGoMemory(w.allocation.operands[0])
	}
	if w.allocation.isTry() && w.allocation.isExamined() && !isResultUsed(w.allocation.instr.Value(), 0) {
		return true
	}
	sizes := slices.DeleteFunc(slices.Clone(w.allocation.operands), func(v ssa.Value) bool { return !isInteger(v.Type()) })
	return len(sizes) > 0 && !isOwner(w.value.Type()) && !slices.ContainsFunc(sizes, func(v ssa.Value) bool { return !isZero(v) })
}

func isGoMemory(allocator ssa.Value) bool {
	concrete, ok := allocator.(*ssa.MakeInterface)
	return isNil(allocator) || ok && packageOf(concrete.X.Type()) == modulePath
}

// closes reports whether the function closes an owner, which may be nil.
func (f *function) closes(owner ssa.Value) bool {
	if made, ok := owner.(*ssa.Call); ok && f.calls[made].isNamed("NewLocal") {
		owner = f.calls[made].owner() // a Local's blocks are its heap's
	}
	return owner != nil && slices.ContainsFunc(f.inOrder, func(c *call) bool {
		return c.does(closes) && placeOf(c.operands[0]) == placeOf(owner)
	})
}

// mayBeShortLived reports whether an owner may last no longer than the function,
// the one around it or the test.
func (w *walk) mayBeShortLived(owner ssa.Value) bool {
	if owner == nil {
		return false
	}
	p := placeOf(owner)
	switch base := p.base.(type) {
	case *ssa.FreeVar:
		return true
	case *ssa.Call:
		c := newCall(base)
		return c.callee == nil || c.callee.FullName() != defaultHeap
	}
	return !p.then("*").outlivesCall() || isInTest(w.fn)
}
