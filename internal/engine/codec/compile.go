package codec

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/engine/shape"
)

// A compiled holds the program of a whole key or value, and what is true of all the
// programs that it leads to.
type compiled struct {
	*program
	hasStrings    bool // or interfaces, which may hold them
	hasInterfaces bool
	hasLazyFields bool
	isUnbounded   bool
	mayShare      bool // two of its references may lead to the same memory
	omitsFields   bool // some field is dropped or is a standard type, so a raw copy will not do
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
	c.program = c.programOf(nil, t, "")
	for i := 0; i < len(c.order) && c.err == nil; i++ {
		c.build(c.order[i])
	}
	if c.err != nil {
		return compiled{}, c.err
	}
	for _, u := range c.order {
		u.finish()
	}
	c.isUnbounded = c.markDeferred(c.program).isUnbounded
	c.mayShare = c.hasInterfaces || c.isUnbounded || mayShare(c.program)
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
	path      string // by which the type was first reached
	isBuilt   bool
	isVisited bool // by markDeferred, which sets depth
	depth     depth
}

// A depth says how the values of a type can nest.
type depth struct{ isUnbounded, hasInterfaces bool }

// programOf returns the program of a part of parent. It may not be built yet.
func (c *compiler) programOf(parent *program, t reflect.Type, path string) *program {
	u := c.units[t]
	if u == nil {
		u = &unit{program: &program{typ: t, size: t.Size(), parent: parent}, path: path}
		c.units[t] = u
		c.order = append(c.order, u)
		if parent != nil {
			u.childNumber = len(parent.children)
		}
	}
	if parent != nil {
		parent.children = append(parent.children, u.program)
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
	if err := c.check(part, class); err != nil {
		return false, err
	}
	o := op{offset: offset, typ: t}
	if !class.IsStored() {
		c.addUnstored(p, part, class)
		return false, nil
	} else if part.Path != "" {
		o.field, p.fields = p.typ.String()+part.Path, append(p.fields, field{offset: offset, typ: t})
	}
	switch {
	case class == layout.ClassStandard:
		c.omitsFields = true
		return false, c.addStandard(p, StandardOf(t), offset)
	case layout.IsSizeCache(part) && !c.isKey:
		o.kind, c.omitsFields = opSizeCache, true
		p.add(o, 4)
		return false, nil
	case layout.IsExtensions(part):
		o.kind = opExtensions
		p.add(o, 1)
		return false, nil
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
	case reflect.Interface:
		o.kind, o.isAny, c.hasStrings, c.hasInterfaces = opInterface, t.NumMethod() == 0, true, true
	case reflect.Pointer:
		o.kind, o.elem, o.mustBeNil = opPointer, c.programOf(p, t.Elem(), path), layout.MayStartLibraryBuffer(part)
	case reflect.Slice:
		o.kind, o.elem = opSlice, c.programOf(p, t.Elem(), path+shape.ElemStep)
	case reflect.Map:
		o.kind, o.scratch, o.hasZonedKeys, o.keysMayMerge = opMap, newMapScratchPool(t), hasZones(t.Key()), mayMerge(t.Key())
		o.isAny = t.Key() == stringType && t.Elem() == reflect.TypeFor[any]()
		o.key, o.elem = c.programOf(p, t.Key(), path+shape.KeyStep), c.programOf(p, t.Elem(), path+shape.MapStep)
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

func (c *compiler) addUnstored(p *program, part shape.Part, class layout.Class) {
	c.omitsFields = c.omitsFields || class != layout.ClassBlank
	p.unstored = append(p.unstored, extent{part.Offset, part.Offset + part.Type.Size()})
	if class == layout.ClassMessageState && layout.IsLazyState(part) {
		// It goes first, since it fills fields that other ops read.
		p.ops = slices.Insert(p.ops, 0, op{kind: opLazyFields, message: new(layout.MessageAround(part))})
		c.hasLazyFields = true
	}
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
	o.elem = c.programOf(p, o.typ.Elem(), path+shape.ElemStep)
	c.build(c.units[o.typ.Elem()])
	if o.field != "" {
		last := &p.fields[len(p.fields)-1]
		last.elem, last.count = o.elem, o.typ.Len()
	}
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
	p.hasReferences = p.hasReferences || o.isReference() || o.kind == opInterface || o.kind == opArray && o.elem.hasReferences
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
func (p *program) finish() {
	for i := range p.ops {
		p.ops[i].finish()
	}
	for p.base, p.baseCount = p, 1; p.base.typ.Kind() == reflect.Array && p.base.typ.Len() > 0; p.base = p.base.children[0] {
		p.baseCount *= p.base.typ.Len()
	}
	p.asSlice = op{kind: opSlice, elem: p, typ: reflect.SliceOf(p.typ)}
	p.asSlice.finish()
}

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

// markDeferred returns the depth of p's type, and marks the operations by that of their
// elements. A program that is met again before its visit ends is on a cycle.
func (c *compiler) markDeferred(p *program) (d depth) {
	if p == nil {
		return d
	}
	u := c.units[p.typ]
	if u.isVisited {
		return u.depth
	}
	u.isVisited, u.depth.isUnbounded = true, true
	for i := range p.ops {
		o := &p.ops[i]
		key, elem := c.markDeferred(o.key), c.markDeferred(o.elem)
		o.isDeferred, o.mayNest = key.isUnbounded || elem.isUnbounded, key.hasInterfaces || elem.hasInterfaces
		d = depth{d.isUnbounded || o.isDeferred, d.hasInterfaces || o.mayNest || o.kind == opInterface}
	}
	u.depth = d
	return d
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
	case !class.IsStored(), class == layout.ClassStandard:
	case c.isKey && (kind == reflect.Pointer || kind == reflect.Chan || kind == reflect.UnsafePointer):
		return fmt.Errorf("is a %v, which == compares by an address that stored bytes cannot keep alive; use the value it refers to, or an ID", t)
	case c.isKey && kind == reflect.Interface:
		return fmt.Errorf("is the interface %v, which may hold any type; use a concrete type", t)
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
