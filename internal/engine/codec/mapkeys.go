package codec

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/engine/shape"
)

// These check the keys of the maps inside a value. An interface may hold any type, so they look
// at each key and not just at its type.

// isHashable is key.Comparable, except that it also refuses an empty array whose elements are not.
func isHashable(key reflect.Value) bool {
	return !hasPart(key, func(part reflect.Value, _ reflect.StructTag) bool { return !part.Type().Comparable() })
}

// checkKey refuses a key that could come back equal to another of its map.
func checkKey(o *op, key reflect.Value) error {
	switch {
	case dropsSomething(key):
		return fmt.Errorf("%w: a key of %s has a field that is set and tagged %s:%q, without which different keys could be equal; remove the tag",
			memyard.ErrInvalidArgument, o.subject(), shape.TagKey, shape.Drop)
	case pointsToNothing(key):
		return fmt.Errorf("%w: a key of %s points to a value of size zero, so in a copy different keys could be equal; give that type a field",
			memyard.ErrInvalidArgument, o.subject())
	}
	return nil
}

// dropsSomething reports whether the key will come back as another, for lack of a dropped field.
func dropsSomething(key reflect.Value) bool {
	return hasPart(key, func(part reflect.Value, tag reflect.StructTag) bool {
		return tag.Get(shape.TagKey) == shape.Drop && !part.IsZero()
	})
}

// pointsToNothing reports whether the key has a pointer to a value of size zero that will come back as
// another. All such pointers are equal once they are decoded.
func pointsToNothing(key reflect.Value) bool {
	differs := func(v reflect.Value, _ reflect.StructTag) bool {
		return isEmptyPointer(v.Type()) && !v.IsNil() && v.UnsafePointer() != nothing
	}
	return differs(key, "") || hasPart(key, differs)
}

// nothing is the address that Go gives the values of size zero that it allocates.
var nothing = reflect.New(reflect.TypeFor[struct{}]()).UnsafePointer()

func isEmptyPointer(t reflect.Type) bool { return t.Kind() == reflect.Pointer && t.Elem().Size() == 0 }

// mayMerge reports whether dropsSomething or pointsToNothing can be true for a key of this type.
func mayMerge(key reflect.Type) bool {
	return slices.ContainsFunc(shape.Of(key), func(part shape.Part) bool {
		t := part.Type
		return layout.Classify(part) == layout.ClassDropped || isEmptyPointer(t) || t.Kind() == reflect.Interface ||
			t.Kind() == reflect.Array && mayMerge(t.Elem())
	})
}

// hasPart reports whether a field of v or a value in one of its interfaces matches, at any depth.
// Like ==, it follows no pointer.
func hasPart(v reflect.Value, matches func(part reflect.Value, tag reflect.StructTag) bool) bool {
	switch v.Kind() {
	case reflect.Interface:
		return !v.IsNil() && (matches(v.Elem(), "") || hasPart(v.Elem(), matches))
	case reflect.Array:
		for i := range v.Len() {
			if hasPart(v.Index(i), matches) {
				return true
			}
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if matches(v.Field(i), v.Type().Field(i).Tag) || hasPart(v.Field(i), matches) {
				return true
			}
		}
	}
	return false
}
