//go:build purego

package xunsafe

import (
	"reflect"
	"unsafe"
)

// NewValues allocates count zero values of a type.
func NewValues(t reflect.Type, count int) unsafe.Pointer {
	if count == 1 {
		return reflect.New(t).UnsafePointer()
	}
	return reflect.MakeSlice(reflect.SliceOf(t), count, count).UnsafePointer()
}

// CopyValues copies count values of a type, so that the collector sees their pointers.
func CopyValues(t reflect.Type, to, from unsafe.Pointer, count int) {
	for i := range uintptr(count) {
		reflect.NewAt(t, unsafe.Add(to, i*t.Size())).Elem().Set(reflect.NewAt(t, unsafe.Add(from, i*t.Size())).Elem())
	}
}
