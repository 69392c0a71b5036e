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
	opCopy  opKind = iota // size bytes that are the same in memory and in the encoding
	opCopy8               // the same, of 8 bytes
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
	opStrings // a slice whose elements are strings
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

	// entrySize is the fewest bytes that one element takes. In a slice or map, an element
	// that needs none has a filler byte, so that an encoding's size bounds their count.
	entrySize int
	hasFiller bool

	hasZonedKeys bool // so two that differed may decode as equal

	typ     reflect.Type // of the field
	scratch *sync.Pool   // of *mapScratch
	field   string       // its struct and name, if it is a field, for the error about a cycle
}

func bytesAt(p unsafe.Pointer, n uintptr) []byte { return unsafe.Slice((*byte)(p), n) }

func bytesOf[T any](v *T) []byte { return bytesAt(unsafe.Pointer(v), unsafe.Sizeof(*v)) }
