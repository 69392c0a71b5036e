//go:build !purego

package xunsafe

import (
	"reflect"
	"unsafe"
)

// The runtime keeps both of these for packages outside the standard library. Going through
// reflect.Value would look up the pointer or slice type at each call.

//go:linkname newArray reflect.unsafe_NewArray
func newArray(elem *descriptor, count int) unsafe.Pointer

//go:linkname copySlice reflect.typedslicecopy
//go:noescape
func copySlice(elem *descriptor, to, from Slice) int

// NewValues allocates count zero values of a type.
func NewValues(t reflect.Type, count int) unsafe.Pointer { return newArray(descriptorOf(t), count) }

// CopyValues copies count values of a type, so that the collector sees their pointers.
func CopyValues(t reflect.Type, to, from unsafe.Pointer, count int) {
	copySlice(descriptorOf(t), Slice{to, count, count}, Slice{from, count, count})
}
