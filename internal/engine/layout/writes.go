package layout

import (
	"cmp"
	"reflect"
	"slices"
	"sync"
	"unsafe"

	"github.com/memyard/memyard/internal/engine/shape"
)

// Writes is what may be stored into a value while the program only reads it.
type Writes uint8

// Each of these includes those before it.
const (
	WritesNothing  Writes = iota
	WritesSizes           // it is protobuf messages, which cache their sizes
	WritesNumbers         // it has a lock or an atomic number, and no getter stores a pointer
	WritesPointers        // so the collector has to see it
)

// selfWriters fill a cache in their own bytes when they are read, without any lock.
var selfWriters = []string{"k8s.io/apimachinery/pkg/api/resource.Quantity"}

// A guard is a struct or field that leads to what its methods may write.
type guard struct {
	span
	reason string
}

func (c *compiler) guardOf(part shape.Part) string {
	for _, g := range c.guards {
		if g.has(part.Offset) && !c.actions.has(Plain) {
			return g.reason
		}
	}
	return ""
}

// A survey collects what writes to the bytes of one value.
type survey struct {
	*compiler

	// The path and type of some such part, or "".
	storesPointers, lock, counter, message string

	hasForeignPointers bool
}

// findWrites sets the layout's Writes, and finds its guards.
func (c *compiler) findWrites() {
	s := survey{compiler: c}
	s.add(c.l.Type, c.l.Path, true)
	switch l := c.l; {
	case s.storesPointers != "":
		l.Writes, l.WhyWritten = WritesPointers, s.storesPointers
	case s.lock != "" && l.HasPointers:
		l.Writes, l.WhyWritten = WritesPointers, s.lock+", under which pointers may be stored"
	case s.counter+s.message != "" && s.hasForeignPointers:
		l.Writes, l.WhyWritten = WritesPointers, cmp.Or(s.counter, s.message)+", beside pointers that another module may store"
	case s.lock+s.counter != "":
		l.Writes = WritesNumbers
	case s.message != "":
		l.Writes = WritesSizes
	}
	if l := c.l; l.Writes != WritesNothing && l.Writes != WritesPointers && l.HasPointers && !c.Writable {
		Refuse(cmp.Or(s.counter, s.message)+",", "which is written to even by readers. Set Options.Writable")
	}
}

// add surveys a t: the whole value, or an element of one of its arrays. It covers
// dropped fields too, since the copy may still use those.
func (s *survey) add(t reflect.Type, path string, isWhole bool) {
	shape.Of(t).Walk(func(part shape.Part) bool {
		t, actions := part.Type, s.actionsFor(part)
		what := func() string { return path + part.Path + " is a " + t.String() }
		if why := s.whyGuards(part, actions, path); why != "" {
			s.storesPointers = why
			if isWhole && s.Job != Thawing {
				s.guards = append(s.guards, guard{span{part.Offset, t.Size()}, "it may be written to, because " + why})
			}
		}
		switch {
		case t.Size() == 0:
		case isMessageState(t), IsSizeCache(part):
			s.message = what()
		case slices.Contains(selfWriters, TypeName(t)) && t.Kind() == reflect.Struct && (s.Job != Interning || !actions.has(Plain)):
			s.storesPointers = what() + ", which writes to itself when it is read"
		case isSync(t) && part.HasPointers:
			s.storesPointers = what() + ", which stores pointers in itself"
		case isSync(t) && fieldsPackage(t) == "sync/atomic":
			s.counter = what()
		case isSync(t), isLockReference(t) && part.Parent != nil && !actions.has(Plain) && hasOtherPointers(part):
			s.lock = what()
		case t.Kind() == reflect.Array:
			s.add(t.Elem(), path+part.Path+shape.ElemStep, false)
		default:
			s.hasForeignPointers = s.hasForeignPointers || !actions.has(Plain) && mayStorePointers(part)
			return true
		}
		return false
	})
}

// whyGuards says why all that a part leads to is there to be written, or returns "". A
// sync.Once exists to change something later. So does any lock in another module's type,
// for all that its user can know.
func (s *survey) whyGuards(part shape.Part, actions Action, path string) string {
	t := part.Type
	switch {
	case actions.has(Mutable):
		return "a rule calls " + path + part.Path + " mutable"
	case actions.has(Plain), t.Kind() != reflect.Struct, !part.HasPointers, isSync(t), isMessageState(t):
		return ""
	}
	why := ""
	shape.Of(t).Walk(func(inner shape.Part) bool {
		lock, count := flatten(inner.Type)
		if lock.Kind() == reflect.Pointer {
			lock = lock.Elem()
		}
		if why == "" && count > 0 && (isOnce(lock) || isForeign(t) && (isLock(lock) || lock == lockerType)) {
			why = path + part.Path + inner.Path + " is a " + inner.Type.String()
		}
		return inner.Path == "" || !inner.HasPointers // a lock in a nested struct with pointers guards only those
	})
	return why
}

// mayStorePointers reports whether a part has pointers and methods of another module.
// What the methods of messages and of the standard library store is known.
func mayStorePointers(part shape.Part) bool {
	t := part.Type
	switch t.Kind() {
	case reflect.Struct, reflect.Slice, reflect.Map:
		return part.HasPointers && t.Name() != "" && isForeign(t) && !isMessage(t) && !inStandardLibrary(t.PkgPath())
	}
	return false
}

// hasOtherPointers reports whether the struct that declares a field has another with pointers.
func hasOtherPointers(field shape.Part) bool {
	return slices.ContainsFunc(shape.Of(field.Parent), func(p shape.Part) bool {
		return p.Parent == field.Parent && p.HasPointers && p.Name != field.Name
	})
}

// isStateOfOriginal reports whether a part starts as zero in a copy: a lock, which the
// caller may hold while it copies; the contents of a sync.Pool and the waiters of a
// sync.Cond; and the undecoded bytes of a message, all of whose fields have been decoded.
func isStateOfOriginal(part shape.Part) bool {
	return isLock(part.Type) || part.Name == lazyField ||
		!part.IsExported && part.Parent != nil && (is[sync.Pool](part.Parent) || is[sync.Cond](part.Parent))
}

var lockerType = reflect.TypeFor[sync.Locker]()

// is reports whether t is a T, or is defined as one.
func is[T any](t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.ConvertibleTo(reflect.TypeFor[T]())
}

func isLock(t reflect.Type) bool    { return is[sync.Mutex](t) || is[sync.RWMutex](t) }
func isOnce(t reflect.Type) bool    { return is[sync.Once](t) }
func isSyncMap(t reflect.Type) bool { return is[sync.Map](t) }

func isLockReference(t reflect.Type) bool {
	return t == lockerType || t.Kind() == reflect.Pointer && (isLock(t.Elem()) || isOnce(t.Elem()))
}

func isSync(t reflect.Type) bool {
	return slices.Contains([]string{"sync", "sync/atomic", "internal/sync"}, fieldsPackage(t))
}

// PointerFields lists the words of a value that hold pointers, dropped fields included. It
// leaves out the state of messages, where a store hides nothing.
func (l *Layout) PointerFields() (offsets []uintptr) { return appendPointerFields(nil, l.Type, 0) }

func appendPointerFields(offsets []uintptr, t reflect.Type, start uintptr) []uintptr {
	shape.Of(t).Walk(func(part shape.Part) bool {
		switch at := start + part.Offset; {
		case !part.HasPointers || isMessageState(part.Type):
		case part.Type.Kind() == reflect.Struct:
			return true
		case part.Type.Kind() == reflect.Array:
			for i, elem := 0, part.Type.Elem(); i < part.Type.Len(); i++ {
				offsets = appendPointerFields(offsets, elem, at+uintptr(i)*elem.Size())
			}
		case part.Type.Kind() == reflect.Interface:
			offsets = append(offsets, at+unsafe.Sizeof(at))
		default:
			offsets = append(offsets, at)
		}
		return false
	})
	return offsets
}
