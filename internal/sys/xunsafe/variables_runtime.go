//go:build !purego && !wasm

package xunsafe

import (
	"reflect"
	"runtime"
	"slices"
	"sync"
	"unsafe"
)

// pointerMask returns a byte for each word of what pointer points to: 1 if the collector
// takes that word for a pointer. The runtime offers it to package reflect's tests.
//
//go:linkname pointerMask reflect.gcbits
func pointerMask(pointer any) []byte

// findObject returns where the heap object starts in which an address lies, or 0. The runtime
// keeps it for packages outside the standard library.
//
//go:linkname findObject runtime.findObject
func findObject(address, refBase, refOffset uintptr) (start, span, index uintptr)

// BytesBefore returns how far into an object of Go's heap p points, or 0 if that is not known.
func BytesBefore(p unsafe.Pointer) (n uintptr) {
	if start, _, _ := findObject(uintptr(p), 0, 0); start != 0 {
		n = uintptr(p) - start
	}
	runtime.KeepAlive(p)
	return n
}

// InProgram reports whether an address points into the program's own file: at a package-level
// variable, a constant, or a function that is no closure. None of those is ever freed.
func InProgram(address uintptr) bool {
	return address >= sections.program.start && address < sections.program.end
}

// VariableSlots returns the address of each pointer in package-level variables, and in the
// composite literals that the compiler placed beside those, in rising order.
func VariableSlots() []uintptr { return variableSlots() }

var variableSlots = sync.OnceValue(func() (slots []uintptr) {
	for _, section := range []section{sections.data, sections.bss} {
		start := section.start
		words := reflect.ArrayOf(int((section.end-start)/WordSize), reflect.TypeFor[uintptr]())
		for i, isPointer := range pointerMask(reflect.NewAt(words, Pointer(start)).Interface()) {
			if isPointer != 0 {
				slots = append(slots, start+uintptr(i)*WordSize)
			}
		}
	}
	slices.Sort(slots)
	return slots
})
