package codec

import (
	"reflect"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/engine/shape"
)

// Values codes the values of a container, with a codec derived from T or with the
// user's own. Any goroutine may call it.
type Values[T any] struct {
	form   form
	custom memyard.Codec[T]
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
	return &Values[T]{form: c.valueForm(), compiled: c}, nil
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
		return CustomEncoding
	}
	return Describe(c.typ)
}

// Append appends the encoding of *v to dst. On an error, which is a cycle or comes from
// the user's codec, it returns dst at its old length.
func (c *Values[T]) Append(dst []byte, v *T) ([]byte, error) {
	switch c.form {
	case formRaw:
		return append(dst, bytesOf(v)...), nil
	case formString:
		return append(dst, *(*string)(unsafe.Pointer(v))...), nil
	case formProgram:
		return c.encode(dst, unsafe.Pointer(v))
	}
	// The user's codec sees only the spare room. So it cannot harm what dst holds, and
	// one that returns a slice of its own works too.
	encoding, err := c.custom.Append(dst[len(dst):], *v)
	if err != nil {
		return dst, err
	}
	return append(dst, encoding...), nil
}

func (c *compiled) encode(dst []byte, p unsafe.Pointer) ([]byte, error) {
	var e encoder
	if !c.isUnbounded {
		dst = e.run(dst, c.ops, p)
	} else if longer, err := e.runUnbounded(dst, c.ops, p); err != nil {
		return dst, err
	} else {
		dst = longer
	}
	if c.hasStrings {
		dst = appendTextSize(dst, e.textSize)
	}
	return dst, nil
}

// Decode returns the value that src encodes, which shares no memory with src. It cannot
// fail on what a derived codec's Append or FromFile returned.
func (c *Values[T]) Decode(src []byte) (v T, err error) {
	err = c.decodeTo(&v, nil, src)
	return v, err
}

// DecodeIn is Decode, but takes memory from m unless m is nil. Maps, a few standard
// types and the user's codec still use the Go heap.
func (c *Values[T]) DecodeIn(m Memory, src []byte) (v T, err error) {
	err = c.decodeTo(&v, m, src)
	return v, err
}

// DecodeTo is Decode into *v, which must be zero. It saves copying the value.
func (c *Values[T]) DecodeTo(v *T, src []byte) error { return c.decodeTo(v, nil, src) }

// decodeTo needs *v to be zero, and leaves it so on an error.
func (c *Values[T]) decodeTo(v *T, m Memory, src []byte) (err error) {
	switch c.form {
	case formProgram:
		err = c.decode(src, m, unsafe.Pointer(v))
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
	return new(encoder).run(dst, c.ops, unsafe.Pointer(&v))
}

// FromFile checks that the portable form src decodes, and returns the encoding to store.
// That is src itself if the codec is portable, and otherwise is in scratch's room.
func (c *Values[T]) FromFile(scratch, src []byte) (stored []byte, err error) {
	switch {
	case c.form == formString:
		return src, nil
	case c.IsPortable():
		_, err = c.Decode(src)
		return src, err
	}
	var v T
	if err := c.decode(src, nil, unsafe.Pointer(&v)); err != nil {
		return nil, err
	}
	return append(scratch[len(scratch):], bytesOf(&v)...), nil
}
