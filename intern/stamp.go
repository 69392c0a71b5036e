package intern

import (
	"reflect"
	"sync"
	"unsafe"

	"github.com/memyard/memyard/internal/engine/equal"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A stamp lies before the target of a pointer that a table has made, in the same allocation. It
// tells a result from other values for as long as it lives, even after the table has forgotten it.
// Its high bits are a keyed hash of the target's address, so neither a copy nor any input has one.
// Its low bits tell tables apart, and a mistake in those costs only some sharing.
type stamp uint64

const (
	stampSize      = unsafe.Sizeof(stamp(0))
	stampTableMask = 1<<12 - 1
)

func stampFor(target unsafe.Pointer, tableNumber uint32) stamp {
	return stamp(equal.Mix(uint64(uintptr(target)), 0)&^stampTableMask | uint64(tableNumber&stampTableMask))
}

// stampOf returns the number of the table that made a pointer's target, if one did.
func stampOf(target unsafe.Pointer) (tableNumber uint32, isStamped bool) {
	const headerSize = 8 // which the runtime puts before a large object with pointers
	if before := xunsafe.BytesBefore(target); before < stampSize || before > stampSize+headerSize || before%xunsafe.WordSize != 0 {
		return 0, false
	}
	found := peekStamp(target)
	return uint32(found & stampTableMask), found&^stampTableMask == stampFor(target, 0)
}

//go:noinline // or a sanitizer would check it after all
//go:norace // if there is no stamp, this is a field of the user's that others may write to
func peekStamp(target unsafe.Pointer) stamp { return *(*stamp)(unsafe.Add(target, -int(stampSize))) }

var stampedTypes sync.Map // of a pointer, to a struct of a stamp and its target

func stampedType(pointer reflect.Type) reflect.Type {
	t, ok := stampedTypes.Load(pointer)
	if !ok {
		t = reflect.StructOf([]reflect.StructField{{Name: "Stamp", Type: reflect.TypeFor[stamp]()}, {Name: "Target", Type: pointer.Elem()}})
		stampedTypes.Store(pointer, t)
	}
	return t.(reflect.Type)
}
