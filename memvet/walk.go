package memvet

import (
	"go/token"
	"go/types"
	"hash/maphash"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// maxVisits bounds the work for one subject. Paths beyond it go unchecked.
const maxVisits = 5000

// A walk follows one subject along every path from its definition.
type walk struct {
	*function
	subject
	leakLog

	seed    maphash.Seed
	visited map[visit]bool
	queue   []path
}

type visit struct {
	block *ssa.BasicBlock
	state uint64
}

type path struct {
	state *state
	rest  []ssa.Instruction
}

func (f *function) follow(sub subject) {
	w := &walk{function: f, subject: sub, seed: maphash.MakeSeed(), visited: map[visit]bool{}}
	w.queue = []path{w.start()}
	for len(w.queue) > 0 {
		if len(w.visited) > maxVisits {
			return
		}
		p := w.queue[0]
		w.queue = w.queue[1:]
		for _, instr := range p.rest {
			if !w.step(p.state, instr) {
				break
			}
		}
	}
	w.reportLeak()
}

func (w *walk) start() path {
	s := &state{aliases: map[place]alias{}, facts: map[*condition]bool{}}
	s.set(place{base: w.value}, alias{role: whole})
	s.set(placeOf(w.value), alias{role: whole})
	s.settled = w.allocation == nil || w.allocatesNothing()
	if w.allocation != nil {
		s.empty = w.allocation.does(startsEmpty)
		for _, n := range w.allocation.variableSizes() {
			s.set(place{base: n}, alias{role: size})
		}
	}
	if instr, ok := w.value.(ssa.Instruction); ok {
		return path{s, instr.Block().Instrs[slices.Index(instr.Block().Instrs, instr)+1:]}
	}
	return path{s, w.fn.Blocks[0].Instrs}
}

// step applies one instruction, and reports whether the path goes on.
func (w *walk) step(s *state, instr ssa.Instruction) bool {
	if w.usesStale(s, instr) {
		return false
	}
	switch instr := instr.(type) {
	case *ssa.Phi: // set on entering the block
	case *ssa.Jump:
		w.enter(s, instr.Block(), 0)
	case *ssa.If:
		w.branch(s, instr)
	case *ssa.RunDefers:
		return w.runDefers(s)
	case *ssa.Return:
		w.leave(s, instr)
	case ssa.CallInstruction:
		return w.call(s, w.calls[instr])
	case *ssa.Store:
		w.store(s, instr)
	case *ssa.MapUpdate:
		w.storeElement(s, instr, instr.Map, instr.Key, instr.Value)
	case *ssa.Send:
		w.send(s, instr)
	case ssa.Value:
		s.define(instr, w.derive(s, instr))
	}
	return true
}

func (w *walk) branch(s *state, instr *ssa.If) {
	decided, known := w.decide(s, instr.Cond)
	for successor, value := range []bool{true, false} {
		if !known || decided == value {
			next := s.clone()
			w.assume(next, instr.Cond, value)
			w.enter(next, instr.Block(), successor)
		}
	}
}

// enter queues the path that goes from a block to one of its successors.
func (w *walk) enter(before *state, from *ssa.BasicBlock, successor int) {
	to := from.Succs[successor]
	s := before.clone()
	s.forget(func(p place) bool { return !p.existsIn(to) })
	for _, instr := range to.Instrs {
		phi, ok := instr.(*ssa.Phi)
		if !ok {
			break
		}
		incoming := phi.Edges[slices.Index(to.Preds, from)]
		a := before.aliasOf(incoming)
		if a.role == unrelated {
			a = before.contentsOf(incoming)
		}
		s.set(place{base: phi}, a)
		if isBasic(phi.Type(), types.IsBoolean) {
			if value, known := w.decide(before, incoming); known {
				flag, _ := w.conditionOf(phi)
				s.facts[flag] = value
			}
		}
		w.decideFirstLap(s, phi, incoming)
	}
	if !s.isReachable() {
		w.noteExit(s, token.NoPos)
		return
	}
	s.merged = s.merged || !(place{base: w.value}).existsIn(to)
	if v := (visit{to, s.hash(w.seed)}); !w.visited[v] {
		w.visited[v] = true
		w.queue = append(w.queue, path{s, to.Instrs})
	}
}
