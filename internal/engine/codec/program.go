package codec

import (
	"reflect"
	"sync"
	"unsafe"
)

// A program codes the values of one type. It does not change once it is compiled.
type program struct {
	ops     []op
	typ     reflect.Type
	size    uintptr // of a value in memory
	minSize int     // of an encoding, not counting the elements that it refers to

	// isDense means that a value's own bytes are its encoding, and any bytes are valid.
	isDense bool
	// isString means that the type is a string, or a struct of nothing else.
	isString bool
}

type opKind uint8

const (
	opCopy opKind = iota // size bytes that are the same in memory and in the encoding
	opBool
	opUint16
	opUint32
	opUint64
	opWidenInt   // an int of 32 bits, which is stored in 64
	opWidenUint  // the same for uint and uintptr
	opKeyFloat32 // floats in keys, where -0 must become +0
	opKeyFloat64
	opString
	opTime
	opStandard
	opArray // of size elements
	opSlice
	opPointer
	opMap
)

// An op codes one field, or several that have merged into one copy.
type op struct {
	kind       opKind
	isDeferred bool // its elements are of an unbounded type
	offset     uintptr
	size       uintptr
	elem       *program
	key        *program
	standard   *Standard

	typ     reflect.Type // of a slice or map
	scratch *sync.Pool   // of *mapScratch
	path    string       // for errors
}

// entrySize returns the fewest bytes that one element of a slice or map takes. An
// element that needs none has a filler byte, so that the length of an encoding
// bounds the count of its elements.
func (o *op) entrySize() (size int, hasFiller bool) {
	if size = o.elem.minSize; o.key != nil {
		size += o.key.minSize
	}
	if size == 0 && o.kind != opPointer && o.kind != opArray {
		return 1, true
	}
	return size, false
}

// sliceHeader is the layout of every slice.
type sliceHeader struct {
	data     unsafe.Pointer
	len, cap int
}

func bytesAt(p unsafe.Pointer, n uintptr) []byte { return unsafe.Slice((*byte)(p), n) }

func bytesOf[T any](v *T) []byte { return bytesAt(unsafe.Pointer(v), unsafe.Sizeof(*v)) }

// hide returns p, but escape analysis cannot tell. It is only for calls to a
// [Standard], which never keeps its argument; the compiler cannot see that through a
// function value, and would move every value that is coded to the heap. Nothing here
// can grow the stack while the address is a number.
//
//go:nosplit
//go:nocheckptr
//go:norace
func hide(p unsafe.Pointer) unsafe.Pointer {
	address := uintptr(p)
	return *(*unsafe.Pointer)(unsafe.Pointer(&address))
}
