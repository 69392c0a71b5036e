package memvet

import (
	"go/token"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// precedes reports whether second never runs without first having run.
func precedes(first, second ssa.Instruction) bool {
	from, to := first.Block(), second.Block()
	if from == to {
		return slices.Index(from.Instrs, first) < slices.Index(to.Instrs, second)
	}
	return from.Dominates(to)
}

func liesUnder(instr ssa.Instruction, blocks []*ssa.BasicBlock) bool {
	return slices.ContainsFunc(blocks, func(b *ssa.BasicBlock) bool { return b.Dominates(instr.Block()) })
}

// mayFollow reports whether some path leads from first to second.
func mayFollow(first, second ssa.Instruction) bool {
	return first.Block() == second.Block() && precedes(first, second) || blocksAfter(first.Block())[second.Block()]
}

// blocksAfter returns the blocks that can be reached from the end of one.
func blocksAfter(from *ssa.BasicBlock) map[*ssa.BasicBlock]bool {
	reached := map[*ssa.BasicBlock]bool{}
	for queue := slices.Clone(from.Succs); len(queue) > 0; queue = queue[1:] {
		if b := queue[0]; !reached[b] {
			reached[b] = true
			queue = append(queue, b.Succs...)
		}
	}
	return reached
}

func isInLoop(instr ssa.Instruction) bool { return mayFollow(instr, instr) }

// failureBranches returns the blocks that are entered if a call's error is not nil.
func failureBranches(call *ssa.Call) (branches []*ssa.BasicBlock) {
	isItsError := func(v ssa.Value) bool {
		if addr := loadedFrom(v); addr != nil { // a variable that a closure or a defer keeps in memory
			v = lastStoredBefore(v.(ssa.Instruction), addr)
		}
		result, ok := v.(*ssa.Extract)
		return ok && result.Tuple == call && isError(result.Type())
	}
	for instr := range instructions(call.Parent()) {
		branch, ok := instr.(*ssa.If)
		if !ok {
			continue
		}
		switch test := branch.Cond.(type) {
		case *ssa.BinOp:
			if isItsError(test.X) {
				failed := 0
				if isNil(test.Y) == (test.Op == token.EQL) {
					failed = 1
				}
				branches = append(branches, branch.Block().Succs[failed])
			}
		case *ssa.Call: // as errors.Is
			if slices.ContainsFunc(test.Call.Args, isItsError) {
				branches = append(branches, branch.Block().Succs[0])
			}
		}
	}
	return branches
}

// lastStoredBefore returns the value that was last stored at addr in instr's block, or nil.
func lastStoredBefore(instr ssa.Instruction, addr ssa.Value) ssa.Value {
	instrs := instr.Block().Instrs
	for _, earlier := range slices.Backward(instrs[:slices.Index(instrs, instr)]) {
		if store, ok := earlier.(*ssa.Store); ok && store.Addr == addr {
			return store.Val
		}
	}
	return nil
}

// goTogether reports whether no choice of branches keeps two instructions apart:
// second never runs without first, or first never without second. A path through
// both could otherwise be one that related conditions rule out.
func goTogether(first, second ssa.Instruction) bool {
	from, to := first.Block(), second.Block()
	if precedes(first, second) {
		return true
	}
	return from != to && leadsOnlyTo(from, to) || inEveryLap(from, to)
}

func leadsOnlyTo(from, to *ssa.BasicBlock) bool {
	seen := map[*ssa.BasicBlock]bool{to: true}
	var avoids func(b *ssa.BasicBlock) bool
	avoids = func(b *ssa.BasicBlock) bool {
		if seen[b] {
			return false
		}
		seen[b] = true
		return len(b.Succs) == 0 || slices.ContainsFunc(b.Succs, avoids)
	}
	return !avoids(from)
}

// inEveryLap reports whether some loop cannot go round without running both blocks.
func inEveryLap(a, b *ssa.BasicBlock) bool {
	for head := a; head != nil; head = head.Idom() {
		ends := slices.DeleteFunc(slices.Clone(head.Preds), func(end *ssa.BasicBlock) bool { return !head.Dominates(end) })
		skips := func(end *ssa.BasicBlock) bool { return !a.Dominates(end) || !b.Dominates(end) }
		if len(ends) > 0 && head.Dominates(b) && !slices.ContainsFunc(ends, skips) {
			return true
		}
	}
	return false
}
