package memvet

import (
	"slices"

	"golang.org/x/tools/go/ssa"
)

// A function is one function under analysis, with what its subjects share.
type function struct {
	*reporter
	fn         *ssa.Function
	calls      map[ssa.Instruction]*call
	inOrder    []*call
	conditions map[string]*condition

	mayFailOnPurpose bool // so nothing in it is reported
}

func newFunction(r *reporter, fn *ssa.Function) *function {
	f := &function{reporter: r, fn: fn, calls: map[ssa.Instruction]*call{}, conditions: map[string]*condition{}}
	for instr := range instructions(fn) {
		if instr, ok := instr.(ssa.CallInstruction); ok {
			f.calls[instr] = newCall(instr)
			f.inOrder = append(f.inOrder, f.calls[instr])
		}
	}
	return f
}

// A subject is a value to follow from where it is defined.
type subject struct {
	value      ssa.Value
	allocation *call // nil unless the function must give it back
	loan       *loan // nil unless it is a parameter that ends when the function returns
}

func (f *function) subjects() []subject {
	var subjects []subject
	var wanted []place
	want := func(v ssa.Value, exact bool) {
		if p := placeOf(f.originOf(v, exact)); !slices.Contains(wanted, p) {
			wanted = append(wanted, p)
		}
	}
	for _, c := range f.inOrder {
		if result := c.instr.Value(); c.does(allocates) && result != nil {
			subjects = append(subjects, subject{value: result, allocation: c})
		}
		if ended := c.ended(); ended != nil {
			want(ended, c.does(byLength))
		}
		if _, variable := deferredEnd(c); variable != nil {
			wanted = append(wanted, place{variable, "*"})
		}
		wanted = append(wanted, arenasGivenAway(c)...)
	}
	if len(subjects) == 0 && len(wanted) == 0 {
		return nil
	}

	add := func(v ssa.Value) {
		if slices.Contains(wanted, placeOf(v)) && !slices.ContainsFunc(subjects, func(s subject) bool { return s.value == v }) {
			subjects = append(subjects, subject{value: v})
		}
	}
	for _, p := range wanted {
		switch p.base.(type) {
		case *ssa.Parameter, *ssa.FreeVar, *ssa.Global:
			add(p.base)
		}
	}
	for instr := range instructions(f.fn) {
		switch instr := instr.(type) {
		case *ssa.If:
			c, _ := f.conditionOf(instr.Cond)
			c.tests++
		case *ssa.Store:
			if slices.Contains(wanted, placeOf(instr.Addr).then("*")) && isOwner(instr.Val.Type()) {
				if parameter, ok := instr.Val.(*ssa.Parameter); ok { // one that a closure captures
					subjects = append(subjects, subject{value: parameter})
				}
			}
		case ssa.Value:
			add(instr)
		}
	}
	return subjects
}

// originOf returns the earliest value that a free of v would also free.
func (f *function) originOf(v ssa.Value, exact bool) ssa.Value {
	switch v := v.(type) {
	case *ssa.Slice:
		if keepsStart(v) && (!exact || v.High == nil) {
			return f.originOf(v.X, exact)
		}
	case *ssa.Extract:
		if tuple, ok := v.Tuple.(*ssa.Call); ok && f.calls[tuple].effect != 0 && v.Index == 0 {
			return tuple
		}
	}
	return v
}

// deferredEnd recognises defer func() { pool.Put(a) }(). It returns the inner call,
// moved to the defer statement, and the variable that the call reads.
func deferredEnd(c *call) (end *call, variable ssa.Value) {
	closure, ok := c.instr.Common().Value.(*ssa.MakeClosure)
	if !ok || !c.isDeferred() || functionOf(closure).Blocks == nil {
		return nil, nil
	}
	body := functionOf(closure)
	for _, instr := range body.Blocks[0].Instrs {
		if instr, ok := instr.(*ssa.Call); ok {
			inner := newCall(instr)
			if inner.ended() == nil || inner.does(rewinds|allocates) {
				continue
			}
			captured, _ := loadedFrom(inner.ended()).(*ssa.FreeVar)
			if i := slices.Index(body.FreeVars, captured); i >= 0 {
				inner.instr = c.instr
				return inner, closure.Bindings[i]
			}
		}
	}
	return nil, nil
}

// onlyEnds reports whether c is a deferred closure that does nothing but its deferredEnd.
func onlyEnds(c *call) bool {
	if end, _ := deferredEnd(c); end == nil {
		return false
	}
	actions := 0
	for instr := range instructions(functionOf(c.instr.Common().Value)) {
		if v, ok := instr.(ssa.Value); !ok || loadedFrom(v) == nil {
			actions++
		}
	}
	return actions == 2 // the call and the return
}
