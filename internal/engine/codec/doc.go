// Package codec turns Go values into compact bytes, and gives the [Description] of a
// type that a file carries. docs/file-format.md has the formats.
//
// A type is compiled once, from its [shape.Plan], into a program: a flat list of
// operations, each on the field at one offset. Neighbouring numbers merge into one
// copy. The elements of arrays, slices, pointers and maps have programs of their own.
// [Values] and [Keys] interpret these programs.
//
// A type is unbounded if its values can nest to any depth, which means that it is
// recursive or holds a type that is. Elements of such a type are deferred: they go on
// a work list and are coded after the value that refers to them. So the depth of the
// Go stack depends only on the type, and on how deep interfaces lie in each other.
//
// An interface is stored with the number of its value's type, from the container's [Types].
// A file lists those by name. What a value shares within itself is stored once, as watch.go
// describes.
//
// Programs read and write through [unsafe.Pointer]. Every pointer is stored by a typed
// assignment, so the compiler adds its write barrier. A value being coded may be on a
// stack, and escape analysis sees every use of it but the calls to a [Standard]. Those
// never keep their argument, and get it through xunsafe.NoEscape.
package codec
