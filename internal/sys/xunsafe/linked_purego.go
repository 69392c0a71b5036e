//go:build purego

package xunsafe

import (
	"iter"
	"reflect"
)

// Only the runtime knows what the linker kept, so these find nothing.

// LinkedTypes yields the program's types that are known.
func LinkedTypes() iter.Seq[reflect.Type] { return func(func(reflect.Type) bool) {} }

// MethodsOf returns the methods of t that are known.
func MethodsOf(reflect.Type) []Method { return nil }
