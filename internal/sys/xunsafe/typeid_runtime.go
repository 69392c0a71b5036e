//go:build !purego

package xunsafe

import (
	"reflect"
	"unsafe"
)

// TypeID returns a number that no other type has: the address of T's descriptor.
// It goes through *T for the reason that [HasPointers] does.
func TypeID[T any]() uintptr {
	var p any = (*T)(nil)
	return uintptr(unsafe.Pointer((*(**pointerDescriptor)(unsafe.Pointer(&p))).elem))
}

// TypeIDOf is [TypeID] for a type that is known by reflection.
func TypeIDOf(t reflect.Type) uintptr { return uintptr(unsafe.Pointer(descriptorOf(t))) }

// TypeHasPointers is [HasPointers] for a type that is known by reflection.
func TypeHasPointers(t reflect.Type) bool { return descriptorOf(t).pointerBytes != 0 }

// descriptorOf reads the second word of t. Package reflect has one implementation of
// Type, a pointer to the descriptor, which it never frees.
func descriptorOf(t reflect.Type) *descriptor {
	return (*descriptor)((*[2]unsafe.Pointer)(unsafe.Pointer(&t))[1])
}
