package xunsafe

import (
	"reflect"
	"unsafe"
)

// WordSize is the size of a pointer.
const WordSize = unsafe.Sizeof(uintptr(0))

// An Interface is the two words of a value of any interface type, as Go's internal
// ABI lays them out.
type Interface struct {
	Type unsafe.Pointer // nil, the dynamic type or its method table; none is ever freed
	Data unsafe.Pointer // the address of the value, or the value if [IsStoredDirectly]
}

// A Slice is the three words of a slice, as reflect.SliceHeader documents them.
type Slice struct {
	Data     unsafe.Pointer
	Len, Cap int
}

// IsStoredDirectly reports whether an interface holds a t in its data word. Which
// structs and arrays count as shaped like a pointer differs between releases, so
// this asks the runtime: any other zero value has an address.
func IsStoredDirectly(t reflect.Type) bool {
	if t.Size() != WordSize {
		return false
	}
	zero := reflect.Zero(t).Interface()
	return (*Interface)(unsafe.Pointer(&zero)).Data == nil
}

var escapes struct {
	never bool
	to    unsafe.Pointer
}

// Escaped returns the address of a copy of v, having made the compiler put it and
// all that it refers to on the heap. Code that passes addresses around as numbers
// needs that, because escape analysis cannot follow them and stacks move.
func Escaped[T any](v T) *T {
	if escapes.never {
		escapes.to = unsafe.Pointer(&v)
	}
	return &v
}

// EscapeTargets is [Escaped] for all that v refers to, and allocates nothing for v itself.
func EscapeTargets[T any](v T) {
	if escapes.never {
		Escaped(v)
	}
}

// NoEscape returns p, but escape analysis cannot tell. It is for an argument that the
// callee never keeps, where the compiler cannot see that, as through a function value.
// What p points to may then stay on a stack. Nothing here can grow the stack while the
// address is a number.
//
//go:nosplit
//go:nocheckptr
//go:norace
func NoEscape(p unsafe.Pointer) unsafe.Pointer {
	address := uintptr(p)
	return *(*unsafe.Pointer)(unsafe.Pointer(&address))
}
