package layout

import (
	"reflect"
	"sync/atomic"
	"unsafe"

	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// A Layout is what one job must do with the values of one type.
type Layout struct {
	Type reflect.Type
	Role Role
	ID   uint32 // its place in its schema
	Size uintptr
	Path string // by which the schema first reached it, for messages
	Ops  []Op

	HasPointers bool
	IsFollowed  bool // a scan has something to do here

	// These speak of the value's own bytes.
	HasInterface bool
	HasAddress   bool // a followed pointer or an interface, so that a copy hashes differently
	HasDropped   bool
	HasSyncMap   bool
	HasHooks     bool
	IsScalar     bool // it is a string, or a few bytes without pointers
	Writes       Writes
	WhyWritten   string // if Writes is WritesPointers

	Nesting   int // of structs and arrays; of two types of one size, the deeper holds the other
	SliceType reflect.Type
	Hooks     []Hook
	Lazy      []Message // that may have undecoded fields

	// For the role OfMap. Table is nil where the runtime's layout is not known.
	Key, Elem *Layout
	Table     *xunsafe.MapLayout

	Stored

	// TypeNumber counts from 1, and is the same for a type in all schemas. Only the job Interning sets it.
	TypeNumber uint64

	// For Interning: the offset of each op, which is quicker to read here, if every op does nothing where a nil lies.
	NilOffsets []uint32

	reachable  atomic.Pointer[map[*Layout]bool]
	isCompiled bool
	dropped    []span
}

// A Role tells apart the layouts of one type.
type Role uint8

// The roles.
const (
	OfValue Role = iota
	OfKept       // a value whose every pointer is kept
	OfMap        // not a map variable, but the entries that it refers to
)

// An Op is one step for one part of a value. The bytes between them are copied as they are.
type Op struct {
	Kind   Kind
	Offset uintptr
	Count  int     // of Elem: in an array, or for each element of a slice or target of a pointer
	Elem   *Layout // never an array, except in a map or an interface
	Type   reflect.Type
	Path   string
	Name   string // by which a rule can name the part

	// Reason says why the target is kept. In a file's layout, it says why the part must be zero.
	Reason string

	// HiddenKey names the type whose pointers a container seems to keep as keys behind this unsafe.Pointer.
	HiddenKey string

	// Guard, if set, says why all that the part leads to must stay writable.
	Guard string

	// IsToldByAddress marks a pointer, or a slice of structs or arrays. A program may take the
	// addresses of two equal ones and expect them to differ.
	IsToldByAddress bool

	CanPointBack bool // what is kept may come to point at the copy
	MayBeField   bool // what is kept may lie in a larger object, of which its type says nothing
	IsGuess      bool // it is kept only because of its type's methods
	IsSealed     bool // what is kept is a time zone, a handle or the like, which holds none of the user's memory
	IsPlain      bool // a rule says that the target is no singleton
	IsDeepCopied bool // for Interning: the struct that declares this pointer has a method that copies its target
	IsMutable    bool // a rule says that readers write to it
	IsDropped    bool // a file holds zero in its place

	Width   uintptr // for Fixed, of each of its Count numbers
	Message Message // for Extensions
}

// A Kind says what an op does.
type Kind uint8

// The kinds of op. Those up to Self lead to more values.
const (
	String Kind = iota
	Slice
	Pointer
	Map
	Interface
	SyncMap    // whose keys and values are of Elem
	Weak       // a weak.Pointer, which follows its target if that is copied
	Extensions // of a protobuf message
	Self       // a pointer that is followed only if it leads to the value that holds it
	Array      // Count values of Elem, in place
	Kept       // one pointer, whose target stays where it is
	Zero       // a dropped field or a lock

	// Files store every part, so they have these too, and of the above only the first five and Array.
	Bool
	Int  // int, whose width depends on the CPU
	Uint // uint and uintptr, likewise
	Fixed
	Standard
	Unsaveable // which must be zero
)

// At returns the address of the op's part in a value.
func (o *Op) At(value unsafe.Pointer) unsafe.Pointer { return unsafe.Add(value, o.Offset) }

// A Hook is a part of a value that a rule prepares.
type Hook struct {
	Offset uintptr
	Type   reflect.Type
	Rule   int // its index among the schema's rules
}

// A Dynamic is the type of a value in an interface.
type Dynamic struct {
	TypeWord unsafe.Pointer
	*Layout
	IsDirect bool // the value is the interface's data word; any other lies in a box

	// With either of these it has no layout.
	IsDropped bool
	Reason    string // why it is kept, or cannot be saved

	CanPointBack bool
	Name         string // by which a rule can name it
}

// MostScalarBytes is the size up to which a value without pointers is a scalar.
const MostScalarBytes = 32

// IsCopiedEachTime reports whether boxes of this type are not worth keeping track of. One
// that holds no interface holds no further box, so the copies cannot multiply.
func (d *Dynamic) IsCopiedEachTime() bool { return d.Size <= MostScalarBytes && !d.HasInterface }

// Reachable returns l and all that its ops lead to, short of what interfaces hold.
func (l *Layout) Reachable() map[*Layout]bool {
	if known := l.reachable.Load(); known != nil {
		return *known
	}
	found := map[*Layout]bool{}
	for todo := []*Layout{l}; len(todo) > 0; todo = todo[1:] {
		if next := todo[0]; next != nil && !found[next] {
			found[next], todo = true, append(todo, next.Key, next.Elem)
			for i := range next.Ops {
				todo = append(todo, next.Ops[i].Elem)
			}
		}
	}
	l.reachable.Store(&found)
	return found
}

// A span is some bytes of a value.
type span struct{ offset, size uintptr }

func (s span) has(offset uintptr) bool { return offset-s.offset < s.size }

// DroppedAround returns the dropped field in which a byte of a value lies. size is 0 if there is none.
func (l *Layout) DroppedAround(offset uintptr) (start, size uintptr) {
	for _, s := range l.dropped {
		if s.has(offset) {
			return s.offset, s.size
		}
	}
	for i := range l.Ops {
		if o := &l.Ops[i]; o.Kind == Array && o.Elem.HasDropped && (span{o.Offset, o.Type.Size()}).has(offset) {
			inner := (offset - o.Offset) % o.Elem.Size
			start, size = o.Elem.DroppedAround(inner)
			return offset - inner + start, size
		}
	}
	return 0, 0
}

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
