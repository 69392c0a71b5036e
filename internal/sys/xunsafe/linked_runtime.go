//go:build !purego

package xunsafe

import (
	"encoding/binary"
	"iter"
	"reflect"
	"unsafe"
)

// The runtime keeps both of these for packages outside the standard library.

//go:linkname typeLinks reflect.typelinks
func typeLinks() (sections []unsafe.Pointer, offsets [][]int32)

//go:linkname resolveName reflect.resolveNameOff
func resolveName(descriptor unsafe.Pointer, offset int32) unsafe.Pointer

// LinkedTypes yields the program's types that have no name. Among them is the pointer to
// each type that has one.
func LinkedTypes() iter.Seq[reflect.Type] {
	return func(yield func(reflect.Type) bool) {
		sections, offsets := typeLinks()
		for i, section := range sections {
			for _, offset := range offsets[i] {
				if !yield(typeAt(unsafe.Add(section, offset))) {
					return
				}
			}
		}
	}
}

func typeAt(descriptor unsafe.Pointer) reflect.Type {
	var value any
	(*Interface)(unsafe.Pointer(&value)).Type = descriptor
	return reflect.TypeOf(value)
}

// These mirror abi.UncommonType, abi.Method, abi.InterfaceType and the start of abi.Type. A test holds
// them against package reflect, whose own Method would make the linker keep every exported method.
type (
	methodsHeader struct {
		_      int32 // the package
		count  uint16
		_      uint16
		offset uint32 // of the methods, from this header
		_      uint32
	}
	methodEntry struct {
		name, _                 int32
		inInterface, asFunction int32 // its code, or -1
	}
	interfaceDescriptor struct {
		_       typeDescriptor
		_       uintptr // the package
		methods []struct{ name, _ int32 }
	}
	flagsDescriptor struct {
		size, _ uintptr
		_       uint32
		flags   uint8
		_       [2]uint8
		kind    uint8
	}
)

// wordsOfKind is how much lies between a type's descriptor and its methodsHeader.
var wordsOfKind = [reflect.UnsafePointer + 1]uintptr{reflect.Array: 3, reflect.Chan: 2, reflect.Func: 1, reflect.Pointer: 1, reflect.Slice: 1, reflect.Struct: 4}

// MethodsOf returns the methods of t, unexported ones too. Those of an interface have no code.
// Each release of Go has those of a map elsewhere, so a map gets its pointer's, with no code known.
func MethodsOf(t reflect.Type) (methods []Method) {
	const hasHeader = 1 // abi.TFlagUncommon
	d := unsafe.Pointer(descriptorOf(t))
	switch {
	case t.Kind() == reflect.Interface:
		for _, m := range (*interfaceDescriptor)(d).methods {
			methods = append(methods, Method{Name: nameAt(d, m.name)})
		}
	case (*flagsDescriptor)(d).flags&hasHeader == 0:
	case t.Kind() == reflect.Map:
		for _, m := range MethodsOf(reflect.PointerTo(t)) {
			methods = append(methods, Method{Name: m.Name})
		}
	default:
		header := (*methodsHeader)(unsafe.Add(d, unsafe.Sizeof(typeDescriptor{})+wordsOfKind[t.Kind()]*WordSize))
		for i := range uintptr(header.count) {
			m := (*methodEntry)(unsafe.Add(unsafe.Pointer(header), uintptr(header.offset)+i*unsafe.Sizeof(methodEntry{})))
			methods = append(methods, Method{nameAt(d, m.name), m.inInterface != -1 && m.asFunction != -1})
		}
	}
	return methods
}

// nameAt reads an abi.Name, which is a byte of flags, a length and the text.
func nameAt(descriptor unsafe.Pointer, offset int32) string {
	afterFlags := unsafe.Add(resolveName(descriptor, offset), 1)
	length, size := binary.Uvarint(unsafe.Slice((*byte)(afterFlags), 2)) // a name has at least one letter
	return unsafe.String((*byte)(unsafe.Add(afterFlags, size)), length)
}
