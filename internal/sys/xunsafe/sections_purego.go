//go:build purego || wasm

package xunsafe

import "reflect"

// Only the runtime knows where the parts of the program lie, so these find nothing.

// Code returns the machine code of the program, if that is known.
func Code() []byte { return nil }

// Constants returns the read-only data of the program, if that is known.
func Constants() []byte { return nil }

// LinkedInterfaces returns the interface types of the program that are known.
func LinkedInterfaces() []reflect.Type { return nil }
