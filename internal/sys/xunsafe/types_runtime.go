//go:build !purego

package xunsafe

import "unsafe"

// descriptor mirrors the start of the runtime's abi.Type, and pointerDescriptor
// all of abi.PtrType. A test holds both against package reflect.
type descriptor struct {
	_            uintptr // size
	pointerBytes uintptr // length of the prefix that may hold pointers
}

type pointerDescriptor struct {
	_    descriptor
	_    [2]uint32  // hash, flags, alignments and kind
	_    [2]uintptr // equality function and pointer bitmap
	_    [2]int32   // offsets of the name and of the pointer type
	elem *descriptor
}

// HasPointers reports whether the collector must scan a T. It goes through *T
// so that no T is built and an interface type keeps its own descriptor.
func HasPointers[T any]() bool {
	var p any = (*T)(nil)
	return (*(**pointerDescriptor)(unsafe.Pointer(&p))).elem.pointerBytes != 0
}
