package codec

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"sync"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/engine/shape"
)

// A compiled holds the program of a whole key or value, and what is true of all the
// programs that it leads to.
type compiled struct {
	*program
	hasStrings  bool
	isUnbounded bool
	omitsFields bool // some field is dropped or is a standard type, so a raw copy will not do
}

type compileRequest struct {
	typ   reflect.Type
	isKey bool
}

var compiledTypes sync.Map // compileRequest to compiled

func compile(t reflect.Type, isKey bool) (compiled, error) {
	request := compileRequest{t, isKey}
	if known, ok := compiledTypes.Load(request); ok {
		return known.(compiled), nil
	}
	c := compiler{root: t, isKey: isKey, units: map[reflect.Type]*unit{}}
	c.program = c.programOf(t, "")
	for i := 0; i < len(c.order) && c.err == nil; i++ {
		c.build(c.order[i])
	}
	if c.err != nil {
		return compiled{}, c.err
	}
	for _, u := range c.order {
		for i := range u.ops {
			u.ops[i].finish()
		}
	}
	c.isUnbounded = c.markDeferred(c.program)
	compiledTypes.Store(request, c.compiled)
	return c.compiled, nil
}

type compiler struct {
	compiled
	root  reflect.Type
	isKey bool
	units map[reflect.Type]*unit
	order []*unit
	err   error // the first refusal
}

// A unit is a program while it is being compiled.
type unit struct {
	*program
	path               string // by which the type was first reached
	isBuilt            bool
	isVisited, isBound bool // by markDeferred
}

// programOf returns the program of t, which may not be built yet.
func (c *compiler) programOf(t reflect.Type, path string) *program {
	u := c.units[t]
	if u == nil {
		u = &unit{program: &program{typ: t, size: t.Size()}, path: path}
		c.units[t] = u
		c.order = append(c.order, u)
	}
	return u.program
}

func (c *compiler) build(u *unit) {
	if u.isBuilt {
		return
	}
	u.isBuilt = true
	shape.Of(u.typ).Walk(func(part shape.Part) bool {
		path := u.path + part.Path
		enter, err := c.addPart(u.program, part, path)
		if err != nil && c.err == nil {
			c.err = c.refusal(path, err)
		}
		return enter
	})
	if len(u.ops) == 1 {
		u.isDense = u.ops[0].kind == opCopy && u.ops[0].size == u.size
		u.isString = u.ops[0].kind == opString && u.size == reflect.TypeFor[string]().Size()
	}
}

// addPart adds the operations for one part. It reports whether the part is a struct
// whose fields need operations of their own.
func (c *compiler) addPart(p *program, part shape.Part, path string) (enter bool, err error) {
	t, offset := part.Type, part.Offset
	class := layout.Classify(part)
	if err := c.check(part, class); err != nil || class == layout.ClassBlank {
		return false, err
	}
	switch class {
	case layout.ClassDropped:
		c.omitsFields = true
		return false, nil
	case layout.ClassStandard:
		c.omitsFields = true
		return false, c.addStandard(p, StandardOf(t), offset)
	}
	o := op{offset: offset, typ: t}
	if part.Path != "" {
		o.field = p.typ.String() + part.Path
	}
	switch t.Kind() {
	case reflect.Struct:
		return true, nil
	case reflect.Array:
		c.addArray(p, o, path)
		return false, nil
	case reflect.Bool:
		o.kind = opBool
	case reflect.String:
		o.kind, c.hasStrings = opString, true
	case reflect.Pointer:
		o.kind, o.elem = opPointer, c.programOf(t.Elem(), path)
	case reflect.Slice:
		o.kind, o.elem = opSlice, c.programOf(t.Elem(), path+shape.ElemStep)
	case reflect.Map:
		o.kind, o.scratch, o.hasZonedKeys = opMap, newMapScratchPool(t), hasZones(t.Key())
		o.key, o.elem = c.programOf(t.Key(), path+shape.KeyStep), c.programOf(t.Elem(), path+shape.MapStep)
	case reflect.Complex64, reflect.Complex128:
		c.addNumber(p, reflect.Float64, offset, t.Size()/2)
		c.addNumber(p, reflect.Float64, offset+t.Size()/2, t.Size()/2)
		return false, nil
	default:
		c.addNumber(p, t.Kind(), offset, t.Size())
		return false, nil
	}
	p.add(o, 1)
	return false, nil
}

func (c *compiler) addStandard(p *program, s *Standard, offset uintptr) error {
	if c.isKey && !isKeyStandard(s) {
		return fmt.Errorf("is a %s, whose == does not compare just its value; use a number or a string for it", s.Name)
	}
	o := op{kind: opStandard, offset: offset, standard: s}
	if s == standardTime {
		o.kind = opTime
	}
	if s.minSize > 0 { // A lock stores nothing.
		p.add(o, s.minSize)
	}
	return nil
}

func (c *compiler) addArray(p *program, o op, path string) {
	if o.typ.Len() == 0 {
		return
	}
	// An array cannot contain itself, so its element can be built now.
	o.elem = c.programOf(o.typ.Elem(), path+shape.ElemStep)
	c.build(c.units[o.typ.Elem()])
	switch o.kind, o.size = opArray, uintptr(o.typ.Len()); {
	case o.elem.isDense:
		p.addCopy(o.offset, o.typ.Size())
	case len(o.elem.ops) > 0:
		p.add(o, o.typ.Len()*o.elem.minSize)
	}
}

// mergesNumbers is true where numbers in memory are little-endian, as they are in the
// encoding. Tests turn it off to run what big-endian CPUs run.
var mergesNumbers = binary.NativeEndian.Uint16([]byte{1, 0}) == 1

func (c *compiler) addNumber(p *program, kind reflect.Kind, offset, size uintptr) {
	isFloat := kind == reflect.Float32 || kind == reflect.Float64
	switch {
	case size == 4 && kind == reflect.Int:
		p.add(op{kind: opWidenInt, offset: offset}, 8)
	case size == 4 && (kind == reflect.Uint || kind == reflect.Uintptr):
		p.add(op{kind: opWidenUint, offset: offset}, 8)
	case size == 4 && isFloat && c.isKey:
		p.add(op{kind: opKeyFloat32, offset: offset}, 4)
	case isFloat && c.isKey:
		p.add(op{kind: opKeyFloat64, offset: offset}, 8)
	case size == 1 || mergesNumbers:
		p.addCopy(offset, size)
	case size == 2:
		p.add(op{kind: opUint16, offset: offset}, 2)
	case size == 4:
		p.add(op{kind: opUint32, offset: offset}, 4)
	default:
		p.add(op{kind: opUint64, offset: offset}, 8)
	}
}

func (p *program) add(o op, minSize int) {
	p.ops = append(p.ops, o)
	p.minSize += minSize
}

func (p *program) addCopy(offset, size uintptr) {
	if n := len(p.ops); n > 0 {
		if last := &p.ops[n-1]; last.kind == opCopy && last.offset+last.size == offset {
			last.size += size
			p.minSize += int(size)
			return
		}
	}
	p.add(op{kind: opCopy, offset: offset, size: size}, int(size))
}

// finish sets what depends on other programs, once they are all built.
func (o *op) finish() {
	switch o.kind {
	case opCopy:
		if o.size == 8 {
			o.kind = opCopy8
		}
	case opPointer:
		o.entrySize = o.elem.minSize
	case opSlice, opMap:
		if o.entrySize = o.elem.minSize; o.key != nil {
			o.entrySize += o.key.minSize
		}
		if o.entrySize == 0 {
			o.entrySize, o.hasFiller = 1, true
		}
		if o.kind == opSlice && o.elem.isString {
			o.kind = opStrings
		}
	}
}

// markDeferred reports whether p's type is unbounded, and marks the operations whose
// elements are. A program that is met again before its visit ends is on a cycle.
func (c *compiler) markDeferred(p *program) (isUnbounded bool) {
	if p == nil {
		return false
	}
	u := c.units[p.typ]
	if u.isVisited {
		return !u.isBound
	}
	u.isVisited = true
	for i := range p.ops {
		o := &p.ops[i]
		key, elem := c.markDeferred(o.key), c.markDeferred(o.elem)
		o.isDeferred = (key || elem) && o.kind != opArray
		isUnbounded = isUnbounded || key || elem
	}
	u.isBound = !isUnbounded
	return isUnbounded
}

// check says why a part cannot be stored, if it cannot.
func (c *compiler) check(part shape.Part, class layout.Class) error {
	switch t, kind := part.Type, part.Type.Kind(); {
	case class == layout.ClassBlank:
		return nil
	case class == layout.ClassKept:
		return fmt.Errorf("is tagged %s:%q, but stored bytes cannot refer to memory elsewhere; remove the tag%s", shape.TagKey, shape.Keep, c.remedies())
	case class == layout.ClassDropped && c.isKey:
		return fmt.Errorf("is tagged %s:%q, but == compares it; remove the tag or the field", shape.TagKey, shape.Drop)
	case class == layout.ClassMessageState:
		return errors.New("belongs to a protobuf message; give a memyard.Codec that calls proto.MarshalOptions.MarshalAppend and proto.Unmarshal")
	case class == layout.ClassDropped, class == layout.ClassStandard:
	case c.isKey && (kind == reflect.Pointer || kind == reflect.Chan || kind == reflect.UnsafePointer):
		return fmt.Errorf("is a %v, which == compares by an address that stored bytes cannot keep alive; use the value it refers to, or an ID", t)
	case kind == reflect.Interface:
		return fmt.Errorf("is the interface %v, which may hold any type; use a concrete type%s", t, c.remedies())
	case class == layout.ClassAddress:
		return fmt.Errorf("is a %v, which has no meaning as bytes; remove it%s", t, c.remedies())
	case class == layout.ClassPrivate:
		return fmt.Errorf("is a %v, whose fields are private to the standard library; store what you need from it%s", t, c.remedies())
	}
	return part.CheckTag()
}

// remedies continues a list of things to do with those that suit any field of a value.
func (c *compiler) remedies() string {
	if c.isKey {
		return ""
	}
	return fmt.Sprintf(", tag the field %s:%q, or give a memyard.Codec", shape.TagKey, shape.Drop)
}

func (c *compiler) refusal(path string, cause error) error {
	role, subject := "values", "it"
	if c.isKey {
		role = "keys"
	}
	if path != "" {
		subject = c.root.String() + path
	}
	return fmt.Errorf("%w: cannot store %s of type %v: %s %w", memyard.ErrInvalidArgument, role, c.root, subject, cause)
}
