package memvet

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strconv"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/ast/astutil"
	"golang.org/x/tools/go/ssa"
	"golang.org/x/tools/go/types/typeutil"
)

// A fix is offered only if it is sure to mend the finding and to change nothing else.
// Each function here returns nil otherwise.

// pathTo returns the syntax around pos, from the innermost node to the file.
func (r *reporter) pathTo(pos token.Pos) []ast.Node {
	for _, file := range r.pass.Files {
		if file.FileStart <= pos && pos < file.FileEnd {
			path, _ := astutil.PathEnclosingInterval(file, pos, pos+1)
			return path
		}
	}
	return nil
}

// enclosing returns the innermost statement around pos, if that is a T.
func enclosing[T ast.Stmt](r *reporter, pos token.Pos) (statement T, ok bool) {
	for _, node := range r.pathTo(pos) {
		if _, isStatement := node.(ast.Stmt); isStatement {
			statement, ok = node.(T)
			break
		}
	}
	return statement, ok
}

func insertion(pos token.Pos, text string) analysis.TextEdit {
	return analysis.TextEdit{Pos: pos, End: pos, NewText: []byte(text)}
}

// cloneResultFix clones a result, which is still valid if its end is deferred.
func (r *reporter) cloneResultFix(ret *ssa.Return, result int, end *call) *analysis.SuggestedFix {
	statement, ok := enclosing[*ast.ReturnStmt](r, ret.Pos())
	if !ok || !end.isDeferred() || len(statement.Results) != len(ret.Results) {
		return nil
	}
	return r.cloneFix(statement.Results[result])
}

// cloneStoredFix clones the right side of an assignment.
func (r *reporter) cloneStoredFix(store ssa.Instruction) *analysis.SuggestedFix {
	statement, ok := enclosing[*ast.AssignStmt](r, store.Pos())
	if _, isCall := store.(*ssa.Call); isCall || !ok || len(statement.Lhs) != 1 {
		return nil
	}
	if element, ok := statement.Lhs[0].(*ast.IndexExpr); ok && !r.isCopiedKey(element.Index) {
		return nil
	}
	return r.cloneFix(statement.Rhs[0])
}

// isCopiedKey reports whether an index cannot be what refers to the memory.
func (r *reporter) isCopiedKey(index ast.Expr) bool {
	conversion, ok := index.(*ast.CallExpr)
	return len(r.references(index)) == 0 || ok && r.pass.TypesInfo.Types[conversion.Fun].IsType() && isBytes(r.pass.TypesInfo.TypeOf(conversion.Args[0]))
}

func isBytes(t types.Type) bool { return types.Identical(t, types.NewSlice(types.Typ[types.Byte])) }

// cloneFix wraps the one part of e that can refer to memory in a call of Clone.
func (r *reporter) cloneFix(e ast.Expr) *analysis.SuggestedFix {
	parts := r.references(e)
	if len(parts) != 1 {
		return nil
	}
	part, pkg := parts[0], "bytes"
	if t := r.pass.TypesInfo.TypeOf(part); types.Identical(t, types.Typ[types.String]) {
		pkg = "strings"
	} else if !isBytes(t) {
		return nil
	}
	edits, ok := r.importing(pkg, part.Pos())
	if !ok {
		return nil
	}
	return &analysis.SuggestedFix{
		Message:   "Copy it with " + pkg + ".Clone",
		TextEdits: append(edits, insertion(part.Pos(), pkg+".Clone("), insertion(part.End(), ")")),
	}
}

// references returns the parts of e that may refer to memory. It looks inside literals,
// the items of an append, and the calls that wrap their first argument.
func (r *reporter) references(e ast.Expr) (parts []ast.Expr) {
	within := func(list ...ast.Expr) []ast.Expr {
		for _, inner := range list {
			parts = append(parts, r.references(inner)...)
		}
		return parts
	}
	info := r.pass.TypesInfo
	if tv := info.Types[e]; tv.Type == nil || tv.Value != nil || tv.IsNil() || !mayRefer(tv.Type) {
		return nil
	}
	switch e := ast.Unparen(e).(type) {
	case *ast.UnaryExpr:
		if literal, ok := e.X.(*ast.CompositeLit); ok {
			return within(literal)
		}
	case *ast.CompositeLit:
		for _, element := range e.Elts {
			if pair, ok := element.(*ast.KeyValueExpr); ok {
				within(pair.Key, pair.Value) // the name of a field has no type
			} else {
				within(element)
			}
		}
		return parts
	case *ast.CallExpr:
		switch callee := typeutil.Callee(info, e).(type) {
		case *types.Builtin:
			if callee.Name() == "append" && !e.Ellipsis.IsValid() && !isBytes(info.TypeOf(e)) {
				return within(e.Args[1:]...)
			}
		case *types.Func:
			if (&call{callee: callee}).wrapsFirstOperand() {
				return within(e.Args[0])
			}
		}
	}
	return []ast.Expr{e}
}

// importing returns the edits after which a standard package can be named at pos.
func (r *reporter) importing(pkg string, pos token.Pos) (edits []analysis.TextEdit, ok bool) {
	if _, object := r.pass.Pkg.Scope().Innermost(pos).LookupParent(pkg, pos); object != nil {
		name, ok := object.(*types.PkgName)
		return nil, ok && name.Imported().Path() == pkg
	}
	path := r.pathTo(pos)
	file := path[len(path)-1].(*ast.File)
	if imports, ok := file.Decls[0].(*ast.GenDecl); ok && imports.Tok == token.IMPORT && imports.Lparen.IsValid() && len(imports.Specs) > 0 {
		return []analysis.TextEdit{insertion(imports.Specs[0].Pos(), strconv.Quote(pkg)+"\n\t")}, true
	}
	return []analysis.TextEdit{insertion(file.Name.End(), "\n\nimport "+strconv.Quote(pkg))}, true
}

// wholeBlockFix turns Free(b[2:]) into Free(b), where b is what was allocated.
func (f *function) wholeBlockFix(free *call, slice *ssa.Slice) *analysis.SuggestedFix {
	allocation, ok := f.originOf(slice.X, false).(*ssa.Call)
	if !ok || !f.calls[allocation].does(allocates) || free.does(allocates) {
		return nil
	}
	// Another free of the block would then be a second one.
	if slices.ContainsFunc(f.inOrder, func(c *call) bool { return c.does(frees) && f.originOf(c.target(), false) == allocation }) {
		return nil
	}
	path := f.pathTo(slice.Pos())
	expr, ok := path[0].(*ast.SliceExpr)
	if argumentOf, isCall := path[1].(*ast.CallExpr); !ok || !isCall || argumentOf.Lparen != free.instr.Common().Pos() || expr.High != nil {
		return nil
	}
	return &analysis.SuggestedFix{Message: "Free the whole block", TextEdits: []analysis.TextEdit{{Pos: expr.X.End(), End: expr.End()}}}
}

// deferFix defers the Release of a chain that never leaves the function. Release may be
// repeated, so the calls that are there already do no harm.
func (w *walk) deferFix() *analysis.SuggestedFix {
	if !w.allocation.does(startsEmpty) || w.allocation.does(mustClose) || isInLoop(w.allocation.instr) {
		return nil
	}
	for _, user := range *w.value.Referrers() {
		c := w.calls[user]
		if c == nil || c.owner() != w.value || c.packagePath() != w.allocation.packagePath() || c.does(views|holds) || goroutineOf(c.instr) != nil {
			return nil
		}
	}
	statement, ok := enclosing[*ast.AssignStmt](w.reporter, w.allocation.instr.Pos())
	if !ok || statement.Tok != token.DEFINE || len(statement.Lhs) != 1 {
		return nil
	}
	block, ok := w.pathTo(statement.TokPos)[1].(*ast.BlockStmt)
	if !ok {
		return nil
	}
	next := block.List[slices.Index(block.List, ast.Stmt(statement))+1:]
	if len(next) == 0 {
		return nil
	}
	text := "defer " + types.ExprString(statement.Lhs[0]) + ".Release()\n"
	return &analysis.SuggestedFix{Message: "Defer the Release", TextEdits: []analysis.TextEdit{insertion(next[0].Pos(), text)}}
}
