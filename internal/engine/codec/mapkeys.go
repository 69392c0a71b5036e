package codec

import (
	"reflect"
	"slices"

	"github.com/memyard/memyard/internal/engine/layout"
	"github.com/memyard/memyard/internal/engine/shape"
)

// These check the keys of the maps inside a value. An interface may hold any type, so they look
// at each key and not just at its type.

// isHashable is key.Comparable, except that it also refuses an empty array whose elements are not.
func isHashable(key reflect.Value) bool {
	return !hasPart(key, func(part reflect.Value, _ reflect.StructTag) bool { return !part.Type().Comparable() })
}

// dropsSomething reports whether the key will come back as another, for lack of a dropped field.
func dropsSomething(key reflect.Value) bool {
	return hasPart(key, func(part reflect.Value, tag reflect.StructTag) bool {
		return tag.Get(shape.TagKey) == shape.Drop && !part.IsZero()
	})
}

// mayDrop reports whether dropsSomething can be true for a key of this type.
func mayDrop(key reflect.Type) bool {
	return slices.ContainsFunc(shape.Of(key), func(part shape.Part) bool {
		t := part.Type
		return layout.Classify(part) == layout.ClassDropped || t.Kind() == reflect.Interface || t.Kind() == reflect.Array && mayDrop(t.Elem())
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
