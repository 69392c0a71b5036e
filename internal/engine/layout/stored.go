package layout

import (
	"reflect"

	"github.com/memyard/memyard/internal/engine/shape"
)

// Stored is what a file needs of a layout besides its ops.
type Stored struct {
	From       Route
	LeastBytes uint64  // that a value takes in a file; for a map, an entry
	Fields     []Field // to which a reference may lead
	IsLossy    bool    // two values that are not == may be once they are loaded, whatever their interfaces hold
	via        *Op
}

// A Route says how a schema came to a layout: by an op of another, or for a map by
// its key (0) or element (1). It is zero for the root and for types in interfaces.
// A file names its types by their routes, since they need not have names.
type Route struct {
	Parent *Layout
	Step   int
}

// Child follows a route, or returns nil.
func (l *Layout) Child(step uint64) *Layout {
	switch {
	case l.Role == OfMap && step < 2:
		return []*Layout{l.Key, l.Elem}[step]
	case step < uint64(len(l.Ops)) && l.Ops[step].Kind != Standard:
		return l.Ops[step].Elem
	}
	return nil
}

// Via returns an op that stands for all references to l, in a report.
func (l *Layout) Via() *Op {
	if l.via == nil {
		l.via = &Op{Path: l.Path}
	}
	return l.via
}

// A Field is a stored part of a struct, at any depth, taken as an array.
type Field struct {
	Offset uintptr
	Type   reflect.Type // never an array
	Count  int
	Inside *Layout // of Type, if the field is an array, whose elements have fields of their own
}

// IsHollow reports whether a value has nothing to store. A file gives it one byte even
// so, or a false count could make a reader allocate without limit.
func (l *Layout) IsHollow() bool { return l.LeastBytes == 0 }

// IsText reports whether strings may lie in an array of l.
func (l *Layout) IsText() bool { return l.Type.Kind() == reflect.Uint8 }

// CanPointAt reports whether a reference to values of l may lead to a t.
func (l *Layout) CanPointAt(t reflect.Type) bool {
	return l.Type == t || reflect.PointerTo(t).ConvertibleTo(reflect.PointerTo(l.Type))
}

// IsPlainNumbers reports whether an array of l is numbers of one width and nothing else.
func (l *Layout) IsPlainNumbers() bool {
	return len(l.Ops) == 1 && l.Ops[0].Kind == Fixed && l.LeastBytes == uint64(l.Size) && !l.Ops[0].IsDropped
}

// IsLoadedAsZero reports whether a file holds nothing of the op's part.
func (o *Op) IsLoadedAsZero() bool { return o.IsDropped || o.Kind == Standard && isLock(o.Type) }

// addStoredPart is addCopiedPart for a file. The ops follow the type's description, so
// they are the same in any build that accepts the file, whatever the rules.
func (c *compiler) addStoredPart(part shape.Part) (enter bool) {
	class := Classify(part)
	if !class.IsStored() {
		c.l.IsLossy = c.l.IsLossy || class != ClassBlank
		return false
	}
	t, least := part.Type, uint64(1)
	if part.Path != "" {
		elem, count := flatten(t)
		c.l.Fields = append(c.l.Fields, Field{Offset: part.Offset, Type: elem, Count: count})
	}
	if (c.actions.has(Drop) || IsSizeCache(part)) && !c.zeroed.has(part.Offset) {
		c.zeroed = span{part.Offset, t.Size()}
	}
	if c.actions.has(Keep) && !c.kept.has(part.Offset) {
		c.kept = span{part.Offset, t.Size()}
	}
	c.l.IsLossy = c.l.IsLossy || c.zeroed.has(part.Offset) || isLock(t) || t.Kind() == reflect.Pointer && t.Elem().Size() == 0
	switch {
	case class == ClassKept:
		c.add(Unsaveable, part).Reason, least = `is tagged memyard:"keep", and a file cannot hold an address`, 0
	case class == ClassPrivate:
		c.add(Unsaveable, part).Reason, least = "is a "+t.String()+", whose fields are private to the standard library", 0
	case class == ClassAddress:
		c.add(Unsaveable, part).Reason, least = "is a "+t.String()+", which means nothing to another process", 0
	case class == ClassStandard:
		if o := c.add(Standard, part); isLock(t) {
			least = 0
		} else if part.HasPointers {
			o.Elem = c.declare(t, OfKept, o.Path, Route{})
		}
	case t.Kind() == reflect.Struct:
		return true
	case t.Kind() == reflect.Array:
		o := c.addInPlace(part, OfValue)
		least, c.l.IsLossy = uint64(o.Count)*o.Elem.LeastBytes, c.l.IsLossy || o.Elem.IsLossy
		if part.Path != "" {
			c.l.Fields[len(c.l.Fields)-1].Inside = o.Elem
		}
	case part.HasPointers:
		c.addReference(part).Reason = c.whyNotSaved(part)
	default:
		least = c.addNumber(part)
	}
	c.l.LeastBytes += least
	return false
}

// whyNotSaved says why a file cannot hold what a reference leads to, or returns "".
func (c *compiler) whyNotSaved(part shape.Part) string {
	switch {
	case part.Type.Kind() == reflect.String, c.actions.has(Plain):
	case c.kept.has(part.Offset):
		return BecauseRule
	case mayStartBuffer(part):
		return becauseUnknownSize
	case IsExtensions(part):
		return BecauseExtensions
	case part.Type.Kind() == reflect.Pointer && part.Type != c.dataRoot && ownsResource(part.Type) && !isPrivate(part.Type.Elem()):
		return BecauseOwner
	}
	return ""
}

func (c *compiler) addNumber(part shape.Part) (leastBytes uint64) {
	switch t := part.Type; t.Kind() {
	case reflect.Bool:
		c.add(Bool, part)
	case reflect.Int:
		c.add(Int, part)
	case reflect.Uint, reflect.Uintptr:
		c.add(Uint, part)
	default:
		o := c.add(Fixed, part)
		if o.Count, o.Width = 1, t.Size(); t.Kind() == reflect.Complex64 || t.Kind() == reflect.Complex128 {
			o.Count, o.Width = 2, t.Size()/2
		}
		return uint64(t.Size())
	}
	return 1
}
