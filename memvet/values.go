package memvet

import (
	"go/token"
	"go/types"

	"golang.org/x/tools/go/ssa"
)

// derive returns the alias of a value that is not a call.
func (w *walk) derive(s *state, v ssa.Value) alias {
	switch v := v.(type) {
	case *ssa.Slice:
		return deriveSlice(s, v)
	case *ssa.IndexAddr:
		return deriveAddress(s, v, v.X)
	case *ssa.FieldAddr:
		if a := s.aliasOf(v.X); a.role == whole && isOwner(v.X.Type()) {
			if fieldName(v) == refField {
				w.settle(s)
			}
			return alias{}
		}
		return deriveAddress(s, v, v.X)
	case *ssa.UnOp:
		return deriveUnary(s, v)
	case *ssa.Extract:
		return deriveResult(s, v)
	case *ssa.Convert:
		return w.deriveConversion(s, v)
	case *ssa.ChangeType, *ssa.MakeInterface, *ssa.ChangeInterface, *ssa.SliceToArrayPointer:
		return s.aliasOf(operands(v.(ssa.Instruction))[0])
	case *ssa.BinOp, *ssa.Index, *ssa.Lookup, *ssa.Range:
		return alias{}
	case *ssa.Select:
		s.sharedBy = nil
	}

	// What is left, such as a closure or a select, may take the subject anywhere.
	var result alias
	for _, operand := range operands(v.(ssa.Instruction)) {
		if a := s.contentsOf(operand); a.refers() {
			w.settle(s)
			if _, ok := v.(*ssa.MakeClosure); ok && !result.hasView {
				result = a.as(holder)
			}
		}
	}
	return result
}

func deriveSlice(s *state, slice *ssa.Slice) alias {
	if variadicArray(slice.X) != nil {
		a := s.contentsOf(slice.X)
		if a.endedBy != nil { // passing it on is a use, unlike with other holders
			a.role = view
		}
		return a
	}
	a := s.contentsOf(slice.X)
	switch {
	case a.role == holder && slice.High != nil && isZero(slice.High):
		return alias{}
	case !a.isBlock() || !keepsStart(slice):
		return a.as(view)
	case slice.High != nil:
		return a.as(prefix)
	}
	return a
}

func deriveAddress(s *state, addr, container ssa.Value) alias {
	if a, ok := s.aliases[placeOf(addr)]; ok && placeOf(addr).path != "" {
		return a // an arena that is a field
	}
	if a := s.aliasOf(container); a.role >= view {
		return a.as(view)
	}
	return alias{}
}

func deriveUnary(s *state, v *ssa.UnOp) alias {
	if v.Op == token.ARROW {
		s.sharedBy = nil
	}
	if v.Op != token.MUL {
		return alias{}
	}
	if a, ok := s.aliases[placeOf(v)]; ok {
		a.storedBy = nil
		return a
	}
	switch v.Type().Underlying().(type) {
	case *types.Struct, *types.Array:
		return s.behind(placeOf(v.X))
	case *types.Slice:
		if a := s.aliasOf(v.X); a.role == whole { // the bytes of a gRPC buffer
			return a.as(view)
		}
	}
	return alias{}
}

func deriveResult(s *state, result *ssa.Extract) alias {
	a := s.aliasOf(result.Tuple)
	switch {
	case isError(result.Type()) && a.role == verdict:
		return a
	case isError(result.Type()) && (a.role == whole || a.succeeded):
		return alias{role: failure}
	case result.Index == 0 && a.role == whole:
		return a
	case mayRefer(result.Type()):
		return a.as(view)
	}
	return alias{}
}

func (w *walk) deriveConversion(s *state, convert *ssa.Convert) alias {
	a := s.aliasOf(convert.X)
	switch {
	case !a.refers() || copies(convert):
		return alias{}
	case isInteger(convert.Type()):
		w.settle(s)
		return alias{}
	}
	w.checkCast(a, convert)
	return a.as(view)
}

func (w *walk) store(s *state, store *ssa.Store) {
	addr := placeOf(store.Addr)
	_, inElement := addr.base.(*ssa.IndexAddr)
	if _, ok := store.Addr.(*ssa.IndexAddr); ok || inElement {
		s.forget(place.isInSomeElement) // any of which may be this one
	}
	if element, ok := store.Addr.(*ssa.IndexAddr); ok && addr.path == "" {
		s.forget(func(p place) bool { return p.isBehind(placeOf(element.X)) && p != placeOf(element.X).then(anyElement) })
		w.storeElement(s, store, element.X, store.Val)
		return
	}
	a := s.aliasOf(store.Val)
	if a.role == unrelated {
		a = s.contentsOf(store.Val)
	}
	if a.refers() && !isScratch(store.Addr) && s.aliasOf(store.Addr).role != view {
		w.settle(s)
	}
	if store.Addr == s.deferredFrom && !a.isBlock() {
		if a.role == grown {
			w.reportGrown(a, s.deferred)
		}
		s.deferred, s.deferredFrom = nil, nil
	}
	s.forget(func(p place) bool { return p.isBehind(addr) })
	a.storedBy = store
	s.set(addr.then("*"), a)
}

// isScratch reports whether a store to addr neither uses a value nor hands it on.
func isScratch(addr ssa.Value) bool {
	return variadicArray(addr) != nil || exposureOf(addr) == private
}

func (w *walk) storeElement(s *state, instr ssa.Instruction, container ssa.Value, values ...ssa.Value) {
	for _, v := range values {
		if a := s.contentsOf(v); a.refers() {
			w.settle(s)
			a.storedBy = instr
			s.set(placeOf(container).then(anyElement), a)
		}
	}
}
