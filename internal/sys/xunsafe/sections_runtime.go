//go:build !purego && !wasm

package xunsafe

import (
	"reflect"
	"runtime"
	"unsafe"
)

// The linker defines these at the ends of the program and its sections. Do not add runtime.types:
// Go 1.27 lays the types out wrongly if a variable gives that symbol a size.
var (
	//go:linkname programStart runtime.text
	programStart byte
	//go:linkname programEnd runtime.end
	programEnd byte
	//go:linkname codeEnd runtime.etext
	codeEnd byte
	//go:linkname constantsStart runtime.rodata
	constantsStart byte
	//go:linkname constantsEnd runtime.erodata
	constantsEnd byte
	//go:linkname typesEnd runtime.etypes
	typesEnd byte
	//go:linkname dataStart runtime.data
	dataStart byte
	//go:linkname dataEnd runtime.edata
	dataEnd byte
	//go:linkname bssStart runtime.bss
	bssStart byte
	//go:linkname bssEnd runtime.ebss
	bssEnd byte
)

type section struct{ start, end uintptr }

func (s section) bytes() []byte { return BytesAt(s.start, int(s.end-s.start)) }

// The linker fills these in. Code must not take those addresses itself: an end may be odd, and on
// s390x the program would then not link.
var sections = struct {
	program, code, constants section
	data, bss                section // the variables with pointers
	typesEnd                 uintptr
}{
	program:   section{uintptr(unsafe.Pointer(&programStart)), uintptr(unsafe.Pointer(&programEnd))},
	code:      section{uintptr(unsafe.Pointer(&programStart)), uintptr(unsafe.Pointer(&codeEnd))},
	constants: section{uintptr(unsafe.Pointer(&constantsStart)), uintptr(unsafe.Pointer(&constantsEnd))},
	data:      section{uintptr(unsafe.Pointer(&dataStart)), uintptr(unsafe.Pointer(&dataEnd))},
	bss:       section{uintptr(unsafe.Pointer(&bssStart)), uintptr(unsafe.Pointer(&bssEnd))},
	typesEnd:  uintptr(unsafe.Pointer(&typesEnd)),
}

// Code returns the machine code of the program, or nil where that cannot be read.
func Code() []byte {
	if runtime.GOOS == "openbsd" {
		return nil
	}
	return sections.code.bytes()
}

// Constants returns the read-only data of the program, which has the text of every string constant.
func Constants() []byte { return sections.constants.bytes() }

// LinkedInterfaces returns every interface type of the program that has methods. The linker lists
// none that lacks a name. So this looks for their descriptors, each of which points just behind itself.
//
//go:nocheckptr // it reads across many variables
//go:norace // and those are constant
func LinkedInterfaces() (found []reflect.Type) {
	const size, kindBits = unsafe.Sizeof(interfaceDescriptor{}), 1<<5 - 1
	typesStarts, _ := typeLinks()
	for at := uintptr(typesStarts[0]) &^ (WordSize - 1); at+size <= sections.typesEnd; at += WordSize {
		d, methods := (*flagsDescriptor)(Pointer(at)), *(*uintptr)(Pointer(at + unsafe.Offsetof(interfaceDescriptor{}.methods)))
		if (methods == at+size || methods == at+size+unsafe.Sizeof(methodsHeader{})) && d.size == 2*WordSize && reflect.Kind(d.kind&kindBits) == reflect.Interface {
			found = append(found, typeAt(Pointer(at)))
		}
	}
	return found
}
