package memvet

import (
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// A cell is where one function leaves a value for others: a package-level variable, the result
// of a function, or a variable or field that is an atomic.Pointer, an atomic.Value or a Current.
// Once every write to a cell is known to be frozen, so is every read of it.
type cell struct {
	writes   []write
	reads    []ssa.Value
	isOpaque bool // it may be written in a way that is not seen
}

type write struct {
	instr ssa.Instruction
	value ssa.Value
}

// checkFrozen follows each frozen or interned value of a package, and reports stores into it.
func checkFrozen(r *reporter, all []*function) {
	p := publication{functions: map[*ssa.Function]*function{}, byObject: map[types.Object]*cell{}, roots: map[*function][]root{}}
	for _, f := range all {
		p.functions[f.fn] = f
		for _, c := range f.inOrder {
			if o, ok := provenanceOf(c); ok {
				p.roots[f] = append(p.roots[f], root{c.instr.Value(), o})
			}
		}
	}
	if len(p.roots) == 0 {
		return
	}
	for _, f := range all {
		p.findCells(f, r.pass.Pkg)
	}
	for pending, before := p.cells, 0; len(pending) != before; {
		before = len(pending)
		pending = slices.DeleteFunc(pending, p.resolve)
	}
	for _, f := range all {
		for _, start := range p.roots[f] {
			if !f.mayFailOnPurpose {
				newFreeze(f, start.provenance, start.value).check()
			}
		}
	}
}

// A root is a value that is frozen as a whole.
type root struct {
	value ssa.Value
	provenance
}

type publication struct {
	functions map[*ssa.Function]*function
	roots     map[*function][]root
	cells     []*cell
	byObject  map[types.Object]*cell
}

func (p *publication) cellOf(object types.Object) *cell {
	if p.byObject[object] == nil {
		p.byObject[object] = new(cell)
		p.cells = append(p.cells, p.byObject[object])
	}
	return p.byObject[object]
}

func (p *publication) findCells(f *function, pkg *types.Package) {
	for instr := range instructions(f.fn) {
		switch instr := instr.(type) {
		case *ssa.Return:
			if f.fn.Object() != nil && len(instr.Results) > 0 {
				c := p.cellOf(f.fn.Object())
				c.writes = append(c.writes, write{instr, instr.Results[0]})
			}
		case *ssa.Call:
			if body := bodyOf(instr); body != nil && body.Object() != nil {
				c := p.cellOf(body.Object())
				c.reads = append(c.reads, instr)
			}
		}
		for _, operand := range operands(instr) {
			variable := variableAt(operand)
			if variable == nil || variable.Pkg() != pkg {
				continue
			}
			c := p.cellOf(variable)
			if variable.Exported() && (pkg.Name() != "main" || variable.IsField()) || !c.note(f, instr, operand) {
				c.isOpaque = true
			}
		}
	}
}

// variableAt returns the package-level variable or the atomic field whose address addr is, or nil.
// Other fields will not do, since a deep copy or a decoder fills them unseen.
func variableAt(addr ssa.Value) *types.Var {
	switch addr := addr.(type) {
	case *ssa.Global:
		variable, _ := addr.Object().(*types.Var)
		return variable
	case *ssa.FieldAddr:
		if fields, ok := pointee(addr.X.Type()).(*types.Struct); ok && isSwapped(addr.Type()) {
			return fields.Field(addr.Field).Origin()
		}
	}
	return nil
}

// isSwapped reports whether t points to one of the types that hold the latest of some value.
func isSwapped(t types.Type) bool {
	return packageOf(t) == "sync/atomic" || packageOf(t) == modulePath && namedOf(t).Name() == "Current"
}

// note records what an instruction does with the cell's address, and reports whether that is understood.
func (c *cell) note(f *function, instr ssa.Instruction, addr ssa.Value) bool {
	switch instr := instr.(type) {
	case *ssa.UnOp:
		c.reads = append(c.reads, instr)
		return !isSwapped(addr.Type())
	case *ssa.Store:
		c.writes = append(c.writes, write{instr, instr.Val})
		return instr.Addr == addr
	case ssa.CallInstruction:
		method := f.calls[instr]
		if !isSwapped(addr.Type()) || method.callee == nil || method.callee.Signature().Recv() == nil || method.operands[0] != addr {
			return false
		}
		last := method.operands[len(method.operands)-1]
		if method.isNamed("Store", "Swap", "CompareAndSwap", "Replace") {
			c.writes = append(c.writes, write{instr, last})
		}
		if method.isNamed("Load", "Swap") && instr.Value() != nil {
			c.reads = append(c.reads, instr.Value())
		}
		if use := functionOf(last); method.isNamed("Use") && use != nil && use.Parent() == f.fn {
			c.reads = append(c.reads, use.Params[0])
		}
		return true
	}
	return false
}

// resolve makes roots of the reads of a cell, if all its writes are frozen by now.
func (p *publication) resolve(c *cell) bool {
	writes := slices.DeleteFunc(slices.Clone(c.writes), func(w write) bool { return isNil(w.value) })
	if c.isOpaque || len(writes) == 0 {
		return false
	}
	o, ok := p.provenanceOfAll(writes)
	reads := c.reads
	if !ok { // an atomic.Pointer to a map or a slice points to a variable
		o, ok = p.provenanceOfAll(storesBehind(writes))
		reads = loadsThrough(reads)
	}
	if !ok {
		return false
	}
	for _, read := range reads {
		f := p.functions[read.Parent()]
		p.roots[f] = append(p.roots[f], root{read, o})
	}
	return true
}

// provenanceOfAll returns the provenance of the first write, if all of them store values that are frozen alike.
func (p *publication) provenanceOfAll(writes []write) (first provenance, ok bool) {
	for i, w := range writes {
		f := p.functions[w.instr.Parent()]
		roots := p.roots[f]
		if len(roots) == 0 {
			return provenance{}, false
		}
		o := roots[0].provenance
		if i == 0 {
			first = o
		}
		z := newFreeze(f, o)
		for _, start := range roots {
			if start.isLike(o) {
				z.roots = append(z.roots, start.value)
			}
		}
		// Where Copy has failed, its result is the original. A block that other paths join is not such a place.
		failed := slices.DeleteFunc(z.failureBranches(), func(b *ssa.BasicBlock) bool { return len(b.Preds) > 1 })
		if !o.isLike(first) || !z.isFrozen(w.value) || liesUnder(w.instr, failed) {
			return provenance{}, false
		}
	}
	return first, len(writes) > 0
}

// storesBehind returns the stores to the local variables whose addresses the writes publish,
// or nil if any publishes something else.
func storesBehind(writes []write) (stores []write) {
	for _, w := range writes {
		variable, ok := w.value.(*ssa.Alloc)
		if !ok {
			return nil
		}
		for _, user := range *variable.Referrers() {
			store, isStore := user.(*ssa.Store)
			_, isLoad := user.(*ssa.UnOp)
			switch {
			case user == w.instr || isLoad:
			case isStore && store.Addr == variable:
				stores = append(stores, write{store, store.Val})
			default:
				return nil
			}
		}
	}
	return stores
}

func loadsThrough(pointers []ssa.Value) (loads []ssa.Value) {
	for _, pointer := range pointers {
		for _, user := range *pointer.Referrers() {
			if load, ok := user.(*ssa.UnOp); ok {
				loads = append(loads, load)
			}
		}
	}
	return loads
}
