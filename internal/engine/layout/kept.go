package layout

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/memyard/memyard/internal/engine/shape"
)

// This file knows which references must not be followed, because their targets mean
// something by their address or have a size that their type does not tell.

// The reasons for which something stays where it is.
const (
	BecauseOwner       = "it has a method that frees it, so it may own a resource"
	becauseTagged      = `it is tagged memyard:"keep"`
	BecauseRule        = "a rule keeps it"
	becauseError       = "errors are compared by address"
	becauseAddress     = "it means something by its address"
	becauseUnknownSize = "the size of what it points to is not known"
	BecauseExtensions  = "the protobuf library manages the memory of extensions"
)

var errorType = reflect.TypeFor[error]()

// whyKept says why the pointers of a part are not followed, or returns "". isPlain
// overrules what is only a guess.
func whyKept(part shape.Part, isPlain bool) string {
	switch t := part.Type; {
	case t.Kind() == reflect.Func, t.Kind() == reflect.Chan:
		return becauseAddress
	case t.Kind() == reflect.UnsafePointer:
		return becauseUnknownSize
	case fieldsPackage(t) == "log/slog": // a Value keeps the length of a string or group apart from its pointer
		return becauseUnknownSize
	case fieldsPackage(t) == "unique", isFromProtobuf(t, "ExtensionField"):
		return becauseAddress
	case mayStartBuffer(part) && !isPlain:
		return becauseUnknownSize
	case t.Kind() != reflect.Pointer:
	case t.Elem().Size() == 0, hasIdentity(t.Elem()):
		return becauseAddress
	case isPlain:
	case t.Implements(errorType):
		return becauseError
	case ownsResource(t):
		return BecauseOwner
	}
	return ""
}

// whyBoxedKept says why a t in an interface is not copied, or returns "".
func whyBoxedKept(t reflect.Type, job Job) string {
	switch {
	case t.Implements(errorType) && job != Filing:
		return becauseError
	case t == reflect.TypeFor[*byte]() && job != Filing: // a file takes one only if the user has registered it
		return becauseUnknownSize
	case StandsForMore(t):
		return becauseUnknownSize
	}
	return ""
}

// StandsForMore reports whether a t in an interface may point to more than its type says. A named
// pointer type has no methods. It is put in an interface to say what the pointer stands for, as
// slog's and OpenTelemetry's values do for a slice.
func StandsForMore(t reflect.Type) bool { return t.Kind() == reflect.Pointer && t.Name() != "" }

// mayStartBuffer reports whether a part has pointers whose lengths are kept elsewhere:
// those of C, and a *byte as from unsafe.StringData. An exported *uint8 is an optional
// number, except in the structs of system calls.
func mayStartBuffer(part shape.Part) bool {
	t := part.Type
	for t.Name() == "" && (t.Kind() == reflect.Slice || t.Kind() == reflect.Array) {
		t = t.Elem()
	}
	if t.Kind() != reflect.Pointer {
		return false
	}
	if t.Elem() != reflect.TypeFor[byte]() {
		return t == part.Type && strings.HasPrefix(t.Elem().Name(), "_Ctype_")
	}
	return part.Parent != nil &&
		(!part.IsExported || part.Parent.PkgPath() == "syscall" || liesIn(part.Parent.PkgPath(), "golang.org/x/sys"))
}

// MayStartLibraryBuffer reports whether a part is a pointer to one byte that C or another module may
// use as the start of more. The program's own code is taken at its type's word.
func MayStartLibraryBuffer(part shape.Part) bool {
	t := part.Type
	return t.Kind() == reflect.Pointer && t.Elem().Size() == 1 && mayStartBuffer(part) &&
		(t.Elem() != reflect.TypeFor[byte]() || isForeign(part.Parent))
}

// hiddenKeyOf returns the name of T for an unsafe.Pointer in a struct such as table[*T, V], or "".
// Reflection tells a type's arguments only in its name.
func hiddenKeyOf(part shape.Part) string {
	if part.Type.Kind() != reflect.UnsafePointer || part.Parent == nil {
		return ""
	}
	_, arguments, _ := strings.Cut(part.Parent.Name(), "[*")
	end := strings.IndexAny(arguments, ",[]·")
	if end < 0 || arguments[end] == ']' && inStandardLibrary(part.Parent.PkgPath()) {
		return ""
	}
	return arguments[:end]
}

// ownsResource guesses whether the target of the pointer type t frees something in a
// finalizer, which would then run while a copy is in use. Nearly every such type also has
// a method for doing that at once. The names are constants so that the linker can still
// leave out all other methods.
func ownsResource(t reflect.Type) bool {
	if t.NumMethod() == 0 {
		return false
	}
	frees := func(m reflect.Method, exists bool) bool {
		return exists && (m.Type.NumOut() == 0 || m.Type.NumOut() == 1 && m.Type.Out(0) == errorType) &&
			(m.Type.NumIn() == 1 || m.Type.NumIn() == 2 && m.Type.In(1).String() == "context.Context")
	}
	return frees(t.MethodByName("Close")) || frees(t.MethodByName("Free")) ||
		frees(t.MethodByName("Release")) || frees(t.MethodByName("Destroy"))
}

// hasDeepCopy reports whether a struct has the method that Kubernetes generates for its API types.
// One that is promoted from an embedded field does not count.
func hasDeepCopy(t reflect.Type) bool {
	pointer := reflect.PointerTo(t)
	m, exists := pointer.MethodByName("DeepCopyInto")
	return exists && m.Type.NumIn() == 2 && m.Type.In(1) == pointer
}

// leadsToData tells a value that the user asks to have copied from a mere wrapper of a resource.
func leadsToData(t reflect.Type) bool {
	return slices.ContainsFunc(shape.Of(t), func(part shape.Part) bool {
		kind := part.Type.Kind()
		return kind == reflect.Map || kind == reflect.Slice && part.Type.Elem().Kind() != reflect.Uint8 ||
			kind == reflect.Pointer && shape.Of(part.Type.Elem()).HasPointers() && whyKept(part, false) == ""
	})
}

// hasIdentity reports whether a type may be a singleton or own a resource. For the
// standard library's structs that is assumed unless the type is known as plain data,
// because keeping a pointer is always safe and copying is not.
func hasIdentity(t reflect.Type) bool {
	path, name := t.PkgPath(), TypeName(t)
	if t.Kind() != reflect.Struct {
		return name == "hash/crc32.Table" || name == "hash/crc64.Table"
	}
	if rest, ours := strings.CutPrefix(path+"/", "github.com/memyard/memyard/"); ours {
		first, _, _ := strings.Cut(rest, "/")
		return first == "" || first == "intern" && t.Name() == "Table" || slices.Contains(ownerPackages, first)
	}
	return isProtobufInternal(path) || inStandardLibrary(path) && !slices.Contains(dataPackages, path) &&
		!slices.Contains(dataTypes, name) && !strings.HasPrefix(name, "database/sql.Null")
}

// canPointBack reports whether what a kept part refers to may come to hold a pointer into
// the copy. If an image held such a thing, neither would ever be freed.
func canPointBack(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.String:
		return false
	case reflect.Pointer:
		// A pointer to nothing may lie inside any object.
		return t.Elem().Size() == 0 || mayHoldAnyPointer(t.Elem())
	case reflect.Slice, reflect.Chan:
		return mayHoldAnyPointer(t.Elem())
	case reflect.Map:
		return mayHoldAnyPointer(t.Key()) || mayHoldAnyPointer(t.Elem())
	}
	return true
}

// TargetCanPointBack is canPointBack for the target of an op of the kind Pointer.
func (o *Op) TargetCanPointBack() bool { return mayHoldAnyPointer(o.Elem.Type) }

// mayHoldAnyPointer reports whether a t has room for a pointer into an image. A string has
// none, because the bytes of strings lie outside images.
func mayHoldAnyPointer(t reflect.Type) (may bool) {
	shape.Of(t).Walk(func(part shape.Part) bool {
		switch kind := part.Type.Kind(); {
		case !part.HasPointers, kind == reflect.String, isSealed(part.Type):
		case kind == reflect.Struct:
			return true
		case kind == reflect.Array:
			may = may || mayHoldAnyPointer(part.Type.Elem())
		default:
			may = true
		}
		return false
	})
	return may
}

// isSealed reports whether t never takes a pointer to the user's memory once it is made.
func isSealed(t reflect.Type) bool {
	path := cmp.Or(fieldsPackage(t), t.PkgPath())
	if strings.HasPrefix(t.Name(), "_Ctype_") {
		return true
	}
	return t.Kind() == reflect.Struct && (slices.Contains(sealedPackages, path) || slices.Contains(sealedTypes, TypeName(t)))
}

func isBuilder(t reflect.Type) bool {
	// A Builder points to itself without the compiler's knowledge. After a move, that
	// pointer may lead into a dead stack frame.
	return t.Kind() == reflect.Struct && t.ConvertibleTo(reflect.TypeFor[strings.Builder]())
}

// pointerTarget returns the T of an atomic.Pointer[T] or a weak.Pointer[T], whose first
// field is a [0]*T, or nil.
func pointerTarget(t reflect.Type) reflect.Type {
	if first := t.Field(0).Type; first.Kind() == reflect.Array && first.Elem().Kind() == reflect.Pointer {
		return first.Elem().Elem()
	}
	return nil
}

var (
	ownerPackages = strings.Fields("adapt arena bytechain bytepool compat extent jemalloc malloc memlimit offcache offmap records slotmap")

	dataPackages = strings.Fields(`container/list container/ring crypto/x509/pkix encoding/asn1 encoding/pem go/ast
		go/build/constraint go/doc go/doc/comment image image/color index/suffixarray math/big net/mail net/netip net/url
		regexp/syntax sync sync/atomic unicode unique weak`)

	dataTypes = strings.Fields(`archive/tar.Header archive/zip.FileHeader bytes.Buffer encoding/xml.Attr encoding/xml.Name
		go/token.Position go/types.Info go/types.Initializer log/slog.Attr log/slog.Value net.IPAddr net.IPNet net.Interface
		net.MX net.NS net.SRV net.TCPAddr net.UDPAddr net.UnixAddr net/http.Cookie strings.Builder time.Time`)

	sealedPackages = strings.Fields("net/netip regexp unique weak")

	sealedTypes = strings.Fields("reflect.rtype time.Location time.Time")
)
