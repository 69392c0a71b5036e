package memvet

import (
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"
)

// A call is a call, defer or go statement.
type call struct {
	instr    ssa.CallInstruction
	callee   *types.Func // nil for a function value or a built-in
	effect   effect      // without the remarks
	remarks  effect
	operands []ssa.Value // the receiver first
}

func newCall(instr ssa.CallInstruction) *call {
	common := instr.Common()
	c := &call{instr: instr, operands: common.Args}
	if common.IsInvoke() {
		c.callee, c.operands = common.Method, append([]ssa.Value{common.Value}, common.Args...)
	} else if fn, ok := common.Value.(*ssa.Function); ok {
		c.callee, _ = fn.Object().(*types.Func)
	}
	if _, isGo := instr.(*ssa.Go); !isGo {
		c.effect, c.remarks = effectOf(c.callee)&^remarks, effectOf(c.callee)&remarks
	}
	return c
}

func (c *call) does(e effect) bool { return (c.effect|c.remarks)&e != 0 }

func (c *call) owner() ssa.Value {
	if len(c.operands) > 0 && isOwner(c.operands[0].Type()) {
		return c.operands[0]
	}
	return nil
}

func (c *call) target() ssa.Value {
	for _, operand := range c.operands {
		if operand != c.owner() && !isInteger(operand.Type()) {
			return operand
		}
	}
	return c.operands[0]
}

func (c *call) variableSizes() []ssa.Value {
	return slices.DeleteFunc(slices.Clone(c.operands), func(v ssa.Value) bool {
		_, isConstant := v.(*ssa.Const)
		return isConstant || !isInteger(v.Type())
	})
}

// ended returns the operand whose memory c ends, or nil.
func (c *call) ended() ssa.Value {
	switch {
	case c.does(frees):
		return c.target()
	case c.does(resets | rewinds):
		return c.operands[0]
	}
	return nil
}

func (c *call) isDeferred() bool {
	_, ok := c.instr.(*ssa.Defer)
	return ok
}

func (c *call) isTry() bool { return c.effect != 0 && strings.HasPrefix(c.callee.Name(), "Try") }

// isExamined reports whether c returns its failure, and the caller looks at that result.
func (c *call) isExamined() bool {
	results, value := c.instr.Common().Signature().Results(), c.instr.Value()
	if value == nil || results.Len() == 0 {
		return false
	}
	last := results.Len() - 1
	if t := results.At(last).Type(); !isError(t) && !isBasic(t, types.IsBoolean) {
		return false
	}
	return isResultUsed(value, last)
}

func (c *call) packagePath() string {
	if c.callee == nil || c.callee.Pkg() == nil {
		return ""
	}
	return c.callee.Pkg().Path()
}

func (c *call) isNamed(names ...string) bool {
	return c.callee != nil && slices.Contains(names, c.callee.Name())
}

func (c *call) builtin() string {
	if builtin, ok := c.instr.Common().Value.(*ssa.Builtin); ok {
		return builtin.Name()
	}
	return ""
}

// endsTest reports whether a call is a method of testing.TB that never returns. SSA
// knows that only of static calls.
func (c *call) endsTest() bool {
	return c.packagePath() == "testing" && c.isNamed("Fatal", "Fatalf", "FailNow", "Skip", "Skipf", "SkipNow")
}

// readers are standard packages, with those below them, whose functions keep no
// argument except in their results.
var readers = []string{
	"bytes", "crypto", "encoding", "fmt", "hash", "io", "log", "math", "os",
	"slices", "strconv", "strings", "testing", "unicode",
}

func (c *call) isInReaders() bool {
	top, _, _ := strings.Cut(c.packagePath(), "/")
	return slices.Contains(readers, top)
}

// onlyBorrows reports whether c is known to neither keep nor free an operand.
func (c *call) onlyBorrows(operand ssa.Value) bool {
	switch {
	case c.builtin() != "" || c.effect != 0:
		return true
	case c.callee == nil:
		return false
	case isOwner(operand.Type()) && operand == c.operands[0] && c.packagePath() == packageOf(operand.Type()):
		return true
	case c.callee.Signature().Recv() != nil && c.isNamed("Read", "ReadAt", "Write", "WriteAt", "WriteString"):
		results := c.callee.Signature().Results() // package io forbids these to keep it
		return results.Len() == 2 && isInteger(results.At(0).Type())
	}
	for result := range c.callee.Signature().Results().Variables() {
		if t := result.Type(); hasPointers(t) && !isError(t) && !isBasic(t, types.IsString) {
			return false
		}
	}
	return c.isInReaders() || c.callee.FullName() == "runtime.KeepAlive"
}

// cutsFirstOperand reports whether c's results are parts of its first operand.
func (c *call) cutsFirstOperand() bool {
	switch c.packagePath() {
	case "bytes", "strings":
		return strings.HasPrefix(c.callee.Name(), "Trim") || strings.HasPrefix(c.callee.Name(), "Cut")
	}
	return slices.Contains([]string{"Add", "Slice", "SliceData", "String", "StringData"}, c.builtin()) // of unsafe
}

// wrapsFirstOperand reports whether c's result keeps its first operand, or parts of it.
func (c *call) wrapsFirstOperand() bool {
	switch c.packagePath() {
	case "bytes", "strings":
		return c.callee.Signature().Recv() == nil && wrapsText(c.callee.Name())
	case "errors":
		return c.isNamed("New")
	case "io":
		return c.isNamed("NopCloser", "LimitReader", "TeeReader", "NewSectionReader")
	}
	return false
}

// wrapsText reports whether a function of package bytes or strings keeps its first argument.
func wrapsText(name string) bool {
	return strings.HasPrefix(name, "Split") || strings.HasPrefix(name, "Fields") ||
		slices.Contains([]string{"NewReader", "NewBuffer", "Lines"}, name)
}

// String describes c for a message.
func (c *call) String() string {
	if c.isDeferred() {
		return "the deferred " + c.callee.Name()
	}
	return c.callee.Name()
}
