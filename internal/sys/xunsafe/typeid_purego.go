//go:build purego

package xunsafe

import "reflect"

// TypeID returns a number that no other type has: the address of its
// reflect.Type, which is static for a type that the program names.
func TypeID[T any]() uintptr { return reflect.ValueOf(reflect.TypeFor[T]()).Pointer() }
