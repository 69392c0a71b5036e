package layout

import (
	"iter"
	"math/big"
	"net/netip"
	"net/url"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unique"

	"github.com/memyard/memyard/internal/engine/shape"
)

// A Class says how one part of a value is stored as bytes.
type Class uint8

// The classes. The first three are in no file and no description.
const (
	ClassBlank        Class = iota // a field named _
	ClassDropped                   // by its tag
	ClassMessageState              // a field that only the running protobuf library can fill
	ClassKept                      // by its tag; bytes cannot hold its address
	ClassStandard                  // see [StandardType]
	ClassPrivate                   // any other struct with fields private to the standard library, which a later Go may change
	ClassAddress                   // a function, channel or unsafe.Pointer
	ClassOfKind                    // all else, which is stored as its reflect.Kind suggests
)

// IsStored reports whether files and descriptions have a place for the class.
func (c Class) IsStored() bool { return c > ClassMessageState }

// Classify returns the class of a part.
func Classify(part shape.Part) Class {
	switch kind := part.Type.Kind(); {
	case part.Name == "_":
		return ClassBlank
	case part.Tag == shape.Drop:
		return ClassDropped
	case isMessageState(part.Type), part.Name == lazyField, part.Name == "XXX_raceDetectHookData":
		return ClassMessageState
	case part.Tag == shape.Keep:
		return ClassKept
	case StandardType(part.Type) != nil:
		return ClassStandard
	case isPrivate(part.Type):
		return ClassPrivate
	case kind == reflect.Func, kind == reflect.Chan, kind == reflect.UnsafePointer:
		return ClassAddress
	}
	return ClassOfKind
}

// StoredParts returns the parts that are one step from t and have a place in a file. A standard
// or private type has none.
func StoredParts(t reflect.Type) (parts []shape.Part) {
	if class := Classify(shape.Part{Type: t}); class == ClassStandard || class == ClassPrivate {
		return nil
	}
	switch t.Kind() {
	case reflect.Pointer:
		return []shape.Part{{Type: t.Elem()}}
	case reflect.Array, reflect.Slice:
		return []shape.Part{{Type: t.Elem(), Path: shape.ElemStep}}
	case reflect.Map:
		return []shape.Part{{Type: t.Key(), Path: shape.KeyStep}, {Type: t.Elem(), Path: shape.MapStep}}
	}
	shape.Of(t).Walk(func(part shape.Part) bool {
		if part.Path != "" && Classify(part).IsStored() {
			parts = append(parts, part)
		}
		return part.Path == ""
	})
	return parts
}

var standardTypes = []reflect.Type{
	reflect.TypeFor[time.Time](), reflect.TypeFor[*time.Location](), reflect.TypeFor[unique.Handle[string]](),
	reflect.TypeFor[netip.Addr](), reflect.TypeFor[netip.AddrPort](), reflect.TypeFor[netip.Prefix](),
	reflect.TypeFor[big.Int](), reflect.TypeFor[big.Rat](), reflect.TypeFor[big.Float](),
	reflect.TypeFor[url.URL](), reflect.TypeFor[*url.Userinfo](), reflect.TypeFor[sync.Mutex](), reflect.TypeFor[sync.RWMutex](),
	reflect.TypeFor[atomic.Int32](), reflect.TypeFor[atomic.Int64](), reflect.TypeFor[atomic.Uint32](),
	reflect.TypeFor[atomic.Uint64](), reflect.TypeFor[atomic.Uintptr](), reflect.TypeFor[atomic.Bool](),
}

// StandardTypes yields the types that [StandardType] can return.
func StandardTypes() iter.Seq[reflect.Type] { return slices.Values(standardTypes) }

// StandardType returns the standard library's value type that t is, or is defined as, as in
// "type Stamp time.Time". The codec stores those through their public API. For any other
// type it returns nil.
func StandardType(t reflect.Type) reflect.Type {
	if t.Kind() != reflect.Struct && t.Kind() != reflect.Pointer {
		return nil
	}
	// atomic.Bool and atomic.Uint32 convert to each other, so the type itself comes first.
	// A type defined as either counts as Uint32, which loses nothing.
	if slices.Contains(standardTypes, t) {
		return t
	}
	for _, standard := range standardTypes {
		if t.Kind() == standard.Kind() && t.ConvertibleTo(standard) {
			return standard
		}
	}
	return nil
}
