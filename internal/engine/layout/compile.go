package layout

import (
	"cmp"
	"math"
	"reflect"

	"github.com/memyard/memyard/internal/engine/shape"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// compile turns a type's plan into the ops of its layout.
func (s *Schema) compile(l *Layout) {
	if l.isCompiled {
		return
	}
	l.isCompiled = true
	if l.Role == OfMap {
		s.compileMap(l)
		return
	}
	l.SliceType = reflect.SliceOf(l.Type)
	c := &compiler{Schema: s, l: l}
	c.findWrites()
	shape.Of(l.Type).Walk(c.addPart)
	if s.Job == Interning {
		l.NilOffsets = nilOffsets(l.Ops)
	}
	l.IsScalar = l.Type.Kind() == reflect.String && len(l.Ops) == 1 && l.Ops[0].Kind == String && l.Writes == WritesNothing ||
		!l.HasPointers && l.Size > 0 && l.Size <= MostScalarBytes && !l.HasDropped && l.Writes == WritesNothing
}

func nilOffsets(ops []Op) (offsets []uint32) {
	for i := range ops {
		o := &ops[i]
		if o.Kind > Interface && o.Kind != Kept || o.Guard != "" || uint64(o.Offset) > math.MaxUint32 {
			return nil
		}
		offsets = append(offsets, uint32(o.Offset))
	}
	return offsets
}

func (s *Schema) compileMap(l *Layout) {
	l.Key = s.declare(l.Type.Key(), OfValue, l.Path+shape.KeyStep, Route{l, 0})
	l.Elem = s.declare(l.Type.Elem(), OfValue, l.Path+shape.MapStep, Route{l, 1})
	s.compile(l.Key)
	s.compile(l.Elem)
	if l.Key.HasDropped && s.Job != Interning {
		Refuse(l.Path+shape.KeyStep, "has a dropped field, without which different keys would be equal")
	}
	if s.knowsMaps {
		l.Table = xunsafe.MapLayoutOf(l.Type)
	}
	l.IsFollowed = l.Key.IsFollowed || l.Elem.IsFollowed
	l.LeastBytes = l.Key.LeastBytes + l.Elem.LeastBytes
}

// A compiler adds the ops of one layout.
type compiler struct {
	*Schema
	l *Layout

	guards []guard

	// Of the part at hand.
	field   string // the nearest one that advice should name
	actions Action

	// In a file's layout: the last parts that rules have dropped and kept.
	zeroed, kept span
}

func (c *compiler) pathOf(part shape.Part) string { return c.l.Path + part.Path }

func (c *compiler) add(kind Kind, part shape.Part) *Op {
	c.l.Ops = append(c.l.Ops, Op{
		Kind: kind, Offset: part.Offset, Type: part.Type, Path: c.pathOf(part), Name: cmp.Or(c.field, TypeName(part.Type)),
		Guard: c.guardOf(part), IsPlain: c.actions.has(Plain), IsMutable: c.actions.has(Mutable), IsDropped: c.zeroed.has(part.Offset),
	})
	c.l.IsFollowed = c.l.IsFollowed || kind <= Self
	c.l.HasAddress = c.l.HasAddress || kind == Pointer || kind == Interface
	return &c.l.Ops[len(c.l.Ops)-1]
}

// addTo adds an op that leads to values of t.
func (c *compiler) addTo(kind Kind, part shape.Part, t reflect.Type, r Role, step string) *Op {
	o := c.add(kind, part)
	o.IsToldByAddress = kind == Pointer || t.Kind() == reflect.Struct || t.Kind() == reflect.Array
	t, o.Count = flatten(t)
	o.Elem = c.declare(t, r, o.Path+step, Route{c.l, len(c.l.Ops) - 1})
	return o
}

// addPart reports whether the fields of part are still to be added.
func (c *compiler) addPart(part shape.Part) (enter bool) {
	if err := part.CheckTag(); err != nil && c.Job == Interning { // which refuses nothing
		part.Tag = shape.Keep
	} else if err != nil {
		Refuse(c.pathOf(part), err.Error())
	}
	if isNameable(part, c.l) {
		c.field = fieldName(part)
	}
	c.actions = c.actionsFor(part)
	c.addHooks(part)
	if part.Name == lazyField {
		c.addLazyMessage(part)
	}
	if c.actions.has(Drop) {
		c.l.HasDropped = true
		c.l.dropped = append(c.l.dropped, span{part.Offset, part.Type.Size()})
	}
	if c.Job == Filing && c.l.Role != OfKept {
		return c.addStoredPart(part)
	}
	return c.addCopiedPart(part)
}

func (c *compiler) addCopiedPart(part shape.Part) (enter bool) {
	switch t := part.Type; {
	case t.Size() == 0, isMessageState(t):
	case c.actions.has(Drop) && c.Job != Interning, isStateOfOriginal(part):
		c.add(Zero, part)
	case c.l.Role == OfValue && part.HasPointers && c.whyKept(part) != "":
		c.addKept(part, c.whyKept(part))
	case c.l.Role == OfValue && c.addSpecial(part):
	case isBuilder(t) && part.Path != "":
		c.addInPlace(part, c.l.Role)
	case isBuilder(c.l.Type) && t.Kind() == reflect.Pointer && c.l.Role == OfKept:
		c.add(Zero, part)
	case isBuilder(c.l.Type) && t.Kind() == reflect.Pointer:
		c.add(Self, part).Elem = c.l
	case c.l.Role == OfKept && part.Path != "" && part.HasPointers && isSealed(t):
		c.addInPlace(part, OfKept)
	case t.Kind() == reflect.Struct:
		return true
	case t.Kind() == reflect.Array:
		if o := c.addInPlace(part, c.l.Role); len(o.Elem.Ops) == 0 && !o.Elem.IsFollowed {
			c.l.Ops = c.l.Ops[:len(c.l.Ops)-1]
		}
	case !part.HasPointers:
	case c.l.Role == OfKept:
		c.addKept(part, "")
	default:
		c.addReference(part)
	}
	return false
}

func (c *compiler) whyKept(part shape.Part) string {
	switch {
	case part.Tag == shape.Keep:
		return becauseTagged
	case c.actions.has(Keep):
		return BecauseRule
	}
	if why := whyKept(part, c.actions.has(Plain)); why != BecauseOwner || part.Type != c.dataRoot {
		return why
	}
	return ""
}

// addKept adds a part whose pointers are not followed.
func (c *compiler) addKept(part shape.Part, reason string) {
	switch part.Type.Kind() {
	case reflect.Struct, reflect.Array:
		c.addInPlace(part, OfKept).Reason = reason
		return
	case reflect.Interface:
		part.Offset += xunsafe.WordSize
	}
	o := c.add(Kept, part)
	o.Reason, o.CanPointBack = reason, canPointBack(part.Type) && !isSealed(c.l.Type)
	o.HiddenKey = hiddenKeyOf(part)
	o.IsSealed = isSealed(c.l.Type) || part.Type.Kind() == reflect.Pointer && isSealed(part.Type.Elem())
	if part.Type.Kind() == reflect.Pointer && !o.IsSealed {
		o.IsGuess = reason == BecauseOwner || reason == becauseError
		c.l.HasAddress = c.l.HasAddress || o.IsGuess
		o.MayBeField = reason == BecauseOwner || reason == becauseTagged || reason == BecauseRule
	}
	c.l.IsFollowed = c.l.IsFollowed || o.IsGuess || (o.CanPointBack || o.MayBeField) && c.Job == Freezing
}

// addSpecial adds a part that hides its references from reflection, and reports whether it was one.
func (c *compiler) addSpecial(part shape.Part) bool {
	switch t := part.Type; {
	case fieldsPackage(t) == "sync/atomic" && pointerTarget(t) != nil:
		part.Type = reflect.PointerTo(pointerTarget(t))
		c.actions |= c.actionsFor(part)
		c.addCopiedPart(part)
	case fieldsPackage(t) == "weak":
		c.addTo(Weak, part, pointerTarget(t), OfValue, "")
	case isSyncMap(t):
		c.addTo(SyncMap, part, reflect.TypeFor[any](), OfValue, shape.MapStep)
		c.l.HasSyncMap = true
	case IsExtensions(part):
		o := c.add(Extensions, part)
		o.Reason, o.Message = BecauseExtensions, MessageAround(part)
	default:
		return false
	}
	return true
}

// addInPlace adds an array, or a single value that has a layout of its own.
func (c *compiler) addInPlace(part shape.Part, r Role) *Op {
	step := ""
	if part.Type.Kind() == reflect.Array {
		step = shape.ElemStep
	}
	o := c.addTo(Array, part, part.Type, r, step)
	c.compile(o.Elem)
	l, elem := c.l, o.Elem
	l.IsFollowed = l.IsFollowed || elem.IsFollowed
	l.HasInterface = l.HasInterface || elem.HasInterface
	l.HasAddress = l.HasAddress || elem.HasAddress
	l.HasDropped = l.HasDropped || elem.HasDropped
	l.HasSyncMap = l.HasSyncMap || elem.HasSyncMap
	l.HasHooks = l.HasHooks || elem.HasHooks
	return o
}

func (c *compiler) addReference(part shape.Part) *Op {
	switch t := part.Type; t.Kind() {
	case reflect.String:
		return c.addTo(String, part, reflect.TypeFor[byte](), OfValue, shape.ElemStep)
	case reflect.Slice:
		return c.addTo(Slice, part, t.Elem(), OfValue, shape.ElemStep)
	case reflect.Pointer:
		o := c.addTo(Pointer, part, t.Elem(), OfValue, "")
		o.IsDeepCopied = c.Job == Interning && part.Parent != nil && hasDeepCopy(part.Parent)
		return o
	case reflect.Map:
		return c.addTo(Map, part, t, OfMap, "")
	}
	c.l.HasInterface = true
	return c.add(Interface, part)
}
