package frozen

import (
	"reflect"
	"strings"

	"github.com/memyard/memyard/internal/engine/shape"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// compile turns a type's plan into the ops of its layout.
func (s *schema) compile(l *layout) {
	if l.isCompiled {
		return
	}
	l.isCompiled = true
	if l.role == ofMap {
		s.compileMap(l)
		return
	}
	l.sliceType = reflect.SliceOf(l.typ)
	c := compiler{s, l}
	shape.Of(l.typ).Walk(c.addPart)
	l.isFollowed = l.isFollowed || len(l.lazyMessages) > 0
}

func (s *schema) compileMap(l *layout) {
	l.key = s.declare(l.typ.Key(), ofValue, l.path+shape.KeyStep, route{l, 0})
	l.elem = s.declare(l.typ.Elem(), ofValue, l.path+shape.MapStep, route{l, 1})
	s.compile(l.key)
	s.compile(l.elem)
	if l.key.hasDropped {
		refuse(l.path+shape.KeyStep, "has a dropped field, without which different keys would be equal")
	}
	if s.knowsMaps {
		l.table = xunsafe.MapLayoutOf(l.typ)
	}
	l.isFollowed = l.key.isFollowed || l.elem.isFollowed
	l.leastBytes = l.key.leastBytes + l.elem.leastBytes
}

// A compiler adds the ops of one layout.
type compiler struct {
	*schema
	l *layout
}

func (c compiler) pathOf(part shape.Part) string { return c.l.path + part.Path }

func (c compiler) add(kind opKind, part shape.Part) *op {
	c.l.ops = append(c.l.ops, op{kind: kind, offset: part.Offset, typ: part.Type, path: c.pathOf(part)})
	c.l.isFollowed = c.l.isFollowed || kind <= opInterface
	return &c.l.ops[len(c.l.ops)-1]
}

// addTo adds an op that leads to values of t.
func (c compiler) addTo(kind opKind, part shape.Part, t reflect.Type, r role, step string) *op {
	o := c.add(kind, part)
	t, o.count = flatten(t)
	o.elem = c.declare(t, r, o.path+step, route{c.l, len(c.l.ops) - 1})
	return o
}

// addPart reports whether the fields of part are still to be added.
func (c compiler) addPart(part shape.Part) (enter bool) {
	if err := part.CheckTag(); err != nil {
		refuse(c.pathOf(part), err.Error())
	}
	if part.Tag == shape.Drop {
		c.l.hasDropped = true
		c.l.isWritable = c.l.isWritable || c.writable && holdsNumberWriter(part.Type)
		if c.job != filing {
			c.add(opZero, part)
		}
		return false
	}
	c.allowHabit(part)
	if strings.HasSuffix(part.Path, lazyField) {
		c.addLazyMessage(part)
	}
	if c.job == filing && c.l.role != ofKept {
		return c.addStoredPart(part)
	}
	return c.addCopiedPart(part)
}

func (c compiler) allowHabit(part shape.Part) {
	switch habitOf(part.Type) {
	case storesPointers:
		if c.job != thawing || fieldsPackage(part.Type) != "sync/atomic" {
			refuse(c.pathOf(part), "is a "+part.Type.String()+`, which stores pointers in itself. Put it behind a pointer that is `+
				`tagged memyard:"keep", or tag the field memyard:"drop" if the copy never uses it`)
		}
	case writesNumbers:
		if !c.writable {
			refuse(c.pathOf(part), "is a "+part.Type.String()+`, which is written to even by readers. Set Options.Writable, `+
				`or tag the field memyard:"drop" if the copy never uses it`)
		}
		c.l.isWritable = true
	}
}

func (c compiler) addLazyMessage(state shape.Part) {
	for _, message := range shape.Of(c.l.typ) {
		if message.Path+lazyField == state.Path {
			c.l.lazyMessages = append(c.l.lazyMessages, lazyMessage{message.Type, message.Offset, state.Offset})
		}
	}
}

func (c compiler) addCopiedPart(part shape.Part) (enter bool) {
	t := part.Type
	switch {
	case t.Size() == 0:
	case isLock(t): // the caller may hold it while it copies
		c.add(opZero, part)
	case c.l.role == ofValue && part.Tag == shape.Keep:
		c.addInPlace(part, ofKept).reason = becauseTagged
	case c.l.role == ofValue && t.Kind() == reflect.Struct && whyKeptWhole(t) != "":
		c.addInPlace(part, ofKept).reason = whyKeptWhole(t)
	case c.l.role == ofValue && atomicTarget(t) != nil:
		part.Type = reflect.PointerTo(atomicTarget(t))
		return c.addCopiedPart(part)
	case isBuilder(t) && part.Path != "":
		c.addInPlace(part, c.l.role)
	case isBuilder(c.l.typ) && t.Kind() == reflect.Pointer && c.l.role == ofKept:
		c.add(opZero, part)
	case isBuilder(c.l.typ) && t.Kind() == reflect.Pointer:
		c.add(opSelf, part).elem = c.l
	case t.Kind() == reflect.Struct:
		return true
	case t.Kind() == reflect.Array:
		if o := c.addInPlace(part, c.l.role); len(o.elem.ops) == 0 {
			c.l.ops = c.l.ops[:len(c.l.ops)-1]
		}
	case !part.HasPointers:
	case c.l.role == ofKept:
		if t.Kind() == reflect.Interface {
			part.Offset += xunsafe.WordSize
		}
		c.add(opKeep, part)
	case t.Kind() == reflect.Func, t.Kind() == reflect.Chan:
		c.add(opKeep, part).reason = becauseAddress
	case t.Kind() == reflect.UnsafePointer:
		c.add(opKeep, part).reason = becauseUnknownSize
	case t.Kind() == reflect.Pointer && whyPointerKept(t) != "":
		c.add(opKeep, part).reason = whyPointerKept(t)
	default:
		c.addReference(part)
	}
	return false
}

// addInPlace adds an array, or a single value that has a layout of its own.
func (c compiler) addInPlace(part shape.Part, r role) *op {
	step := ""
	if part.Type.Kind() == reflect.Array {
		step = shape.ElemStep
	}
	o := c.addTo(opArray, part, part.Type, r, step)
	c.compile(o.elem)
	c.l.isFollowed = c.l.isFollowed || o.elem.isFollowed
	c.l.hasInterface = c.l.hasInterface || o.elem.hasInterface
	c.l.hasDropped = c.l.hasDropped || o.elem.hasDropped
	c.l.isWritable = c.l.isWritable || o.elem.isWritable
	return o
}

func (c compiler) addReference(part shape.Part) {
	switch t := part.Type; t.Kind() {
	case reflect.String:
		c.addTo(opString, part, reflect.TypeFor[byte](), ofValue, shape.ElemStep)
	case reflect.Slice:
		c.addTo(opSlice, part, t.Elem(), ofValue, shape.ElemStep)
	case reflect.Pointer:
		c.addTo(opPointer, part, t.Elem(), ofValue, "")
	case reflect.Map:
		c.addTo(opMap, part, t, ofMap, "")
	default:
		c.add(opInterface, part)
		c.l.hasInterface = true
	}
}
