package codec

import (
	"bytes"
	"fmt"
	"math"
	"net/netip"
	"reflect"
	"time"
	"unique"
	"unsafe"

	"github.com/memyard/memyard"
)

// Keys codes the keys of a container. Two encodings are equal exactly when their keys
// are ==, and are the same on every CPU. Any goroutine may call it.
type Keys[K comparable] struct {
	form form
	compiled
}

// NewKeys derives a codec from K. It refuses a type that cannot be stored with
// [memyard.ErrInvalidArgument], the path of the field and what to do.
func NewKeys[K comparable]() (*Keys[K], error) {
	c, err := compile(reflect.TypeFor[K](), true)
	switch {
	case err != nil:
		return nil, err
	case c.typ.Kind() == reflect.String:
		return &Keys[K]{formString, c}, nil
	case c.isDense:
		return &Keys[K]{formRaw, c}, nil
	default:
		return &Keys[K]{formProgram, c}, nil
	}
}

// Describe returns the description for a file of these keys.
func (c *Keys[K]) Describe() Description { return Describe(c.typ) }

// Encode returns the encoding of *key, which must not be changed. It is a view of the
// key or is in scratch's room, if that is enough. Neither argument escapes.
//
// An error means that the key cannot be stored, and so equals no stored key.
func (c *Keys[K]) Encode(scratch []byte, key *K) ([]byte, error) {
	switch c.form {
	case formString:
		s := *(*string)(unsafe.Pointer(key))
		return unsafe.Slice(unsafe.StringData(s), len(s)), nil
	case formRaw:
		return bytesOf(key), nil
	default:
		return appendKey(scratch[len(scratch):], c.ops, unsafe.Pointer(key))
	}
}

// Decode returns the key that src encodes, which shares no memory with src.
func (c *Keys[K]) Decode(src []byte) (key K, err error) {
	switch c.form {
	case formString:
		*(*string)(unsafe.Pointer(&key)) = string(src)
	case formRaw:
		err = decodeRaw(src, bytesOf(&key))
	default:
		d := decoder{src: src}
		if c.hasStrings {
			d.src, d.ownsSrc = clone(src, nil), true
		}
		if d.run(0, c.ops, unsafe.Pointer(&key)) != len(src) {
			var zero K
			return zero, d.failure()
		}
	}
	return key, err
}

// Check returns an error unless src, which comes from a file, is some key's encoding.
// Other bytes might decode, as those of -0 do, but no lookup would find them.
func (c *Keys[K]) Check(src []byte) error {
	if c.form == formString {
		return nil
	}
	key, err := c.Decode(src)
	if err != nil {
		return err
	}
	var scratch [256]byte
	if again, err := c.Encode(scratch[:0], &key); err != nil || !bytes.Equal(again, src) {
		return errMalformed
	}
	return nil
}

var (
	errNaNKey  = fmt.Errorf("%w: the key holds a NaN, which equals nothing, so it could never be found", memyard.ErrInvalidArgument)
	errTimeKey = fmt.Errorf("%w: the key holds a time.Time with a monotonic reading or a zone other than UTC and Local, "+
		"which == compares but bytes cannot keep; use t.UTC()", memyard.ErrInvalidArgument)
)

// appendKey is apart from the encoder of values because it makes no indirect call and
// keeps no pointer. That lets a key, its strings and dst all stay on the stack.
func appendKey(dst []byte, ops []op, base unsafe.Pointer) (_ []byte, err error) {
	for i := range ops {
		o := &ops[i]
		p := unsafe.Add(base, o.offset)
		switch o.kind {
		case opCopy, opCopy8:
			dst = append(dst, bytesAt(p, o.size)...)
		case opString:
			dst = appendString(dst, *(*string)(p))
		case opKeyFloat32:
			f := *(*float32)(p)
			err = checkFloatKey(float64(f))
			dst = le.AppendUint32(dst, math.Float32bits(plusZero(f)))
		case opKeyFloat64:
			f := *(*float64)(p)
			err = checkFloatKey(f)
			dst = le.AppendUint64(dst, math.Float64bits(plusZero(f)))
		case opTime:
			dst, err = appendTimeKey(dst, *(*time.Time)(p))
		case opStandard:
			dst = appendStandardKey(dst, o.standard, p)
		case opArray:
			for j := uintptr(0); j < o.size && err == nil; j++ {
				dst, err = appendKey(dst, o.elem.ops, unsafe.Add(p, j*o.elem.size))
			}
		default:
			dst = appendScalar(dst, o.kind, p)
		}
		if err != nil {
			return nil, err
		}
	}
	return dst, nil
}

func checkFloatKey(f float64) error {
	if math.IsNaN(f) {
		return errNaNKey
	}
	return nil
}

// plusZero turns -0 into +0, which it equals.
func plusZero[F float32 | float64](f F) F {
	if f == 0 {
		return 0
	}
	return f
}

// appendTimeKey takes only a time that decodes to one that is == to it.
func appendTimeKey(dst []byte, t time.Time) ([]byte, error) {
	switch decoded := time.Unix(t.Unix(), int64(t.Nanosecond())); t {
	case decoded.UTC():
		return appendInstant(dst, t, zoneUTC), nil
	case decoded:
		return appendInstant(dst, t, zoneLocal), nil
	default:
		return nil, errTimeKey
	}
}

func isKeyStandard(s *Standard) bool {
	return s == standardTime || s == standardAddr || s == standardAddrPort || s == standardPrefix || s == standardHandle
}

func appendStandardKey(dst []byte, s *Standard, p unsafe.Pointer) []byte {
	switch s {
	case standardAddr:
		return appendAddr(dst, *(*netip.Addr)(p))
	case standardAddrPort:
		return appendAddrPort(dst, *(*netip.AddrPort)(p))
	case standardPrefix:
		return appendPrefix(dst, *(*netip.Prefix)(p))
	default:
		return appendHandle(dst, *(*unique.Handle[string])(p))
	}
}
