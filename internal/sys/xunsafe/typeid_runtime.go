//go:build !purego

package xunsafe

import "unsafe"

// TypeID returns a number that no other type has: the address of the descriptor
// of *T, which is the first word of an interface that holds one.
func TypeID[T any]() uintptr {
	var p any = (*T)(nil)
	return uintptr(*(*unsafe.Pointer)(unsafe.Pointer(&p)))
}
