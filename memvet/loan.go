package memvet

import (
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"
)

// A loan is a call that lends memory to a function literal, or to the body of a range
// loop, which SSA treats as one. The memory ends each time that the literal returns.
type loan struct {
	lender   *call
	runBy    *call       // the lender, or the call of the iterator that it returned
	bindings []ssa.Value // the variables that the literal captures
}

// followLoans follows the parameters of the literals to which f has memory lent.
func (f *function) followLoans() {
	for _, c := range f.inOrder {
		lender := c
		if iterator, ok := c.instr.Common().Value.(*ssa.Call); ok {
			lender = f.calls[iterator]
		}
		if !lender.does(lends) {
			continue
		}
		for _, operand := range c.operands {
			body := functionOf(operand)
			if body == nil || body.Parent() != f.fn {
				continue
			}
			l := &loan{lender: lender, runBy: c}
			if closure, ok := operand.(*ssa.MakeClosure); ok {
				l.bindings = closure.Bindings
			}
			for _, parameter := range body.Params {
				if mayRefer(parameter.Type()) {
					newFunction(f.reporter, body).follow(subject{value: parameter, loan: l})
				}
			}
		}
	}
}

// checkKept reports lent memory that can still be reached when the literal returns.
func (w *walk) checkKept(s *state, ret *ssa.Return) {
	ends := "the callback of " + w.loan.lender.callee.Name() + " returns"
	if w.loan.runBy != w.loan.lender {
		ends = "the loop over " + w.loan.lender.callee.Name() + " goes on or ends"
	}
	if s.sharedBy != nil && !w.isAwaitedInLoop(s.sharedBy, nil) {
		w.report(s.sharedBy.Pos(), "another goroutine may still use this memory, which is valid only until %s; wait for it first, or give it a copy", ends)
	}
	for _, result := range ret.Results {
		if isError(result.Type()) && s.contentsOf(result).refers() {
			w.report(position(ret), "the error keeps memory that is valid only until %s; give it a copy, as by %s", ends, cloners)
		}
	}
	for p, a := range s.aliases {
		if a.refers() && a.storedBy != nil && p.outlivesCall() && w.isReadLater(p, a.storedBy) && !w.clonesElements() {
			w.reportWithFix(position(a.storedBy), w.cloneStoredFix(a.storedBy),
				"memory is kept, but is valid only until %s; keep a copy, as by %s", ends, cloners)
		}
	}
}

// isReadLater reports whether what a store put in a place is read in the next turn, or after
// the last. Otherwise the place is scratch space that happens to be declared outside.
func (w *walk) isReadLater(p place, store ssa.Instruction) bool {
	if _, ok := p.base.(*ssa.Global); ok {
		return true
	}
	captured, ok := p.base.(*ssa.FreeVar)
	if c := w.calls[store]; !ok || c != nil && c.keepsOperands() {
		return ok
	}
	// For an element, look for reads of its container. The next turn may overwrite the
	// elements of a slice before it reads them, and may clear a map.
	path, _, isElement := strings.Cut(p.path, "[")
	_, isMap := store.(*ssa.MapUpdate)
	clears := slices.ContainsFunc(w.inOrder, func(c *call) bool { return c.builtin() == "clear" || c.builtin() == "delete" })
	if (!isElement || isMap && !clears) && isReadBeforeSet(w.fn, place{captured, path}, nil) {
		return true
	}
	outside := placeOf(w.loan.bindings[slices.Index(w.fn.FreeVars, captured)]).then(path)
	return isReadBeforeSet(w.fn.Parent(), outside, w.loan.runBy.instr)
}

// isReadBeforeSet reports whether fn may read the value that a place has after an
// instruction, or on entry if that is nil.
func isReadBeforeSet(fn *ssa.Function, p place, after ssa.Instruction) bool {
	// A struct that is read or set as a whole covers its fields.
	covers := func(addr ssa.Value) bool {
		q := placeOf(addr)
		return p.isBehind(q) && strings.Count(p.path[len(q.path):], "*") <= 1
	}
	var stores []ssa.Instruction
	for instr := range instructions(fn) {
		if store, ok := instr.(*ssa.Store); ok && covers(store.Addr) && (after == nil || precedes(after, store)) {
			stores = append(stores, store)
		}
	}
	for instr := range instructions(fn) {
		load, ok := instr.(*ssa.UnOp)
		if ok && loadedFrom(load) != nil && covers(load.X) && (after == nil || precedes(after, load)) && readsContents(load) &&
			!slices.ContainsFunc(stores, func(store ssa.Instruction) bool { return precedes(store, load) }) {
			return true
		}
	}
	return false
}

// readsContents reports whether more is made of v than its length, a comparison with
// nil, or an empty slice to append to.
func readsContents(v ssa.Value) bool {
	return slices.ContainsFunc(*v.Referrers(), func(user ssa.Instruction) bool {
		switch user := user.(type) {
		case *ssa.Slice:
			return user.High == nil || !isZero(user.High)
		case *ssa.BinOp:
			return !isNil(user.X) && !isNil(user.Y)
		case *ssa.Call:
			return !slices.Contains([]string{"len", "cap", "clear"}, newCall(user).builtin())
		}
		return true
	})
}
