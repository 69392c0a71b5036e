//go:build !purego && !wasm

package xunsafe

import (
	"reflect"
	"runtime"
	"unsafe"
)

// The linker defines these at the ends of the program's code, its constants and its types. Do not add
// runtime.types: Go 1.27 lays the types out wrongly if a variable gives that symbol a size.
var (
	//go:linkname codeEnd runtime.etext
	codeEnd byte
	//go:linkname constantsStart runtime.rodata
	constantsStart byte
	//go:linkname constantsEnd runtime.erodata
	constantsEnd byte
	//go:linkname typesEnd runtime.etypes
	typesEnd byte
)

func section(start, end *byte) []byte {
	return BytesAt(uintptr(unsafe.Pointer(start)), int(uintptr(unsafe.Pointer(end))-uintptr(unsafe.Pointer(start))))
}

// Code returns the machine code of the program, or nil where that cannot be read.
func Code() []byte {
	if runtime.GOOS == "openbsd" {
		return nil
	}
	return section(&programStart, &codeEnd)
}

// Constants returns the read-only data of the program, which has the text of every string constant.
func Constants() []byte { return section(&constantsStart, &constantsEnd) }

// LinkedInterfaces returns every interface type of the program that has methods. The linker lists
// none that lacks a name. So this looks for their descriptors, each of which points just behind itself.
//
//go:nocheckptr // it reads across many variables
//go:norace // and those are constant
func LinkedInterfaces() (found []reflect.Type) {
	const size, kindBits = unsafe.Sizeof(interfaceDescriptor{}), 1<<5 - 1
	sections, _ := typeLinks()
	end := uintptr(unsafe.Pointer(&typesEnd))
	for at := uintptr(sections[0]) &^ (WordSize - 1); at+size <= end; at += WordSize {
		d, methods := (*flagsDescriptor)(Pointer(at)), *(*uintptr)(Pointer(at + unsafe.Offsetof(interfaceDescriptor{}.methods)))
		if (methods == at+size || methods == at+size+unsafe.Sizeof(methodsHeader{})) && d.size == 2*WordSize && reflect.Kind(d.kind&kindBits) == reflect.Interface {
			found = append(found, typeAt(Pointer(at)))
		}
	}
	return found
}
