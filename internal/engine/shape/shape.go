// Package shape says what a Go type is made of. It walks each type once and caches
// the result as a flat [Plan]. Package frozen, the codec and the calls that refuse
// types with pointers all read that plan, and so name a field in the same way.
//
// A plan covers one value's own bytes. It stops at pointers, slices, maps and
// interfaces, and at arrays, whose element has a plan of its own. So plans of
// recursive types are finite, and a plan's length does not depend on an array's.
package shape

import (
	"fmt"
	"reflect"
	"sync"
)

// TagKey is the key of the struct tags that memyard reads.
const TagKey = "memyard"

// The values that a tag may have.
const (
	Keep = "keep" // frozen.Copy leaves what the field refers to where it is
	Drop = "drop" // the field is zero in every copy and is never stored
)

// A Part is a value, or a field of it at any depth.
type Part struct {
	Type        reflect.Type
	Offset      uintptr // from the start of the value
	Path        string  // such as ".Owner.Name"; empty for the value itself
	Tag         string  // the field's tag under TagKey
	HasPointers bool

	// For a field: the struct that declares it, and its name there.
	Parent     reflect.Type
	Name       string
	IsExported bool

	descendants int // how many of the following parts lie inside this one
}

// A Plan lists a type and its fields in the order of the source, each struct
// before its own fields. It must not be changed.
type Plan []Part

var plans sync.Map // reflect.Type to Plan

// Of returns the plan of t.
func Of(t reflect.Type) Plan {
	plan, ok := plans.Load(t)
	if !ok {
		plan, _ = plans.LoadOrStore(t, appendParts(nil, Part{Type: t}))
	}
	return plan.(Plan)
}

func appendParts(plan Plan, part Part) Plan {
	at := len(plan)
	plan = append(plan, part)
	switch t := part.Type; t.Kind() {
	case reflect.Struct:
		for field := range t.Fields() {
			first := len(plan)
			plan = appendParts(plan, Part{
				Type: field.Type, Offset: part.Offset + field.Offset,
				Path: part.Path + "." + field.Name, Tag: field.Tag.Get(TagKey),
				Parent: t, Name: field.Name, IsExported: field.IsExported(),
			})
			part.HasPointers = part.HasPointers || plan[first].HasPointers
		}
	case reflect.Array:
		part.HasPointers = t.Len() > 0 && Of(t.Elem()).HasPointers()
	case reflect.Chan, reflect.Func, reflect.Interface, reflect.Map, reflect.Pointer,
		reflect.Slice, reflect.String, reflect.UnsafePointer:
		part.HasPointers = true
	}
	part.descendants = len(plan) - at - 1
	plan[at] = part
	return plan
}

// HasPointers reports whether the collector must scan a value of the type.
func (p Plan) HasPointers() bool { return p[0].HasPointers }

// Walk visits the parts in order. It visits a struct's fields only if visit returns
// true for the struct.
func (p Plan) Walk(visit func(Part) (enter bool)) {
	for i := 0; i < len(p); i++ {
		if !visit(p[i]) {
			i += p[i].descendants
		}
	}
}

// CheckTag returns an error if the part's tag is none of ours.
func (p Part) CheckTag() error {
	if p.Tag != "" && p.Tag != Keep && p.Tag != Drop {
		return fmt.Errorf("has the tag %s:%q, which should be %q or %q", TagKey, p.Tag, Keep, Drop)
	}
	return nil
}

// The steps of a path that lead out of a value's own bytes. A pointer adds nothing,
// as in Go's selectors.
const (
	ElemStep = "[0]"   // to an element of an array or slice
	KeyStep  = "[key]" // to a key of a map
	MapStep  = "[...]" // to a value of a map
)

// DescribePointer says where T holds a Go pointer, as in "main.user.Tags[0] is
// a string". It returns "" if T holds none.
func DescribePointer[T any]() string {
	t := reflect.TypeFor[T]()
	switch path, leaf := firstPointer(t); leaf {
	case nil:
		return ""
	case t:
		return fmt.Sprintf("a value of type %v refers to memory elsewhere", t)
	default:
		return fmt.Sprintf("%v%s is a %v", t, path, leaf)
	}
}

func firstPointer(t reflect.Type) (path string, leaf reflect.Type) {
	for _, part := range Of(t) {
		switch kind := part.Type.Kind(); {
		case !part.HasPointers || kind == reflect.Struct:
		case kind == reflect.Array:
			path, leaf = firstPointer(part.Type.Elem())
			return part.Path + ElemStep + path, leaf
		default:
			return part.Path, part.Type
		}
	}
	return "", nil
}
