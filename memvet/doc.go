// Package memvet is an analyzer for programs that use memyard. It reports:
//
//   - a block or pooled arena that is not given back on some path
//   - use after Free, Reset, Rewind, Put or Close, and a double free
//   - memory that is returned or stored past a deferred Free or Put
//   - an arena shared with a goroutine, and memory given back under one
//   - a view or a record that is kept past its callback or its turn of a loop
//   - a free of what the built-in append returned, of the middle of a block, or to another heap
//   - a type with Go pointers placed off-heap
//   - a store into a frozen or interned value, and such a copy that is thrown away
//   - a change to the copy that Get returned, and a write that Update's callback may not make
//   - an owner that must be closed and is not
//
// Each finding says what to do, and has a suggested fix where one is safe.
//
// Handing memory on is no finding. A comment suppresses those on its own line, on
// the next if it stands alone, in the function that it documents, or in the whole
// file if it precedes the package clause:
//
//	//memvet:ignore the reason
//
// # Design
//
// A table says what each of memyard's functions does to memory. A subject is a
// value that a function allocates, frees or resets. Each subject is followed on
// its own along every path of the function's SSA form, with a state that says which
// places refer to it and whether their memory is still valid. A branch is pruned
// when the path has already decided its condition.
//
// Frozen and interned values are followed without paths, and across a package: a variable
// or a function's result counts as frozen once all that is stored in it is.
//
// A false alarm costs more than a miss. What cannot be followed is assumed correct, and
// stale memory is reported only if the free and the use must lie on one path.
package memvet
