//go:build purego || wasm

package xunsafe

import "unsafe"

// BytesBefore returns 0, because only the runtime knows where an object starts.
func BytesBefore(unsafe.Pointer) uintptr { return 0 }

// InProgram reports whether an address is known to point into the program's own file.
func InProgram(address uintptr) bool { return IsPackageVariable(Pointer(address)) }

// VariableSlots is empty, because only the runtime knows where the variables lie.
func VariableSlots() []uintptr { return nil }
