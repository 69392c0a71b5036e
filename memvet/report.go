package memvet

import (
	"fmt"
	"go/ast"
	"go/token"
	"maps"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
)

const directive = "//memvet:ignore"

// A reporter keeps the first finding at each position, and drops suppressed ones.
type reporter struct {
	pass     *analysis.Pass
	findings map[token.Pos]*analysis.Diagnostic
}

func newReporter(pass *analysis.Pass) *reporter {
	return &reporter{pass, map[token.Pos]*analysis.Diagnostic{}}
}

func (r *reporter) report(pos token.Pos, format string, args ...any) {
	r.reportWithFix(pos, nil, format, args...)
}

// reportWithFix is report with a suggested fix, which may be nil.
func (r *reporter) reportWithFix(pos token.Pos, fix *analysis.SuggestedFix, format string, args ...any) {
	if r.findings[pos] != nil {
		return
	}
	r.findings[pos] = &analysis.Diagnostic{Pos: pos, Message: fmt.Sprintf(format, args...)}
	if fix != nil {
		r.findings[pos].SuggestedFixes = []analysis.SuggestedFix{*fix}
	}
}

func (r *reporter) line(pos token.Pos) int { return r.pass.Fset.Position(pos).Line }

func (r *reporter) flush() {
	for _, file := range r.pass.Files {
		for _, group := range file.Comments {
			for _, comment := range group.List {
				r.applyDirective(file, group, comment)
			}
		}
	}
	for _, pos := range slices.Sorted(maps.Keys(r.findings)) {
		r.pass.Report(*r.findings[pos])
	}
}

func (r *reporter) applyDirective(file *ast.File, group *ast.CommentGroup, comment *ast.Comment) {
	if !strings.HasPrefix(comment.Text, directive) {
		return
	}
	words := strings.Fields(comment.Text)
	if words[0] != directive {
		return
	}
	if len(words) == 1 {
		r.report(comment.Pos(), "%s needs a reason; write after it why the code is right", directive)
		return
	}
	lines := r.pass.Fset.File(comment.Pos())
	first, last := linesCovered(lines, file, group)
	maps.DeleteFunc(r.findings, func(pos token.Pos, _ *analysis.Diagnostic) bool {
		if pos < file.FileStart || pos > file.FileEnd {
			return false
		}
		line := lines.PositionFor(pos, false).Line
		return first <= line && line <= last
	})
}

// linesCovered returns the lines on which a directive in group suppresses findings.
func linesCovered(lines *token.File, file *ast.File, group *ast.CommentGroup) (first, last int) {
	lineOf := func(pos token.Pos) int { return lines.PositionFor(pos, false).Line }
	if group.End() < file.Package {
		return 1, lines.LineCount()
	}
	for _, decl := range file.Decls {
		if fn, ok := decl.(*ast.FuncDecl); ok && fn.Doc == group {
			return lineOf(fn.Pos()), lineOf(fn.End())
		}
	}
	first, followsCode := lineOf(group.Pos()), false
	ast.Inspect(file, func(n ast.Node) bool {
		if _, isComment := n.(*ast.CommentGroup); n == nil || isComment || n.Pos() >= group.Pos() {
			return false
		}
		followsCode = followsCode || lineOf(n.Pos()) == first || lineOf(n.End()) == first
		return !followsCode
	})
	if followsCode {
		return first, first
	}
	return first, lineOf(group.End()) + 1
}
