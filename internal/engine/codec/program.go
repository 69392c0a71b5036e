package codec

import (
	"cmp"
	"reflect"
	"sync"
	"unsafe"

	"github.com/memyard/memyard/internal/engine/layout"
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
	// hasReferences means that a value's own bytes hold a slice, pointer, map or interface.
	hasReferences bool

	// The rest serves values that share memory.

	base      *program // the type without its arrays: a [2][3]T is 6 of T
	baseCount int
	asSlice   op      // codes any number of these values
	fields    []field // the stored ones at any depth, each struct before its own
	unstored  []extent

	// children are the programs of elements and keys, in the order of the fields. This
	// program was first reached as its parent's child of that number.
	children    []*program
	parent      *program
	childNumber int
}

// A field is a part of a struct that a reference may lead to.
type field struct {
	offset uintptr
	typ    reflect.Type
	elem   *program // if it is an array with elements
	count  int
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
	opInterface

	// For protobuf messages.
	opSizeCache  // which is stored as zero, since a reader of the message may be writing it
	opExtensions // which must be empty
	opLazyFields // decodes them, and stores nothing
)

// An op codes one field, or several that have merged into one copy.
type op struct {
	kind       opKind
	isDeferred bool // its elements are of an unbounded type
	mayNest    bool // its elements lead to an interface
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
	keysMayMerge bool // they have dropped fields, pointers to values of size zero, or interfaces
	mustBeNil    bool // the pointer may start a buffer, of which a copy would have only one byte
	isAny        bool // the field's type is any, or for a map, map[string]any
	message      *layout.Message

	typ     reflect.Type // of the field
	scratch *sync.Pool   // of *mapScratch
	field   string       // its struct and name, if it is a field, for errors
}

// subject names the op's field in an error.
func (o *op) subject() string { return cmp.Or(o.field, "a part of type "+o.typ.String()) }

func (o *op) isReference() bool {
	return o.kind == opSlice || o.kind == opStrings || o.kind == opPointer || o.kind == opMap
}

func bytesAt(p unsafe.Pointer, n uintptr) []byte { return unsafe.Slice((*byte)(p), n) }

func bytesOf[T any](v *T) []byte { return bytesAt(unsafe.Pointer(v), unsafe.Sizeof(*v)) }
