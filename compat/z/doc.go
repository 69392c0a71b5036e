// Package z has the memory API of github.com/dgraph-io/ristretto/v2/z, on
// memyard's engines: [Calloc] and [Free], [Allocator] and its pool, [Buffer], and
// mapped files.
//
// It always behaves as the original does with jemalloc: memory is outside the Go
// heap, is really freed, and is counted by tag. That needs neither cgo nor a
// build tag. So a program must free what it allocates, must not use memory
// afterwards, and must not keep Go pointers in it.
//
// The bytes and files of a Buffer are interchangeable with the original's. The
// types are not: code that passes a *z.Buffer to Badger needs Badger's z. The
// command "memyard replace-z" makes that z forward to this package.
//
// The Bloom filter, the B+ tree, SuperFlag, histograms, Closer, the hashes,
// NanoTime, CPUTicks, FastRand and z/simd are not here.
//
// # Design
//
// This package is policy only. Each tag has a malloc.Heap of its own, or a
// jemalloc.Allocator with cgo and the build tag jemalloc. So the heap's figures
// are the tag's, and a block needs no header. Free finds the heap from the
// block's address. An Allocator is the engine of arena.Concurrent over Calloc
// chunks, and a Buffer sorts with the engine of package records.
//
// With the build tag leak, [Leaks] also gives each live block's call site.
package z
