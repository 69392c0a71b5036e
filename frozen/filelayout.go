package frozen

import (
	"reflect"

	"github.com/memyard/memyard/internal/engine/codec"
	"github.com/memyard/memyard/internal/engine/shape"
)

// A fileLayout is what Save and Load need of a layout besides its ops.
type fileLayout struct {
	from       route
	leastBytes uint64  // that a value takes in a file; for a map, an entry
	fields     []field // to which a reference may lead
}

// A route says how a schema came to a layout: by an op of another, or for a map by
// its key (0) or element (1). It is zero for the root and for types in interfaces.
// A file names its types by their routes, since they need not have names.
type route struct {
	parent *layout
	step   int
}

// child follows a route, or returns nil.
func (l *layout) child(step uint64) *layout {
	switch {
	case l.role == ofMap && step < 2:
		return []*layout{l.key, l.elem}[step]
	case step < uint64(len(l.ops)) && l.ops[step].kind != opStandard:
		return l.ops[step].elem
	}
	return nil
}

// A field is a stored part of a struct, at any depth, taken as an array.
type field struct {
	offset uintptr
	typ    reflect.Type // never an array
	count  int
	inside *layout // of typ, if the field is an array, whose elements have fields of their own
}

// isHollow reports whether a value has nothing to store. A file gives it one byte even
// so, or a false count could make a reader allocate without limit.
func (l *layout) isHollow() bool { return l.leastBytes == 0 }

// isText reports whether strings may lie in an array of l. A reader does such objects
// first, so that every key of a map is whole by the time it is hashed.
func (l *layout) isText() bool { return l.typ.Kind() == reflect.Uint8 }

// canPointAt reports whether a reference to values of l may lead to a t.
func (l *layout) canPointAt(t reflect.Type) bool {
	return l.typ == t || reflect.PointerTo(t).ConvertibleTo(reflect.PointerTo(l.typ))
}

// addStoredPart is addCopiedPart for a file. The ops follow the type's description, so
// they are the same in any build that accepts the file.
func (c compiler) addStoredPart(part shape.Part) (enter bool) {
	if !codec.IsStored(part) {
		return false
	}
	t, least := part.Type, uint64(1)
	if part.Path != "" {
		elem, count := flatten(t)
		c.l.fields = append(c.l.fields, field{offset: part.Offset, typ: elem, count: count})
	}
	switch standard := codec.StandardOf(t); {
	case part.Tag == shape.Keep:
		c.add(opUnsaveable, part).reason = `is tagged memyard:"keep", and a file cannot hold an address`
		least = 0
	case standard != nil:
		o := c.add(opStandard, part)
		o.standard = standard
		if isLock(t) {
			least = 0
		} else if part.HasPointers {
			o.elem = c.declare(t, ofKept, o.path, route{})
		}
	case codec.IsPrivate(t):
		c.add(opUnsaveable, part).reason = "is a " + t.String() + ", whose fields are private to the standard library"
		c.l.isWritable = c.l.isWritable || c.writable && holdsNumberWriter(t)
		least = 0
	case t.Kind() == reflect.Struct:
		return true
	case t.Kind() == reflect.Array:
		o := c.addInPlace(part, ofValue)
		least = uint64(o.count) * o.elem.leastBytes
		if part.Path != "" {
			c.l.fields[len(c.l.fields)-1].inside = o.elem
		}
	default:
		least = c.addStoredLeaf(part)
	}
	c.l.leastBytes += least
	return false
}

func (c compiler) addStoredLeaf(part shape.Part) (leastBytes uint64) {
	switch t := part.Type; t.Kind() {
	case reflect.Bool:
		c.add(opBool, part)
	case reflect.Int:
		c.add(opInt, part)
	case reflect.Uint, reflect.Uintptr:
		c.add(opUint, part)
	case reflect.Func, reflect.Chan, reflect.UnsafePointer:
		c.add(opUnsaveable, part).reason = "is a " + t.String() + ", which means nothing to another process"
		return 0
	case reflect.String, reflect.Slice, reflect.Pointer, reflect.Map, reflect.Interface:
		c.addReference(part)
	default:
		o := c.add(opFixed, part)
		if o.count, o.width = 1, t.Size(); t.Kind() == reflect.Complex64 || t.Kind() == reflect.Complex128 {
			o.count, o.width = 2, t.Size()/2
		}
		return uint64(t.Size())
	}
	return 1
}

// isPlainNumbers reports whether an array of l is numbers of one width and nothing else.
func (l *layout) isPlainNumbers() bool {
	return len(l.ops) == 1 && l.ops[0].kind == opFixed && l.leastBytes == uint64(l.size)
}
