package codec

import (
	"math"
	"reflect"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/shape"
	"github.com/memyard/memyard/internal/engine/typenames"
	"github.com/memyard/memyard/internal/sys/xunsafe"
)

// Values codes the values of a container, with a codec derived from T or with the
// user's own. Any goroutine may call it.
type Values[T any] struct {
	form   form
	custom memyard.Codec[T]
	types  *Types // nil unless T has interfaces
	compiled
}

// A form is a way to code a whole key or value.
type form uint8

const (
	formProgram form = iota
	formRaw          // its own bytes in memory
	formString       // a string's bytes, with no length
	formCustom
)

// NewValues returns a codec that calls custom, or derives one if custom is nil. It
// refuses a type that cannot be stored with [memyard.ErrInvalidArgument], the path of
// the field and what to do.
func NewValues[T any](custom memyard.Codec[T]) (*Values[T], error) {
	if custom != nil {
		return &Values[T]{form: formCustom, custom: custom}, nil
	}
	t := reflect.TypeFor[T]()
	c, err := compile(t, false)
	if err != nil {
		return nil, err
	}
	values := &Values[T]{form: c.valueForm(), compiled: c}
	if c.hasInterfaces {
		values.types = newTypes(typenames.NewScope(t))
	}
	return values, nil
}

// NeverSaved lets interfaces hold types that no file could name. It must come before any other call.
func (c *Values[T]) NeverSaved() {
	if c.types != nil {
		c.types.scope = nil
	}
}

func (c *compiled) valueForm() form {
	switch {
	case c.typ.Kind() == reflect.String:
		return formString
	case !c.omitsFields && !shape.Of(c.typ).HasPointers():
		return formRaw
	default:
		return formProgram
	}
}

// IsCustom reports whether Append and Decode run the user's code.
func (c *Values[T]) IsCustom() bool { return c.form == formCustom }

// IsRaw reports whether the encoding of a T is its own bytes in memory.
func (c *Values[T]) IsRaw() bool { return c.form == formRaw }

// IsPortable reports whether an encoding can go into a file as it is.
func (c *Values[T]) IsPortable() bool { return c.form != formRaw || c.isDense }

// Describe returns the description for a file of these values.
func (c *Values[T]) Describe() Description {
	if c.IsCustom() {
		return describeCustom(reflect.TypeFor[T]())
	}
	return Describe(c.typ)
}

// Append appends the encoding of *v to dst. A derived codec stops with [ErrOverLimit] once that
// has passed limit bytes, though it need not notice a few more. On any error it returns dst at
// its old length.
func (c *Values[T]) Append(dst []byte, v *T, limit int) ([]byte, error) {
	switch c.form {
	case formRaw:
		return append(dst, bytesOf(v)...), nil
	case formString:
		s := *(*string)(unsafe.Pointer(v))
		if len(s) > limit {
			return dst, ErrOverLimit
		}
		return append(dst, s...), nil
	case formProgram:
		if c.hasLazyFields { // the protobuf library may keep the address of a message
			return c.encode(dst, unsafe.Pointer(xunsafe.Escaped(*v)), c.types, limit)
		}
		return c.encode(dst, unsafe.Pointer(v), c.types, limit)
	}
	// The user's codec sees only the spare room. So it cannot harm what dst holds, and
	// one that returns a slice of its own works too.
	encoding, err := c.custom.Append(dst[len(dst):], *v)
	if err != nil {
		return dst, err
	}
	return append(dst, encoding...), nil
}

// Decode returns the value that src encodes, which shares no memory with src. It cannot
// fail on what a derived codec's Append or FromFile returned.
func (c *Values[T]) Decode(src []byte) (v T, err error) {
	err = c.DecodeTo(&v, nil, src)
	return v, err
}

// DecodeTo is Decode into *v, which saves copying the value. *v must be zero, and stays so on an
// error. It takes memory from m unless m is nil. Maps, a few standard types and the user's codec
// still use the Go heap.
func (c *Values[T]) DecodeTo(v *T, m Memory, src []byte) (err error) {
	switch c.form {
	case formProgram:
		err = c.decode(src, m, c.types, unsafe.Pointer(v))
	case formRaw:
		err = decodeRaw(src, bytesOf(v))
	case formString:
		*(*string)(unsafe.Pointer(v)) = cloneString(src, m)
	default:
		*v, err = c.custom.Decode(src[:len(src):len(src)])
	}
	if err != nil {
		var zero T
		*v = zero
	}
	return err
}

func decodeRaw(src, value []byte) error {
	if len(src) != len(value) {
		return errMalformed
	}
	copy(value, src)
	return nil
}

func cloneString(src []byte, m Memory) string {
	if m == nil || len(src) == 0 {
		return string(src)
	}
	return unsafe.String(&clone(src, m)[0], len(src))
}

// ToFile appends the portable form of an encoding that Append made.
func (c *Values[T]) ToFile(dst, stored []byte) []byte {
	if c.IsPortable() {
		return append(dst, stored...)
	}
	var v T // stored may be unaligned
	copy(bytesOf(&v), stored)
	return (&encoder{end: math.MaxInt}).run(dst, c.ops, unsafe.Pointer(&v))
}

// ListTypes returns a file's list of the types in interfaces. It covers all that was encoded before the call.
func (c *Values[T]) ListTypes() []byte { return c.types.list() }

// ReadTypes reads what ListTypes returned, for FromFile. Nil is the list of a file that has none.
func (c *Values[T]) ReadTypes(list []byte) (*Types, error) { return c.types.read(list) }

// IsVerbatim reports whether the encodings in a file with these types can be stored as they are.
func (c *Values[T]) IsVerbatim(inFile *Types) bool { return c.IsPortable() && !inFile.hasListed() }

// FromFile checks that the portable form src decodes, and returns the encoding to store.
// That is src itself if it is verbatim, and otherwise is in scratch's room.
func (c *Values[T]) FromFile(scratch, src []byte, inFile *Types) (stored []byte, err error) {
	switch c.form {
	case formString:
		return src, nil
	case formCustom:
		_, err = c.Decode(src)
		return src, err
	}
	var v T
	if err := c.decode(src, nil, inFile, unsafe.Pointer(&v)); err != nil {
		return nil, err
	}
	if c.IsVerbatim(inFile) {
		return src, nil
	}
	return c.Append(scratch[len(scratch):], &v, math.MaxInt)
}
