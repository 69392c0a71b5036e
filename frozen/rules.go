package frozen

import (
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/memyard/memyard/internal/engine/codec"
	"github.com/memyard/memyard/internal/engine/shape"
)

// This file knows which types cannot simply be copied. It goes by import path where
// it can, so that frozen imports none of those packages.

// A habit is what a type does to its own bytes while it is in use.
type habit uint8

const (
	onlyRead habit = iota
	writesNumbers
	storesPointers
)

func habitOf(t reflect.Type) habit {
	switch {
	case isMessageState(t):
		return writesNumbers
	case !slices.Contains([]string{"sync", "sync/atomic", "internal/sync"}, fieldsPackage(t)):
		return onlyRead
	case shape.Of(t).HasPointers():
		return storesPointers
	default:
		return writesNumbers
	}
}

// fieldsPackage returns the package that declared the unexported fields of a struct.
// Unlike t.PkgPath, it sees through "type Counter atomic.Int64".
func fieldsPackage(t reflect.Type) string {
	if t.Kind() == reflect.Struct {
		for field := range t.Fields() {
			if field.PkgPath != "" {
				return field.PkgPath
			}
		}
	}
	return ""
}

// holdsNumberWriter reports whether some part of a t writes numbers to itself. The lock
// inside a sync.Map does not count: with that read-only, a store faults before it can
// hide a pointer.
func holdsNumberWriter(t reflect.Type) (found bool) {
	shape.Of(t).Walk(func(p shape.Part) bool {
		h := habitOf(p.Type)
		found = found || h == writesNumbers || p.Type.Kind() == reflect.Array && p.Type.Len() > 0 && holdsNumberWriter(p.Type.Elem())
		return h == onlyRead
	})
	return found
}

// isBuilder reports whether t is a strings.Builder, which points to itself without the
// compiler's knowledge. After a move, that pointer may lead into a dead stack frame.
func isBuilder(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.ConvertibleTo(reflect.TypeFor[strings.Builder]())
}

func isLock(t reflect.Type) bool {
	return t.ConvertibleTo(reflect.TypeFor[sync.Mutex]()) || t.ConvertibleTo(reflect.TypeFor[sync.RWMutex]())
}

// atomicTarget returns the T of an atomic.Pointer[T], whose first field is a [0]*T, or nil.
func atomicTarget(t reflect.Type) reflect.Type {
	if fieldsPackage(t) != "sync/atomic" {
		return nil
	}
	if first := t.Field(0).Type; first.Kind() == reflect.Array && first.Elem().Kind() == reflect.Pointer {
		return first.Elem().Elem()
	}
	return nil
}

// The reasons for which something stays in ordinary memory, as a [Report] gives them.
const (
	becauseTagged      = `it is tagged memyard:"keep"`
	becauseError       = "errors are compared by address"
	becauseAddress     = "it means something by its address"
	becauseUnknownSize = "the size of what it points to is not known"
	becauseVariable    = "it points to a package-level variable"
	becauseStandard    = "the standard library builds this type when it is loaded"
	becauseMap         = "the layout of maps is not known in this build, so they and all that they refer to are ordinary copies"
	becauseSmall       = "the value is too small to be worth pages of its own"
	becauseManyImages  = "the process has too many images"
	becauseUnprotected = "the OS cannot make the memory read-only"
)

// whyKeptWhole says why all that a struct refers to must stay where it is, or returns "".
func whyKeptWhole(t reflect.Type) string {
	switch {
	case fieldsPackage(t) == "log/slog": // a Value keeps the length of a string or group apart from its pointer
		return becauseUnknownSize
	case fieldsPackage(t) == "unique", isExtensionField(t):
		return becauseAddress
	}
	return ""
}

var errorType = reflect.TypeFor[error]()

// whyPointerKept says why the pointer type t is not followed, or returns "".
func whyPointerKept(t reflect.Type) string {
	target := t.Elem()
	switch {
	case t.Implements(errorType):
		return becauseError
	case target == reflect.TypeFor[byte](): // as from unsafe.StringData
		return becauseUnknownSize
	case target.Size() == 0, target.Kind() == reflect.Struct && hasIdentity(target):
		return becauseAddress
	}
	return ""
}

// whyBoxedKept says why a t in an interface is not copied, or returns "".
func whyBoxedKept(t reflect.Type) string {
	switch {
	case t.Implements(errorType):
		return becauseError
	case t.Kind() == reflect.Pointer && t.Name() != "":
		// Such a type has no methods. It is put in an interface to say what the
		// pointer stands for, as slog's and OpenTelemetry's values do for a slice.
		return becauseUnknownSize
	}
	return ""
}

// hasIdentity reports whether a struct may be a singleton or own a resource. For the
// standard library that is assumed unless the type is known as plain data, because
// keeping a pointer is always safe and copying is not.
func hasIdentity(t reflect.Type) bool {
	path := t.PkgPath()
	if name, ours := strings.CutPrefix(path+"/", "github.com/memyard/memyard/"); ours {
		first, _, _ := strings.Cut(name, "/")
		return first == "" || slices.Contains(ownerPackages, first)
	}
	if isProtobufInternal(path) {
		return true
	}
	if !codec.InStandardLibrary(path) || slices.Contains(dataPackages, path) {
		return false
	}
	name, _, _ := strings.Cut(t.Name(), "[")
	return !slices.Contains(dataTypes, path+"."+name) && (path != "database/sql" || !strings.HasPrefix(name, "Null"))
}

var (
	ownerPackages = strings.Fields("adapt arena bytechain bytepool compat extent jemalloc malloc memlimit offcache offmap records slotmap")

	dataPackages = strings.Fields(`container/list container/ring crypto/x509/pkix encoding/asn1 encoding/pem go/ast
		go/build/constraint go/doc go/doc/comment image image/color index/suffixarray math/big net/mail net/netip net/url
		regexp/syntax sync sync/atomic unicode unique weak`)

	dataTypes = strings.Fields(`archive/tar.Header archive/zip.FileHeader bytes.Buffer encoding/xml.Attr encoding/xml.Name
		go/token.Position log/slog.Attr log/slog.Value net.IPAddr net.IPNet net.Interface net.MX net.NS net.SRV net.TCPAddr
		net.UDPAddr net.UnixAddr net/http.Cookie strings.Builder time.Time`)
)
