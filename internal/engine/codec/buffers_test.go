package codec

import (
	"reflect"
	"testing"
	"unsafe"

	"github.com/memyard/memyard"
	"github.com/memyard/memyard/internal/testkit"
)

//nolint:revive // as cgo names it
type _Ctype_char int8

func TestALibrarysBufferIsNeverCutToOneByte(t *testing.T) {
	declaredIn := func(path, name string, pointer reflect.Type) reflect.Type {
		return reflect.StructOf([]reflect.StructField{{Name: name, Type: pointer}, {Name: "length", Type: reflect.TypeFor[int](), PkgPath: path}})
	}
	const library = "example.com/library"
	bytePointer := reflect.TypeFor[*byte]()
	for typ, isRefused := range map[reflect.Type]bool{
		reflect.StructOf([]reflect.StructField{{Name: "start", Type: bytePointer, PkgPath: library}}): true,
		reflect.TypeFor[struct{ Name *_Ctype_char }]():                                                true,
		declaredIn(library, "Stars", bytePointer):                                                     false,
		reflect.TypeFor[struct{ stars *uint8 }]():                                                     false,
	} {
		c, err := compile(typ, false)
		if err != nil {
			t.Fatal(err)
		}
		value := reflect.New(typ).UnsafePointer()
		if _, err := c.encodeUnlimited(nil, value, nil); err != nil {
			t.Errorf("%v with a nil pointer: %v", typ, err)
		}
		*(**byte)(value) = unsafe.StringData("text")
		if _, err := c.encodeUnlimited(nil, value, nil); isRefused {
			testkit.WantError(t, err, memyard.ErrInvalidArgument, "more than one byte")
		} else if err != nil {
			t.Errorf("%v: %v", typ, err)
		}

		// Files of earlier releases may have such a pointer.
		stored := []byte{1, 't', 0, 0, 0, 0, 0, 0, 0, 0}[:2+8*(typ.NumField()-1)]
		if *(**byte)(value) = nil; c.decode(stored, Memory(nil), nil, value) != nil || **(**byte)(value) != 't' {
			t.Errorf("a stored %v does not open", typ)
		}
	}
}
