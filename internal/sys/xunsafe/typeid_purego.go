//go:build purego

package xunsafe

import "reflect"

// TypeID returns a number that no other type has: the address of its
// reflect.Type, which is static for a type that the program names.
func TypeID[T any]() uintptr { return TypeIDOf(reflect.TypeFor[T]()) }

// TypeIDOf is [TypeID] for a type that is known by reflection.
func TypeIDOf(t reflect.Type) uintptr { return reflect.ValueOf(t).Pointer() }
