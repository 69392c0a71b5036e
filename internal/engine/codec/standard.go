package codec

import (
	"reflect"
	"sync"
	"sync/atomic"
	"unique"
	"unsafe"

	"github.com/memyard/memyard/internal/engine/layout"
)

// A Standard encodes one of the standard library's value types through that type's
// public API, so the bytes mean the same to a later Go.
type Standard struct {
	Name string // in descriptions

	// Append appends the encoding of the value at p. It does not keep p.
	Append func(dst []byte, p unsafe.Pointer) []byte

	// Decode stores at p the value that src starts with, and returns how many bytes
	// that took. It keeps neither src nor p, and is safe with any bytes.
	Decode func(src []byte, p unsafe.Pointer) (n int, err error)

	typ     reflect.Type
	minSize int // of an encoding
}

// standard builds a Standard from functions that take and return values. So neither
// of them sees p, which may point into a stack.
func standard[T any](name string, minSize int, write func([]byte, T) []byte, read func([]byte) (T, int, error)) *Standard {
	return &Standard{
		Name: name, typ: reflect.TypeFor[T](), minSize: minSize,
		Append: func(dst []byte, p unsafe.Pointer) []byte { return write(dst, *(*T)(p)) },
		Decode: func(src []byte, p unsafe.Pointer) (n int, err error) {
			*(*T)(p), n, err = read(src)
			return n, err
		},
	}
}

// standardLock stores nothing, because a copy of a lock must start unlocked.
func standardLock[T any](name string) *Standard {
	return &Standard{
		Name: name, typ: reflect.TypeFor[T](),
		Append: func(dst []byte, _ unsafe.Pointer) []byte { return dst },
		Decode: func([]byte, unsafe.Pointer) (int, error) { return 0, nil },
	}
}

// standardAtomic stores the number in an A. Load and Store do not keep their receiver.
func standardAtomic[A any, N int32 | int64 | uint32 | uint64 | uintptr](name string, load func(*A) N, store func(*A, N)) *Standard {
	return &Standard{
		Name: name, typ: reflect.TypeFor[A](), minSize: 8,
		Append: func(dst []byte, p unsafe.Pointer) []byte { return le.AppendUint64(dst, uint64(load((*A)(p)))) },
		Decode: func(src []byte, p unsafe.Pointer) (int, error) {
			if len(src) < 8 || uint64(N(le.Uint64(src))) != le.Uint64(src) {
				return 0, errMalformed
			}
			store((*A)(p), N(le.Uint64(src)))
			return 8, nil
		},
	}
}

var standardAtomicBool = &Standard{
	Name: "atomic.Bool", typ: reflect.TypeFor[atomic.Bool](), minSize: 1,
	Append: func(dst []byte, p unsafe.Pointer) []byte { return appendBool(dst, (*atomic.Bool)(p).Load()) },
	Decode: func(src []byte, p unsafe.Pointer) (int, error) {
		r := fieldReader{src: src}
		(*atomic.Bool)(p).Store(r.flag())
		return r.done()
	},
}

// The standard types that keys may hold.
var (
	standardTime     = standard("time.Time", timeSize, appendTime, readTime)
	standardAddr     = standard("netip.Addr", 1, appendAddr, readAddr)
	standardAddrPort = standard("netip.AddrPort", 2, appendAddrPort, readAddrPort)
	standardPrefix   = standard("netip.Prefix", 2, appendPrefix, readPrefix)
	standardHandle   = standard("unique.Handle[string]", 1, appendHandle, readHandle)
)

var standards = []*Standard{
	standardTime, standardAddr, standardAddrPort, standardPrefix, standardHandle,
	standard("*time.Location", 1, appendLocation, readLocation),
	standard("big.Int", 1, appendBigInt, readBigInt),
	standard("big.Rat", 2, appendBigRat, readBigRat),
	standard("big.Float", 4, appendBigFloat, readBigFloat),
	standard("url.URL", 11, appendURL, readURL),
	standard("*url.Userinfo", 1, appendUserinfo, readUserinfo),
	standardLock[sync.Mutex]("sync.Mutex"),
	standardLock[sync.RWMutex]("sync.RWMutex"),
	standardAtomic("atomic.Int32", (*atomic.Int32).Load, (*atomic.Int32).Store),
	standardAtomic("atomic.Int64", (*atomic.Int64).Load, (*atomic.Int64).Store),
	standardAtomic("atomic.Uint32", (*atomic.Uint32).Load, (*atomic.Uint32).Store),
	standardAtomic("atomic.Uint64", (*atomic.Uint64).Load, (*atomic.Uint64).Store),
	standardAtomic("atomic.Uintptr", (*atomic.Uintptr).Load, (*atomic.Uintptr).Store),
	standardAtomicBool,
}

// StandardOf returns the encoding of t if it has a [layout.StandardType], or else nil.
func StandardOf(t reflect.Type) *Standard {
	t = layout.StandardType(t)
	for _, s := range standards {
		if t == s.typ {
			return s
		}
	}
	return nil
}

func appendHandle(dst []byte, h unique.Handle[string]) []byte {
	if h == (unique.Handle[string]{}) {
		return appendBool(dst, false)
	}
	return appendString(appendBool(dst, true), h.Value())
}

func readHandle(src []byte) (h unique.Handle[string], n int, err error) {
	r := fieldReader{src: src}
	if r.flag() {
		h = unique.Make(string(r.bytes()))
	}
	return result(&r, h)
}
