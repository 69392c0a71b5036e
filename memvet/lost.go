package memvet

import (
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// checkLostWork reports changes to a copy that nothing reads, and copies that are not used.
// A test may do either on purpose.
func (f *function) checkLostWork(c *call) {
	if isInTest(f.fn) {
		return
	}
	result := c.instr.Value()
	switch {
	case result == nil:
	case c.does(freezes|interns) && !c.isNamed("Load"):
		f.checkThrownAway(c, result)
	case c.does(givesCopy) && c.instr.Common().Signature().Results().Len() == 2:
		for _, user := range *result.Referrers() {
			if value, ok := user.(*ssa.Extract); ok && value.Index == 0 {
				f.checkChanged(c, value)
			}
		}
	default:
		// The body of a range loop is a function, whose last parameter is the value.
		if iterator, ok := c.instr.Common().Value.(*ssa.Call); ok && f.calls[iterator].does(givesCopy) {
			if body := functionOf(c.operands[0]); body != nil && body.Parent() == f.fn {
				f.checkChanged(f.calls[iterator], body.Params[len(body.Params)-1])
			}
		}
	}
}

// checkThrownAway reports a copy that is dropped while the program goes on with the original.
func (f *function) checkThrownAway(c *call, result *ssa.Call) {
	original := c.operands[0]
	if c.does(interns) {
		original = c.operands[1]
	} else if maySet(c.operands[1], reportField) {
		return
	}
	_, isGlobal := loadedFrom(original).(*ssa.Global)
	isUsedLater := original.Referrers() != nil &&
		slices.ContainsFunc(*original.Referrers(), func(user ssa.Instruction) bool { return user != result && precedes(result, user) })
	if !isResultUsed(result, 0) && (isGlobal || isUsedLater) {
		f.report(result.Pos(), "the result of %s is thrown away, and its argument stays as it was; use the result in its place", c)
	}
}

// A copyUse is all that a function does with a copy, and with what it computes from that.
type copyUse struct {
	derived map[ssa.Value]bool
	writes  []ssa.Instruction
	reads   []ssa.Instruction // of numbers and strings, which matter only after a write
	escapes bool
	isMixed bool // it was given a pointer from elsewhere, so a store through one may count
}

func (r *reporter) checkChanged(get *call, value ssa.Value) {
	u := copyUse{derived: map[ssa.Value]bool{}}
	u.follow(value)
	u.isMixed = slices.ContainsFunc(u.writes, u.storesForeignPointer)
	for _, w := range u.writes {
		isRead := slices.ContainsFunc(u.reads, func(read ssa.Instruction) bool { return mayFollow(w, read) })
		if !u.escapes && !isRead && (!u.isMixed || isShallow(w, value)) {
			r.report(position(w), "this change is lost, since %s gives a copy; make it inside Update, or store the copy with Set", r.where(get))
			return
		}
	}
}

func (u *copyUse) follow(v ssa.Value) {
	if u.derived[v] {
		return
	}
	u.derived[v] = true
	for _, user := range *v.Referrers() {
		switch user := user.(type) {
		case *ssa.FieldAddr, *ssa.Field, *ssa.BinOp, *ssa.Convert, *ssa.Extract:
			u.follow(user.(ssa.Value))
		case *ssa.IndexAddr, *ssa.Index, *ssa.Lookup, *ssa.Slice:
			if operands(user)[0] == v {
				u.follow(user.(ssa.Value))
			} else {
				u.read(user, v)
			}
		case *ssa.UnOp:
			u.follow(user)
		case *ssa.MapUpdate:
			u.store(user, v, user.Map)
		case *ssa.Store:
			if variable, ok := user.Addr.(*ssa.Alloc); ok && user.Val == v && isSetOnce(variable) {
				u.follow(variable)
			} else if user.Addr != v || !isSetOnce(v) {
				u.store(user, v, user.Addr)
			}
		case *ssa.Call:
			if c := newCall(user); c.builtin() == "len" || c.builtin() == "append" && c.operands[0] == v {
				u.follow(user)
			} else {
				u.read(user, v)
			}
		default:
			u.read(user, v)
		}
	}
}

// store notes a write to target, in which v has a part.
func (u *copyUse) store(instr ssa.Instruction, v, target ssa.Value) {
	if v == target {
		u.writes = append(u.writes, instr)
	} else if !u.derived[baseOf(target)] {
		u.read(instr, v)
	}
}

func (u *copyUse) read(instr ssa.Instruction, v ssa.Value) {
	u.reads = append(u.reads, instr)
	u.escapes = u.escapes || isShared(v.Type())
}

func (u *copyUse) storesForeignPointer(w ssa.Instruction) bool {
	return slices.ContainsFunc(operands(w), func(v ssa.Value) bool { return !u.derived[v] && !isNil(v) && isShared(v.Type()) })
}

// isShared reports whether two holders of a value of type t may see each other's changes.
func isShared(t types.Type) bool { return !isBasic(t, types.IsString) && mayRefer(t) }

// isSetOnce reports whether v is a local variable that one statement sets as a whole.
func isSetOnce(v ssa.Value) bool {
	_, isVariable := v.(*ssa.Alloc)
	stores := 0
	for _, user := range *v.Referrers() {
		if store, ok := user.(*ssa.Store); ok && store.Addr == v {
			stores++
		}
	}
	return isVariable && stores == 1
}

// baseOf returns the value from which an address is reached, through fields, elements and loads.
func baseOf(v ssa.Value) ssa.Value {
	if from := loadedFrom(allocationOf(v)); from != nil {
		return baseOf(from)
	}
	return allocationOf(v)
}

// isShallow reports whether a write is to the copy itself, and not through a pointer in it.
func isShallow(w ssa.Instruction, value ssa.Value) bool {
	target := allocationOf(operands(w)[0])
	_, isVariable := target.(*ssa.Alloc)
	return isVariable || target == value
}
