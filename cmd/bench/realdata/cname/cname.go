//go:build cgo

// Package cname has a struct with a C string, which a test file cannot declare.
package cname

// #include <stdlib.h>
import "C"

import "unsafe"

// A Name is text in C's memory.
type Name struct{ Text *C.char }

// New returns a name that must be given to [Free].
func New(text string) Name { return Name{C.CString(text)} }

// Free frees the text. It is no method, since that alone would tell frozen to keep a Name.
func Free(n Name) { C.free(unsafe.Pointer(n.Text)) }

// String reads the text up to its zero byte.
func (n Name) String() string { return C.GoString(n.Text) }
