//go:build purego

package xunsafe

import (
	"reflect"
	"sync"
)

var hasPointersByType sync.Map // reflect.Type to bool

// HasPointers reports whether the collector must scan a T.
func HasPointers[T any]() bool { return TypeHasPointers(reflect.TypeFor[T]()) }

// TypeHasPointers is [HasPointers] for a type that is known by reflection.
func TypeHasPointers(t reflect.Type) bool {
	if known, ok := hasPointersByType.Load(t); ok {
		return known == true
	}
	has := holdsPointers(t)
	hasPointersByType.Store(t, has)
	return has
}

func holdsPointers(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return t.Len() > 0 && holdsPointers(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if holdsPointers(field.Type) {
				return true
			}
		}
		return false
	default:
		return t.Kind() > reflect.Complex128 // the kinds up to that one are booleans and numbers
	}
}
