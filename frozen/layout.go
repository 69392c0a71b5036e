package frozen

import (
	"math"
	"math/bits"
	"reflect"
	"unsafe"

	"github.com/memyard/memyard/internal/engine/codec"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A layout is what one job must do with the values of one type.
type layout struct {
	typ  reflect.Type
	role role
	id   uint32 // its place in its schema
	size uintptr
	path string // by which the schema first reached it, for messages
	ops  []op

	isCompiled   bool
	hasPointers  bool
	isFollowed   bool // a scan has something to do here
	hasInterface bool // in its own bytes
	hasDropped   bool // in its own bytes
	isWritable   bool
	nesting      int // of structs and arrays; of two types of one size, the deeper holds the other
	sliceType    reflect.Type
	lazyMessages []lazyMessage

	// For the role ofMap. table is nil where the runtime's layout is not known.
	key, elem *layout
	table     *xunsafe.MapLayout

	fileLayout
}

// A role tells apart the layouts of one type.
type role uint8

const (
	ofValue role = iota
	ofKept       // a value whose every pointer is kept
	ofMap        // not a map variable, but the entries that it refers to
)

// An op is one step for one part of a value. The bytes between them are copied as they are.
type op struct {
	kind   opKind
	offset uintptr
	count  int     // of elem: in an array, or for each element of a slice or target of a pointer
	elem   *layout // never an array, except in a map or an interface
	typ    reflect.Type
	path   string
	reason string // for opKeep

	width    uintptr // for opFixed, of each of its count numbers
	standard *codec.Standard
}

type opKind uint8

const (
	opString opKind = iota
	opSlice
	opPointer
	opMap
	opInterface
	opArray // count values of elem, in place
	opSelf  // a pointer that is followed only if it leads to the value that holds it
	opKeep  // one pointer, whose target stays where it is
	opZero  // a dropped field or a lock

	// Files store every part, so they have these too, and no opKeep or opZero.
	opBool
	opInt  // int, whose width depends on the CPU
	opUint // uint and uintptr, likewise
	opFixed
	opStandard
	opUnsaveable // which must be zero
)

// A lazyMessage is a protobuf message, in a value's own bytes, that may have undecoded fields.
type lazyMessage struct {
	typ               reflect.Type
	offset, lazyState uintptr
}

// A dynamicType is the type of a value in an interface.
type dynamicType struct {
	typeWord unsafe.Pointer
	*layout
	isDirect bool   // the value is the interface's data word; any other lies in a box
	whyKept  string // if it is; then it has no layout
}

// isCopiedEachTime reports whether boxes of this type are not worth sharing. One
// that holds no interface holds no further box, so the copies cannot multiply.
func (d *dynamicType) isCopiedEachTime() bool { return d.size <= 32 && !d.hasInterface }

// cost returns the bytes of image that n bytes of values take, or a map of n entries.
func (l *layout) cost(n uintptr) uint64 {
	if l.role != ofMap {
		return padded(uint64(n))
	}
	if l.table == nil { // an estimate, for the budget
		return 48 + uint64(max(n+n/2, xunsafe.GroupSlots))*uint64(1+l.key.size+l.elem.size)
	}
	cost := l.table.Size(int(n))
	if l.table.Key.IsIndirect {
		cost += padded(uint64(n) * uint64(l.key.size))
	}
	if l.table.Elem.IsIndirect {
		cost += padded(uint64(n) * uint64(l.elem.size))
	}
	return padded(cost)
}

// amount returns what cost takes for n values or entries.
func (l *layout) amount(n int) uintptr {
	if l.role == ofMap {
		return uintptr(n)
	}
	return uintptr(n) * l.size
}

// mostBytes is beyond any machine, and small enough to add up without overflow.
const mostBytes = min(math.MaxInt, 1<<48)

// checkAmount fails if n values or entries, as counted by a file, could not be addressed.
func (l *layout) checkAmount(n int) {
	unit := l.size
	if l.role == ofMap {
		unit = l.key.size + l.elem.size + 1
	}
	if over, size := bits.Mul64(uint64(n), uint64(unit)); over != 0 || size > mostBytes {
		failTooLarge()
	}
}

// alignment is the most that any Go type needs.
const alignment = 8

func padded(n uint64) uint64 { return (n + alignment - 1) &^ (alignment - 1) }

// flatten strips the arrays off a type: a [2][3]T is 6 of T.
func flatten(t reflect.Type) (elem reflect.Type, count int) {
	for count = 1; t.Kind() == reflect.Array; t = t.Elem() {
		count *= t.Len()
	}
	return t, count
}

func nestingOf(t reflect.Type) (depth int) {
	switch t.Kind() {
	case reflect.Array:
		return 1 + nestingOf(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			depth = max(depth, 1+nestingOf(field.Type))
		}
	}
	return depth
}

// at returns the address of the op's part in a value.
func (o *op) at(value unsafe.Pointer) unsafe.Pointer { return unsafe.Add(value, o.offset) }
