package memvet

import (
	"strconv"
	"strings"

	"golang.org/x/tools/go/ssa"
)

// A place is an SSA value, or what is reached from one: "*" loads, ".2;" takes the
// address of a field and "[2]" that of an element. Two reads of s.buf are different
// values, but one place.
type place struct {
	base ssa.Value
	path string
}

// anyElement stands for elements whose index is not constant. No load matches it.
const anyElement = "[]*"

func placeOf(v ssa.Value) place {
	switch v := v.(type) {
	case *ssa.FieldAddr:
		return placeOf(v.X).then("." + strconv.Itoa(v.Field) + ";")
	case *ssa.IndexAddr:
		if index, ok := v.Index.(*ssa.Const); ok {
			return placeOf(v.X).then("[" + index.Name() + "]")
		}
	case *ssa.MakeInterface:
		return placeOf(v.X)
	case *ssa.ChangeType:
		return placeOf(v.X)
	}
	if addr := loadedFrom(v); addr != nil {
		return placeOf(addr).then("*")
	}
	return place{base: v}
}

func (p place) then(step string) place { return place{p.base, p.path + step} }

// isBehind reports whether p is reached through q.
func (p place) isBehind(q place) bool {
	return p.base == q.base && p.path != q.path && strings.HasPrefix(p.path, q.path)
}

// isWithin reports whether the address p is q, or that of a field or element at q.
func (p place) isWithin(q place) bool {
	return p == q || p.isBehind(q) && !strings.Contains(p.path[len(q.path):], "*")
}

// isInSomeElement reports whether p is memory in an element whose index is not constant.
func (p place) isInSomeElement() bool {
	_, ok := p.base.(*ssa.IndexAddr)
	return ok && p.path != ""
}

// existsIn reports whether p's base is defined on every way into b.
func (p place) existsIn(b *ssa.BasicBlock) bool {
	instr, ok := p.base.(ssa.Instruction)
	return !ok || instr.Block() != b && instr.Block().Dominates(b)
}

// outlivesCall reports whether the function's caller can reach p.
func (p place) outlivesCall() bool {
	switch base := p.base.(type) {
	case *ssa.Global, *ssa.Parameter, *ssa.FreeVar:
		return true
	case *ssa.Alloc:
		return holdsParameter(base) && p.isBehind(place{base, "*"})
	}
	return false
}

func holdsParameter(variable *ssa.Alloc) bool {
	for _, user := range *variable.Referrers() {
		if store, ok := user.(*ssa.Store); ok {
			_, ok := store.Val.(*ssa.Parameter)
			return ok
		}
	}
	return false
}

// An exposure says who else can reach a variable.
type exposure int

const (
	private exposure = iota
	readByClosures
	writable
)

func exposureOf(variable ssa.Value) exposure {
	switch variable.(type) {
	case *ssa.Alloc, *ssa.FreeVar:
	default:
		return writable
	}
	_, isCaptured := variable.(*ssa.FreeVar)
	result := private
	if isCaptured {
		result = readByClosures
	}
	for _, user := range *variable.Referrers() {
		switch user := user.(type) {
		case *ssa.UnOp:
		case *ssa.Store:
			if user.Val == variable || isCaptured {
				return writable
			}
		case *ssa.MakeClosure:
			for i, binding := range user.Bindings {
				if binding == variable {
					result = max(result, exposureOf(functionOf(user).FreeVars[i]))
				}
			}
		default:
			return writable
		}
	}
	return result
}
