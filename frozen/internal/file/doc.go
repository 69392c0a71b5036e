// Package file is the saved form of a frozen value. Package savefile describes the envelope, and package
// codec the encoding of values, and the name, description and witness of a type.
//
// # Frozen values
//
// A file of frozen.Save has kind 1 and version 2. It is a list of objects, each an array of one type or
// a map; object 0 is the root. Whatever has one reference is stored inline, at that reference, unless it
// lies 64 deep. The rest are objects. A file has the sharing of the original, and equal parts are merged
// again as it is loaded. All numbers below are varints.
//
// The objects' elements form one stream, which is cut into blocks between values or inside a run of
// bytes or of fixed-width numbers. The arrays of bytes follow all other objects, and start a new block.
// The last block is the index:
//
//   - Types: Their count. Type 0 is the root's and is not listed. Each is 0, the number of an earlier
//     type and the number of the stored leaf field that leads from it (for a map, 0 is the key and 1 the
//     value); or 1 and a name, a description and a witness; or 2 and the name of a singleton.
//   - Objects: Their count, without the root. Each is a type and a count of elements or entries.
//   - Blocks: How many come before the arrays of bytes.
//
// Elements are encoded as values are, with these differences:
//
//   - int; uint, uintptr: A signed varint; a varint. A value that does not fit the reader's CPU is an
//     error.
//   - String, slice, pointer, map: 0 for nil or "". Otherwise 1 + 2 × length if the elements follow, or
//     2 + 2 × length if an object's number and a path follow. A pointer's length is 1.
//   - A path: 2 × the index of an element. Or 2 × the index + 1, the number of a stored field of that
//     element, counting a struct before its own fields, and a path into that field. Nested arrays count
//     as one flat array.
//   - A pointer to a singleton: 2, then the singleton's number in the list of types.
//   - Interface: 0 for nil. Otherwise the number of a singleton; or that of a named type, then a pointer
//     to the value.
//   - Function, channel, unsafe.Pointer, kept, private: Nothing; it must be zero.
//
// An element or entry that would encode to nothing takes one zero byte. A value in an interface may lead
// back to itself only through a pointer, slice or map. There is no deferring and no total of string
// lengths.
//
// Version 1 has no singletons and no witnesses, and names the parts of a map, an array or a struct
// without their import paths. Its index has two more parts, which a reader skips. After the types comes
// a count of rows of three numbers each, and at the end a count of elements for each block.
// frozen/testdata has a file of each version.
package file
