package memvet

import (
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/analysis/passes/buildssa"
	"golang.org/x/tools/go/ssa"
)

// Analyzer reports mistakes with memyard's memory.
var Analyzer = &analysis.Analyzer{
	Name: "memvet",
	Doc: `report mistakes with memyard's memory

It finds leaks, use after free, double frees, frees of the wrong slice or to the
wrong heap, memory that outlives its arena, callback or loop, arenas shared between
goroutines, Go pointers placed off-heap, stores into frozen or interned values, changes
to a copy that are lost, and owners that are not closed.
"//memvet:ignore the reason" suppresses a finding.`,
	URL:      "https://pkg.go.dev/" + modulePath + "/memvet",
	Requires: []*analysis.Analyzer{buildssa.Analyzer},
	Run:      run,
}

func run(pass *analysis.Pass) (any, error) {
	r := newReporter(pass)
	var all []*function
	for _, member := range sourceFunctions(pass.ResultOf[buildssa.Analyzer].(*buildssa.SSA)) {
		all = appendWithLiterals(all, newFunction(r, member))
	}
	checkFrozen(r, all)
	for _, f := range all {
		if !f.mayFailOnPurpose {
			f.check()
		}
	}
	r.flush()
	return nil, nil
}

// sourceFunctions returns the declared functions, and the one that initialises
// the package's variables.
func sourceFunctions(program *buildssa.SSA) []*ssa.Function {
	declared := slices.DeleteFunc(slices.Clone(program.SrcFuncs), func(fn *ssa.Function) bool { return fn.Parent() != nil })
	return append(declared, program.Pkg.Func("init"))
}

func appendWithLiterals(all []*function, f *function) []*function {
	all = append(all, f)
	handedOn := functionsHandedOn(f.fn)
	for _, literal := range f.fn.AnonFuncs {
		inner := newFunction(f.reporter, literal)
		inner.mayFailOnPurpose = f.mayFailOnPurpose || handedOn[literal] && mayFailOnPurpose(literal)
		all = appendWithLiterals(all, inner)
	}
	return all
}

func (f *function) check() {
	f.checkTypeArguments()
	for _, c := range f.inOrder {
		f.checkRawBytes(c)
		f.checkStart(c)
		f.checkLostWork(c)
		f.checkUpdate(c)
	}
	for _, subject := range f.subjects() {
		f.follow(subject)
	}
	f.followLoans()
}

// mayFailOnPurpose reports whether fn is a literal such as tests hand to a helper
// that expects a panic: a plain func(), or in a test file anything but a subtest.
func mayFailOnPurpose(fn *ssa.Function) bool {
	if fn.Synthetic != "" { // the body of a range loop
		return false
	}
	if isInTest(fn) {
		return !slices.ContainsFunc(fn.Params, func(p *ssa.Parameter) bool { return packageOf(p.Type()) == "testing" })
	}
	return len(fn.Params) == 0 && fn.Signature.Results().Len() == 0
}

func isInTest(fn *ssa.Function) bool {
	return strings.HasSuffix(fn.Prog.Fset.PositionFor(fn.Pos(), false).Filename, "_test.go")
}

// functionsHandedOn returns the functions that fn passes on or stores, and does not call.
func functionsHandedOn(fn *ssa.Function) map[*ssa.Function]bool {
	handedOn := map[*ssa.Function]bool{}
	for instr := range instructions(fn) {
		if _, ok := instr.(*ssa.MakeClosure); ok {
			continue
		}
		c, isCall := instr.(ssa.CallInstruction)
		for _, operand := range operands(instr) {
			if functionOf(operand) != nil && (!isCall || c.Common().Value != operand && goroutineOf(c) != operand) {
				handedOn[functionOf(operand)] = true
			}
		}
	}
	return handedOn
}
